"""A row's rate: its power, and the narrow floating-point factor that scales its update. One row per job."""

from dataclasses import dataclass
from typing import Any

from amaranth import Cat, Const, Mux

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design

from .arithmetic import add, bit_length, extend, magnitude, maximum, shift_right
from .fabric import Fabric
from .lane import factor_bits, fine_bits
from .multiplier import multiply
from .pipeline import Pipeline, Tap


@dataclass(frozen=True)
class Rate:
    factor: Tap  # the mantissa, with the fine part of the attenuation in it
    attenuation: Tap  # the coarse part
    power: Tap  # the row's new power


def row_rate(
    jobs: Pipeline, design: Design, fabric: Fabric, y: Tap, reach: Tap, sample: Tap, learning: Tap, power: Tap
) -> Rate:
    """`power` is pinned to the cycle in which it is first needed. The row's input has a norm below `2**reach`."""
    bits, fine = design.update_bits, fine_bits(design, fabric)
    offset = f.GUARD - (design.data_bits - 1)

    length = jobs.step("length", lambda value: bit_length(jobs.wire("y_magnitude", magnitude(value))), y)
    leading = shift_right(jobs, "leading", Tap(y.value.shift_left(bits), y.time, y.span), length, bits + 1)
    # Rounding can only carry out of the largest positive mantissa, which stays as it is.
    mantissa = jobs.step(
        "mantissa",
        lambda value: add(value[1 : bits + 1], Const(0, 1), value[0] & (value[-1] | ~value[1:bits].all()), bits),
        leading,
    )

    scale = jobs.step("sample_scale", lambda s: s.exponent.shift_left(1) + s.gain - (f.COARSE + offset), sample)
    power.time = y.time
    base = jobs.step("base", lambda word, s: word[f.POWER_FRACTION :] - s, power, scale)
    wanted = jobs.step("wanted", lambda a, b: a - b, base, length)
    least = jobs.step("least", lambda r: maximum(r + (offset - 1), 0)[: f.ATTENUATION_BITS], reach)
    attenuation = jobs.step("attenuation", lambda a, b: maximum(a, b)[: f.ATTENUATION_BITS], wanted, least)
    moves = jobs.step("moves", lambda a, on: on & (a[-1] | ~a[f.ATTENUATION_BITS :].any()), wanted, learning)

    def factor(value: Any, by: Any, on: Any) -> Any:
        return extend(Mux(on, value, 0) << (~by[:fine]), factor_bits(design, fabric)).as_signed()

    return Rate(
        factor=jobs.step("factor", factor, mantissa, attenuation, moves, hold=True),
        attenuation=Tap(attenuation.value[fine:], attenuation.time, attenuation.span),
        power=_add_square(jobs, design, fabric, power, mantissa, length, sample),
    )


def _add_square(
    jobs: Pipeline, design: Design, fabric: Fabric, power: Tap, mantissa: Tap, length: Tap, sample: Tap
) -> Tap:
    fraction = f.POWER_FRACTION
    square = multiply(jobs, "square", mantissa, mantissa, fabric.soft_squares)
    scale = jobs.step("square_scale", lambda n, s: (n + s.exponent).shift_left(1), length, sample)
    lead = jobs.step("lead", lambda word, s: word[fraction:] - s, power, scale)
    exponent = jobs.step("power_exponent", lambda word, s, d: Mux(d < 0, s, word[fraction:]), power, scale, lead)
    # Five bits of shift can move the whole square out, so a larger lead stops there.
    drop = jobs.step("square_drop", lambda d: Mux(d < 0, 0, Mux(d[5:].any(), 31, d[:5])), lead)
    aligned = square.value[:-1].shift_left(fraction + 1 - 2 * (design.update_bits - 1))
    term = shift_right(jobs, "square_term", Tap(aligned, square.time, square.span), drop, len(aligned), 2)
    total = jobs.step(
        "power_sum", lambda word, t: add(Cat(word[:fraction], Const(1, 1)), t[1:], t[0], fraction + 2), power, term
    )
    halved = jobs.step("power_halved", lambda e, s: e - s.halve, exponent, sample)

    def normalise(value: Any, e: Any) -> Any:
        carried = value[-1]
        top = Mux(e < 0, 0, (e + carried)[: f.POWER_EXPONENT_BITS])
        return Cat(Mux(carried, value[1 : fraction + 1], value[:fraction]), top)

    return jobs.step("new_power", normalise, total, halved)
