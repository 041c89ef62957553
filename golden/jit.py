"""How the golden model is compiled. With NUMBA_DISABLE_JIT=1 the same source runs as plain NumPy."""

from collections.abc import Callable
from typing import Any

from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import overload, register_jitable

# Inlining lets LLVM see that an in-place sweep does not overlap itself, and so vectorise it.
inlined = register_jitable(forceinline=True)


def bit_length(value: int) -> int:
    return int(value).bit_length()


@overload(bit_length, jit_options={"forceinline": True}, strict=False)
def _compiled_bit_length(value: Any) -> Callable[[Any], Any]:
    """Numba's integers have no such method."""
    return lambda value: 64 - leading_zeros(value)  # type: ignore[call-arg]  # Numba supplies the first argument
