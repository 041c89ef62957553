"""The first sweep of a row that whitens or unmixes, and the scalars that come of it. A rule adds its own factor."""

from typing import TYPE_CHECKING, Any

from amaranth import Cat, Const, Mux, Signal, signed

from hebbcore.spec import formats as f
from hebbcore.spec import tables as t
from hebbcore.spec.registers import Plane
from hebbcore.spec.rules import RULES

from .arithmetic import magnitude, maximum, saturate
from .first_sweep import FirstSweep, Pipelines
from .fold import Fold
from .multiplier import multiply
from .passes import Passes
from .pipeline import STEADY, Tap
from .scaler import Scaler, floor_under
from .steps import Steps, slowness_offset

if TYPE_CHECKING:
    from .rules.base import StagedRule


class ScaledRow(FirstSweep):
    """The scalar `taken` says how much of the row is taken from what the stage's rows leave.

    Each of `moments` is to be driven with the row's in the cycle that its tap gives; each of `new_moments` is to be
    stored if it fits.
    """

    def __init__(
        self, pipes: Pipelines, fold: Fold, rule: "StagedRule", vectors: dict[str, list[Tap]], job: Tap, passes: Passes
    ) -> None:
        super().__init__(pipes, fold, vectors, job)
        jobs, design, bits = self.jobs, self.design, self.design.data_bits
        self._indices: dict[int, Tap] = {}
        self.sample, self._passes = Tap(job.value.sample, job.time, job.span), passes

        exponent = jobs.step(
            "exponent", lambda s, second: Mux(second, bits - 1, s.exponent), self.sample, passes.second
        )
        total = self.dot("total", "w", "x")
        self.scaler = scaler = Scaler(jobs, design, total, exponent, passes.used, self.look_up, fold.fabric.ram_latency)
        self.u = scaler.u
        self.passed = jobs.step("passed", lambda u, on: Mux(on, u, 0), self.u, scaler.live)
        self.moments = {
            plane: Tap(
                Signal(signed(f.WORD_BITS), name=plane.name.lower()),
                self.u.time - rule.moment_lead,
                jobs.metronome.period,
            )
            for plane in rule.statistics
        }
        self.new_moments: dict[Plane, Tap] = {}
        feeds = fold.passes > 0
        self.lost = jobs.step(
            "row_lost",
            lambda on, y, u, second: on & (y | (u & ~second & feeds)),
            scaler.live,
            scaler.y_lost,
            scaler.u_lost,
            passes.second,
        )

        top = scaler.top(passes.first)
        floor = jobs.step(
            "floor",
            lambda p, second: Mux(second, f.second_floor(bits), floor_under(p, bits))[: len(p)],
            top,
            passes.second,
        )
        self.new_variance = scaler.follow(self._variance_lag(), floor)
        self.correct("probe", passes.leads)

        value, slowness, taken = self.u, self._whitening_slowness(top), scaler.y
        if rule.factor:
            value, slowness, taken = self._unmix(rule, slowness)
        steps = Steps(jobs, design, fold.fabric, self.sample, Tap(Const(f.GUARD, f.ATTENUATION_BITS), 0, STEADY))
        self.scalars["y_factor"], self.scalars["y_attenuation"] = steps.step("y", value, slowness)
        self.scalars["taken"] = taken

    def field(self, name: str) -> Tap:
        """Of the sample."""
        return Tap(self.job.value.sample[name], self.job.time, self.job.span)

    def plus(self, name: str, tap: Tap, constant: int) -> Tap:
        return self.jobs.step(name, lambda value: value + constant, tap)

    def rate(self, fraction: int) -> Tap:
        """The shift for a value of that many fraction bits, at the schedule's rate."""
        return self.plus("scheduled_shift", self.field("rate"), fraction)

    def curve(self, name: str, *curves: t.Curve, choice: Tap | None = None) -> Tap:
        """A function of `u`: the one among `curves` whose place `choice` gives."""
        if (fine := curves[0].fine) not in self._indices:
            drop = f.unit_bits(self.design.data_bits) - fine
            index = self.jobs.step("index", lambda u: saturate(u.shift_right(drop), t.CURVE_INDEX_BITS), self.u)
            self._indices[fine] = index
        address = index = self._indices[fine]
        if choice:
            address = Tap(Cat(index.value, self.jobs.at(choice, index.time)), index.time)
        return self.look_up(name, [entry for curve in curves for entry in curve.by_index()], address)

    def _variance_lag(self) -> Tap:
        """A source that pauses must not be amplified, but one that has changed must soon be rescaled."""
        if self.fold.passes < 2:
            return self.field("lag")
        jobs, least = self.jobs, f.unit_bits(self.design.data_bits) - f.FAINT_BITS
        follows = jobs.step("follows", lambda s, later: s.tracking & later, self.sample, self._passes.second)
        alive = jobs.step("alive", lambda on, u: on & magnitude(u)[least:].any(), follows, self.u)
        rate = (
            self.plus("tracking_lag", self.field("rate"), 1) if RULES[self.design.rule].adaptive else self.field("rate")
        )
        return jobs.step("own_lag", Mux, alive, rate, self.field("lag"))

    def _whitening_slowness(self, top: Tap) -> Tap:
        """A row far below the first would learn the others' jitter, unless it waits for that to fall."""
        jobs, bits = self.jobs, self.design.data_bits
        waiting = jobs.step("waiting", lambda p, patience: p[1:] - patience, top, self.field("patience"))
        half = jobs.step("half", lambda p, least: maximum(p[1:], least)[: len(p) - 1], self.scaler.power, waiting)
        constant = f.unit_bits(bits) + bits + slowness_offset(self.design)
        rest = self.plus(
            "sample_slowness", jobs.step("sample_lag", lambda s: s.lag - s.exponent, self.sample), constant
        )
        own = jobs.step("own_slowness", lambda a, p: a - p[1:], rest, self.scaler.power)
        return jobs.step("whitening_slowness", lambda a, b: a.shift_left(1) + b, half, own)

    def _unmix(self, rule: "StagedRule", whitening: Tap) -> tuple[Tap, Tap, Tap]:
        """The value, the slowness and what is taken, for a row of either stage."""
        assert rule.factor
        jobs, passes, scaler, bits = self.jobs, self._passes, self.scaler, self.design.data_bits
        (factor, shift), taken, unit = rule.factor(self), scaler.y, f.unit_bits(bits)
        if self.fold.passes > 1:
            # The true rows are these over their standard deviations, of which a power of two is enough for a rate.
            tilt = jobs.step("tilt", lambda p: saturate(p[1:] - unit, f.TILT_BITS), scaler.power)
            shift = jobs.step("tilted_shift", lambda a, b: a - b, shift, tilt)
            by = Tap(Cat(tilt.value[:-1], ~tilt.value[-1]), tilt.time, tilt.span)
            most = (1 << f.TILT_BITS) - 1
            scale = jobs.step(
                "tilt_scale", lambda n: Cat(*(n == most - bit for bit in range(most + 1)), 0).as_signed(), by
            )
            product = multiply(jobs, "tilted", self.u, scale)
            tilted = Tap(product.value.shift_right(most // 2 + f.COARSE), product.time)
            gathers = jobs.step("gathers", lambda a, b: a & b, passes.gathering, scaler.live)

            def either(second: Any, on: Any, x: Any, y: Any) -> Any:
                return Mux(second, Mux(on, saturate(x, bits), 0), y)

            taken = jobs.step("taken", either, passes.second, gathers, tilted, scaler.y, hold=True)
        forgets = self.field("forgets" if RULES[self.design.rule].adaptive else "halve")
        for plane, statistic in rule.statistics.items():
            name = plane.name.lower()
            total = jobs.step(f"{name}_sum", lambda a, b: a + b, self.moments[plane], self.curve(name, statistic))
            self.new_moments[plane] = jobs.step(f"new_{name}", _halved, total, forgets, optional=True)
        value = jobs.step(
            "learned",
            lambda second, on, a, u: Mux(second, Mux(on, a, 0), u),
            passes.second,
            scaler.live,
            factor,
            self.u,
        )
        shift = self.plus("unmixing_slowness", shift, unit + slowness_offset(self.design))
        return value, jobs.step("slowness", Mux, passes.second, shift, whitening), taken


def _halved(value: Any, halve: Any) -> Any:
    return Mux(halve, value.shift_right(1), value)
