"""A row's rate: its power, and the narrow floating-point factor that scales its update."""

from hebbcore.spec import formats as f

from .arithmetic import Widths, magnitude, round_shift, saturate
from .jit import bit_length, inlined

ONE = 1 << f.POWER_FRACTION


@inlined
def normalise(y: int, widths: Widths) -> tuple[int, int]:
    """`y` as a mantissa in [-1, 1) of `widths.update` bits, and the power of two that it is scaled by."""
    length = bit_length(magnitude(y))
    return saturate(round_shift(y, length - (widths.update - 1)), widths.update), length


@inlined
def attenuation(power: int, length: int, exponent: int, gain: int, reach: int, widths: Widths) -> int:
    """The right shift that makes the mantissa `2**gain * y / power`, or less if that is too bold.

    The row's input has a norm below `2**reach`, and `rate * |y| * 2**reach` may not exceed two.
    """
    wanted = (power >> f.POWER_FRACTION) - 2 * exponent - gain - length + f.COARSE
    return max(max(wanted, reach - 1) - (widths.data - 1) + f.GUARD, 0)


@inlined
def add_square(power: int, mantissa: int, scale: int, halve: bool, widths: Widths) -> int:
    """Add `(mantissa * 2**scale)**2` to a row's power, then halve it if a block ends."""
    exponent = max(power >> f.POWER_FRACTION, 2 * scale)
    drop = 2 * (widths.update - 1) - f.POWER_FRACTION + exponent - 2 * scale
    total = ONE + (power & (ONE - 1)) + round_shift(mantissa * mantissa, min(drop, 62))
    if total >= 2 * ONE:
        total >>= 1
        exponent += 1
    exponent = max(exponent - halve, 0) & ((1 << f.POWER_EXPONENT_BITS) - 1)
    return (exponent << f.POWER_FRACTION) + total - ONE
