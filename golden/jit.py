"""How the golden model is compiled. With NUMBA_DISABLE_JIT=1 the same source runs as plain NumPy."""

from numba.extending import register_jitable

# Inlining lets LLVM see that an in-place sweep does not overlap itself, and so vectorise it.
inlined = register_jitable(forceinline=True)
