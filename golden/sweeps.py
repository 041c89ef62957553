"""The vector operations on one weight row. Those that can saturate return whether they did."""

from hebbcore.spec.state import Ints

from .arithmetic import Widths, magnitude, round_shift, saturate
from .jit import inlined


@inlined
def dot(a: Ints, b: Ints) -> int:
    total = 0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inlined
def project(row: Ints, vector: Ints, operands: Ints, widths: Widths) -> tuple[int, int]:
    """Fill `operands` with the weights' top bits. Return their dot product with `vector`, and its magnitudes' bits."""
    total = bits = 0
    for i in range(len(row)):
        operands[i] = row[i] >> (widths.weight - widths.data)
        total += operands[i] * vector[i]
        bits |= magnitude(vector[i])
    return total, bits


@inlined
def add_scaled(base: Ints, sign: int, factor: int, vector: Ints, drop: int, out: Ints, bits: int) -> bool:
    """`out = base ± factor * vector / 2**drop`, rounded and saturated."""
    lost = 0
    for i in range(len(base)):
        exact = base[i] + sign * round_shift(factor * vector[i], drop)
        out[i] = saturate(exact, bits)
        lost |= out[i] ^ exact
    return lost != 0
