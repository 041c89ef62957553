"""Where the first stage's outputs wait to be the second's input, and what is made of their size."""

import operator
from collections.abc import Callable
from typing import Any

from amaranth import Mux, Signal, signed

from hebbcore.spec import formats as f
from hebbcore.spec.rules import RULES

from . import layouts
from .arithmetic import magnitude
from .fold import Fold
from .passes import Passes
from .pipeline import Metronome, Pipeline, Tap
from .ram import Ram
from .ring import Ring
from .scaled_row import ScaledRow


class Whitened:
    """In the second stage's passes, `chunk` is that of the vector from cycle zero. It is `lively` unless faint."""

    def __init__(self, jobs: Pipeline, fold: Fold, passes: Passes) -> None:
        self._jobs, self._fold, self._passes = jobs, fold, passes
        self._unit = f.unit_bits(fold.design.data_bits)
        self.chunk = Signal(layouts.vector(fold.design.data_bits, fold.lanes), name="whitened_chunk")
        self.lively = Tap(Signal(name="lively"), 0, fold.chunks)

    def latency(self, output: Tap) -> int:
        """From a row's last chunk until its `output` can be used."""
        return int(output.time + 1 + self._fold.fabric.ram_latency - (self._fold.chunks - 1))

    def keep(self, output: Tap, ring: Ring, period: Metronome) -> None:
        jobs, fold, whitening, lively = self._jobs, self._fold, self._passes.whitening, self.lively.value
        m, latency, begins = jobs.m, fold.fabric.ram_latency, ring.turn * ring.chunks
        ram = m.submodules.whitened = Ram(signed(fold.design.data_bits), fold.chunks, latency, fold.lanes)
        put = jobs.pulse("put", jobs.delay(whitening, output.time - 1 - whitening.time)).value
        lane = Signal(fold.lanes, name="whitened_lane")
        m.d.comb += [
            ram.w_data.eq(output.value.replicate(fold.lanes)),
            ram.w_en.eq(Mux(put, lane, 0)),
            ram.r_addr.eq(jobs.metronome.count("whitened_address", -latency)),
            ram.r_en.eq(period.window("unmixing", begins - latency, ring.period - begins)),
            self.chunk.eq(ram.r_data),
        ]
        with m.If(period.strobe(output.time - 1)):
            m.d.sync += [lane.eq(1), ram.w_addr.eq(0), lively.eq(0)]
        with m.Elif(put):
            strong = magnitude(output.value)[self._unit - f.FAINT_BITS :].any()
            m.d.sync += [lane.eq(lane.rotate_left(1)), ram.w_addr.eq(ram.w_addr + lane[-1]), lively.eq(lively | strong)]

    def watch(self, row: ScaledRow, last: Tap) -> Any:
        """The pulses of `layouts.WATCH`."""
        jobs, passes, sample, unit = self._jobs, self._passes, row.sample, self._unit
        least = f.second_floor(self._fold.design.data_bits) + f.SUNK_MARGIN

        def flag(name: str, function: Callable[..., Any], *taps: Tap) -> Tap:
            return jobs.step(name, function, *taps, control=True)

        held = flag("held", lambda a, b, s: a & b & s.learning & s.holding, passes.whitening, passes.used, sample)
        tracked = flag("tracked", lambda a, b, s: a & b & s.tracking, row.scalars["moving"], passes.second, sample)
        low = flag("low", lambda on, power: on & (power < least), tracked, row.scaler.power)
        loud = flag("loud", lambda on, u: on & magnitude(u)[unit + f.LOUD_BITS :].any(), held, row.u)
        sunk = flag("sunk", lambda on, u: on & magnitude(u)[unit - 1 :].any(), low, row.u)
        stray = flag("stray", operator.or_, loud, sunk)
        ended = flag("sample_ends", operator.and_, passes.giving, last)
        checked = flag("watch_ends", lambda on, s: on & s.checks, ended, sample)
        watch, time, pulses = Signal(layouts.WATCH, name="watch"), stray.time, {"stray": stray, "checked": checked}
        if RULES[self._fold.design.rule].adaptive:
            pulses |= {"output": tracked, "ended": ended}
            details = {
                "active": jobs.step("active", lambda u: magnitude(u)[unit - f.FAINT_BITS :].any(), row.u),
                "negative": Tap(row.u.value[-1], row.u.time, row.u.span),
                "row": Tap(row.job.value.row, row.job.time, row.job.span),
            }
            jobs.m.d.comb += [watch[name].eq(jobs.at(tap, time + 1)) for name, tap in details.items()]
        for name, tap in pulses.items():
            jobs.m.d.comb += watch[name].eq(jobs.pulse(f"{name}_pulse", jobs.delay(tap, time - tap.time)).value)
        return watch
