"""A row's rate: its power, and the narrow floating-point factors that scale its updates. One row per job."""

from typing import TYPE_CHECKING, Any, NamedTuple

from amaranth import Cat, Const, Mux, Signal

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design

from .arithmetic import add, add_rounded, bit_length, extend, magnitude, maximum, shift_right
from .fabric import Fabric
from .lane import factor_bits, fine_bits
from .multiplier import multiply
from .pipeline import STEADY, Pipeline, Tap

if TYPE_CHECKING:
    from .rules.base import Rule


class Float(NamedTuple):
    mantissa: Tap
    length: Tap


class Rate:
    """The row's input has the bit length `length`, and a norm below `2**(length + headroom)`.

    `power` is to be driven with the row's, in the cycle that its tap gives; `new_power` is to be stored.
    """

    def __init__(
        self,
        jobs: Pipeline,
        design: Design,
        fabric: Fabric,
        rule: "Rule",
        y: Tap,
        length: Tap,
        headroom: Any,
        sample: Tap,
    ) -> None:
        self._jobs, self._design, self._fabric, self._sample = jobs, design, fabric, sample
        # Slownesses here are offset, so that one less the length of a value is its attenuation.
        offset, caution = f.GUARD - (design.data_bits - 1), f.caution(design.batch)
        self.power = Tap(Signal(f.WORD_BITS, name="power"), y.time, jobs.metronome.period)
        self.y = self.normalise("y", y)

        def slowness(word: Any, scale: Any, s: Any) -> Any:
            own = word[f.POWER_FRACTION :]
            return (Mux(s.given, s.inverse, own) if design.manual_rate else own) - scale

        scale = jobs.step("sample_scale", lambda s: s.exponent.shift_left(1) + s.gain - (f.COARSE + offset), sample)
        self.slowness = jobs.step("slowness", slowness, self.power, scale, sample)
        reach = jobs.step("reach", lambda n: n + headroom, length)
        self._least = Tap(Const(0, f.ATTENUATION_BITS), reach.time, STEADY)
        if rule.stiff:
            floor = jobs.step("floor", lambda r: r.shift_left(1) + (caution + offset - f.COARSE - 1), reach)
            if rule.leaks:
                margin = design.data_bits + f.COARSE + f.BOLDEST_DECAY + caution + offset
                leak = jobs.step("leak_floor", lambda s: s.leak + margin, sample)
                floor = jobs.step("higher_floor", maximum, floor, leak)
            self.slowness = jobs.step("guarded", maximum, self.slowness, floor)
        else:
            boldest = offset - 1 + rule.care
            self._least = jobs.step("least", lambda r: maximum(r + boldest, 0)[: f.ATTENUATION_BITS], reach)

        self.factor, self.attenuation, wanted = self._step("y", self.y, self.slowness)
        futile = jobs.step("futile", lambda n: n + (design.weight_bits + offset), length)
        self.stalled = jobs.step("stalled", lambda a, b, value: (a >= b) & value.any(), wanted, futile, self.y.mantissa)
        self.new_power = self._add_square()

    def normalise(self, name: str, value: Tap) -> Float:
        jobs, bits = self._jobs, self._design.update_bits
        length = jobs.step(f"{name}_length", lambda x: bit_length(jobs.wire(f"{name}_magnitude", magnitude(x))), value)
        lifted = Tap(value.value.shift_left(bits), value.time, value.span)
        leading = shift_right(jobs, f"{name}_leading", lifted, length, bits + 1)
        # Rounding can only carry out of the largest positive mantissa, which stays as it is.
        mantissa = jobs.step(
            f"{name}_mantissa",
            lambda x: add(x[1 : bits + 1], Const(0, 1), x[0] & (x[-1] | ~x[1:bits].all()), bits),
            leading,
        )
        return Float(mantissa, length)

    def step(self, name: str, value: Tap, slowness: Tap) -> tuple[Tap, Tap]:
        """`factor` and `attenuation`, for another value than y."""
        return self._step(name, self.normalise(name, value), slowness)[:2]

    def _step(self, name: str, value: Float, slowness: Tap) -> tuple[Tap, Tap, Tap]:
        """The mantissa with the fine part of the attenuation in it; the coarse part; the attenuation unguarded."""
        jobs, design, fine, mantissa = self._jobs, self._design, fine_bits(self._design, self._fabric), value.mantissa
        wanted = jobs.step(f"{name}_wanted", lambda a, b: a - b, slowness, value.length)
        shift = jobs.step(f"{name}_shift", lambda a, b: maximum(a, b)[: f.ATTENUATION_BITS], wanted, self._least)
        moves = jobs.step(f"{name}_moves", lambda a: a[-1] | ~a[f.ATTENUATION_BITS :].any(), wanted)
        if design.manual_rate:
            share = jobs.step(f"{name}_share", lambda s: Cat(s.share, Const(0, 1)).as_signed(), self._sample)
            product = multiply(jobs, f"{name}_shared", mantissa, share, self._fabric.soft_squares)
            mantissa = jobs.step(
                f"{name}_rounded",
                lambda p: add_rounded(Const(0, 1), p, f.RATE_MANTISSA)[: design.update_bits].as_signed(),
                product,
            )

        def factor(value: Any, by: Any, on: Any) -> Any:
            return extend(Mux(on, value, 0) << (~by[:fine]), factor_bits(design, self._fabric)).as_signed()

        coarse = Tap(shift.value[fine:], shift.time, shift.span)
        return jobs.step(f"{name}_factor", factor, mantissa, shift, moves, hold=True), coarse, wanted

    def _add_square(self) -> Tap:
        jobs, power, sample, fraction = self._jobs, self.power, self._sample, f.POWER_FRACTION
        square = multiply(jobs, "square", self.y.mantissa, self.y.mantissa, self._fabric.soft_squares)
        scale = jobs.step("square_scale", lambda n, s: (n + s.exponent).shift_left(1), self.y.length, sample)
        lead = jobs.step("lead", lambda word, s: word[fraction:] - s, power, scale)
        exponent = jobs.step("power_exponent", lambda word, s, d: Mux(d < 0, s, word[fraction:]), power, scale, lead)
        # Five bits of shift can move the whole square out, so a larger lead stops there.
        drop = jobs.step("square_drop", lambda d: Mux(d < 0, 0, Mux(d[5:].any(), 31, d[:5])), lead)
        aligned = square.value[:-1].shift_left(fraction + 1 - 2 * (self._design.update_bits - 1))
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
