"""The front end: centres each vector, judges it, and narrows it by an exponent of its own."""

import operator
from typing import Any

from amaranth import Cat, Const, Mux, Signal, signed
from amaranth.lib import data, stream
from amaranth.lib.wiring import In, Out

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design
from hebbcore.spec.formats import Verdict
from hebbcore.spec.registers import Plane
from hebbcore.spec.state import PROGRESS

from . import layouts
from .annealer import Annealer
from .arithmetic import add, add_rounded, bit_length, choose, magnitude, minimum, shift_right
from .fabric import Fabric
from .pipeline import STEADY, Block, Pipeline, Tap, tree_levels
from .ram import Ram
from .screen import Screen

FAN_IN = 4
EVENTS = data.StructLayout({"quiet": 1, "outliers": 1, "clipped": 1})


class Front(Block):
    """Makes two passes over each vector, `width` values a cycle: one to measure it, one to narrow it and move the mean.

    Once `i.ready` is high it stays so until the vector is complete, unless `pause` comes before its first beat.
    The second pass waits for `room`, begins with a pulse on `started`, and gives its beats `narrow_time` cycles later;
    `sample` holds from one start to the next.
    """

    i: Any
    pause: Signal
    paused: Signal
    settings: Any
    room: Signal
    started: Signal
    sample: Any
    narrow_valid: Signal
    narrow: Any
    events: Any
    access: Any
    r_data: Signal
    progress: Any
    load: Any
    clear: Signal

    def __init__(self, design: Design, fabric: Fabric, width: int, access: Any) -> None:
        super().__init__(
            {
                "i": In(stream.Signature(layouts.vector(design.input_bits, width))),
                "pause": In(1),
                "paused": Out(1),
                "settings": In(layouts.SETTINGS),
                "room": In(1),
                "started": Out(1),
                "sample": Out(layouts.SAMPLE),
                "narrow_valid": Out(1),
                "narrow": Out(layouts.vector(design.data_bits, width)),
                "events": Out(EVENTS),
                "access": In(access),
                "r_data": Out(f.WORD_BITS),
                "progress": Out(layouts.PROGRESS),
                "load": In(layouts.PROGRESS_LOADS),
                "clear": In(1),
            }
        )
        m = self.m
        self._design, self._fabric, self._width = design, fabric, width
        self._pipe = pipe = Pipeline(m, fabric.fast)
        self.beats = beats = -(-design.inputs // width)
        self._visit = pipe.repeat("own_access", Tap(self.access, 0))
        self._rams = {
            plane: Ram(shape, beats, fabric.ram_latency, width)
            for plane, shape in (
                (Plane.MEAN, signed(design.input_bits)),
                (Plane.MEAN_FRACTION, f.MEAN_FRACTION),
                (Plane.PREVIOUS, signed(design.input_bits)),
            )
        }
        for plane, ram in self._rams.items():
            m.submodules[plane.name.lower()] = ram

        beat, emitting, on_last = Signal(range(beats)), Signal(), Signal(init=beats == 1)
        take = self.i.valid & self.i.ready
        with m.If(take | emitting):
            m.d.sync += [beat.eq(Mux(on_last, 0, beat + 1)), on_last.eq(Mux(on_last, beats == 1, beat == beats - 2))]
        self._beat = Tap(beat, 0)
        self._gathered, self._emitted = Tap(take, 0, control=True), Tap(emitting, 0, control=True)
        self._lag = Signal(range(f.SLOWEST_MEAN + 1), name="lag", reset_less=True)
        self._follows = Signal(name="follows", reset_less=True)

        values, means, centred = self._centre(Tap(on_last, 0))
        judged = self._judge(*self._measure(values, centred))
        self._narrow(centred)
        mean_written = self._store(values, means, centred)

        # The next vector may read the first word of the mean once this one has written it.
        rest = max(mean_written + 1 - beats, 0)
        gathered_all = pipe.at(Tap(take & on_last, 0, control=True), judged - 1)
        emitted_all = pipe.at(Tap(emitting & on_last, 0, control=True), rest)
        waiting = Signal()
        m.d.sync += [
            self.started.eq((gathered_all | waiting) & self.room),
            waiting.eq((gathered_all | waiting) & ~self.room),
            emitting.eq(((gathered_all | waiting) & self.room) | (emitting & ~on_last)),
        ]
        resting = Signal(init=1)
        with m.If(resting | emitted_all):
            m.d.sync += [self.i.ready.eq(~self.pause), resting.eq(self.pause)]
        with m.Elif(take):
            m.d.sync += self.i.ready.eq(~on_last)
        with m.Elif(self.i.ready & self.pause & (beat == 0)):
            m.d.sync += [self.i.ready.eq(0), resting.eq(1)]
        m.d.comb += self.paused.eq(resting)
        self._mean_written, self._judged = mean_written, judged - tree_levels(width, FAN_IN)

    def cycles(self, beats: int, width: int) -> int:
        """The least time from one start to the next, for a front end like this one but of any size."""
        return beats + self._judged + tree_levels(width, FAN_IN) - 1 + max(self._mean_written + 1, beats)

    def _centre(self, last: Tap) -> tuple[list[Tap], list[Tap], list[Tap]]:
        """Subtract the mean: from the input in the first pass, and from its stored copy in the second."""
        pipe, rams, design = self._pipe, self._rams, self._design
        time = self._fabric.ram_latency + self._fabric.fast
        values, means, centred = [], [], []
        gathering = Tap(self.i.ready, 0)
        for n in range(self._width):
            value = Tap(self.i.payload[n], 0)
            if (self.beats - 1) * self._width + n >= design.inputs:
                value = pipe.step(f"unpadded_{n}", lambda x, padding: Mux(padding, 0, x), value, last)
            stored = Tap(rams[Plane.PREVIOUS].r_data[n], time)
            values.append(pipe.step(f"value_{n}", Mux, gathering, value, stored, optional=True))
            mean = Cat(rams[Plane.MEAN_FRACTION].r_data[n], rams[Plane.MEAN].r_data[n]).as_signed()
            means.append(Tap(mean, time))
            centred.append(
                pipe.step(
                    f"centred_{n}",
                    lambda x, mu: (
                        x.shift_left(f.CENTRED_FRACTION) - mu.shift_right(f.MEAN_FRACTION - f.CENTRED_FRACTION)
                    ),
                    values[n],
                    means[n],
                )
            )
        return values, means, centred

    def _measure(self, values: list[Tap], centred: list[Tap]) -> tuple[Tap, Tap, Tap]:
        """Over the first pass: the bits of the centred values and of the steps from the last sample; any clipping."""
        pipe, time = self._pipe, self._fabric.ram_latency + self._fabric.fast
        previous = self._rams[Plane.PREVIOUS].r_data
        steps = [pipe.step(f"step_{n}", operator.sub, x, Tap(previous[n], time)) for n, x in enumerate(values)]
        rails = [pipe.step(f"rail_{n}", lambda x: magnitude(x).all(), x) for n, x in enumerate(values)]

        def collect(name: str, taps: list[Tap]) -> Tap:
            term = pipe.tree(f"{name}_tree", operator.or_, taps, FAN_IN)
            total = Signal(len(term.value), name=name, reset_less=True)
            valid = pipe.at(self._gathered, term.time)
            with self.m.If(self.started | self.clear):
                self.m.d.sync += total.eq(0)
            with self.m.Elif(valid):
                self.m.d.sync += total.eq(total | term.value)
            return Tap(total, term.time + 1, span=STEADY)

        distance, step = ([Tap(magnitude(tap.value), tap.time) for tap in taps] for taps in (centred, steps))
        return collect("distance_bits", distance), collect("step_bits", step), collect("any_rail", rails)

    def _judge(self, distance: Tap, step: Tap, clipped: Tap) -> int:
        """Decide the sample's fate when the second pass starts. Return how long after the last beat that may be."""
        m, pipe, settings = self.m, self._pipe, self.settings
        length, step_length = pipe.step("length", bit_length, distance), pipe.step("step_length", bit_length, step)
        size = pipe.step("size", lambda a, b: minimum(a, b + f.CENTRED_FRACTION), length, step_length)

        initial = {"pressure": f.PRESSURE_FULL}
        progress = {name: Signal(bits, name=name, init=initial.get(name, 0)) for name, bits in PROGRESS.items()}
        commit = self.started & settings.learn
        screen = Screen(m, self._fabric.fast, progress, size, clipped.value, settings.screen, commit)
        verdict = screen.verdict.value
        ordinary = verdict == Verdict.ORDINARY
        annealer = Annealer(m, self._fabric.fast, progress, settings, commit & ordinary, commit & screen.restart)
        assert annealer.latency <= screen.verdict.time
        for name, signal in progress.items():
            m.d.comb += self.progress[name].eq(signal)
            with m.If(self.load[name]):
                m.d.sync += signal.eq(self._visit.value.data)
            with m.If(self.clear):
                m.d.sync += signal.eq(signal.init)

        m.d.sync += self.events.eq(0)
        with m.If(self.started):
            m.d.sync += [
                self.sample.exponent.eq(length.value + settings.spare_bits),
                self.sample.verdict.eq(verdict),
                self.sample.learning.eq(settings.learn & ordinary & ~annealer.first),
                self.sample.halve.eq(annealer.halve),
                self.sample.gain.eq(annealer.gain),
                self._lag.eq(annealer.lag),
                self._follows.eq(settings.learn & ordinary),
                self.events.quiet.eq(verdict == Verdict.QUIET),
                self.events.outliers.eq((verdict == Verdict.OUTLIER) & ~(settings.learn & screen.restart)),
                self.events.clipped.eq(verdict == Verdict.CLIPPED),
            ]
        return screen.verdict.time

    def _narrow(self, centred: list[Tap]) -> None:
        pipe, bits = self._pipe, self._design.data_bits
        for n, tap in enumerate(centred):
            exponent = pipe.repeat(f"exponent_{n}", Tap(self.sample.exponent, 0))
            lifted = Tap(tap.value.shift_left(bits), tap.time)
            shifted = shift_right(pipe, f"shifted_{n}", lifted, Tap(exponent.value, 0, span=STEADY), bits + 1, 2)
            narrow = pipe.step(f"narrow_{n}", lambda x: add(x[1:], Const(0, 1), x[0], bits), shifted, optional=True)
            self.m.d.comb += self.narrow[n].eq(narrow.value)
        self.narrow_time: int = narrow.time
        self.m.d.comb += self.narrow_valid.eq(pipe.at(self._emitted, narrow.time))

    def _store(self, values: list[Tap], means: list[Tap], centred: list[Tap]) -> int:
        """Keep the sample, and move the mean. Return the cycle, after a beat's own, in which its mean is written."""
        m, pipe, rams, visit = self.m, self._pipe, self._rams, self._visit.value
        moved = []
        for n, tap in enumerate(centred):
            lag = pipe.repeat(f"lag_{n}", Tap(self._lag, 0))
            lifted = Tap(tap.value.shift_left(f.MEAN_FRACTION - f.CENTRED_FRACTION + 1), tap.time)
            pull = shift_right(pipe, f"pull_{n}", lifted, Tap(lag.value, 0, span=STEADY), len(lifted.value))
            moved.append(pipe.step(f"moved_{n}", lambda mu, by: add_rounded(mu, by, 1), means[n], pull, optional=True))
        follows = Tap(pipe.at(self._emitted, 1) & self._follows, 1, control=True)
        fraction = f.MEAN_FRACTION
        writes = {
            Plane.MEAN: (follows, [Tap(tap.value[fraction:], tap.time) for tap in moved]),
            Plane.MEAN_FRACTION: (follows, [Tap(tap.value[:fraction], tap.time) for tap in moved]),
            Plane.PREVIOUS: (self._gathered, values),
        }

        def either(name: str, visiting: Any, working: Any, optional: bool = False) -> Any:
            value = Tap(Mux(visit.active, visiting, working), 0)
            return pipe.step(name, lambda chosen: chosen, value, optional=optional).value

        r_addr = either("read_beat", visit.address, self._beat.value, optional=True)
        r_en = either("read", visit.read, self._gathered.value | self._emitted.value, optional=True)
        choices: list[tuple[Any, Any]] = []
        for plane, (enable, taps) in writes.items():
            ram, time, name = rams[plane], taps[0].time, plane.name.lower()
            chosen = Cat((visit.plane == plane) & (visit.lane == n) for n in range(self._width))
            enables = pipe.at(enable, time).replicate(self._width)
            m.d.comb += [
                ram.r_addr.eq(r_addr),
                ram.r_en.eq(r_en),
                ram.w_addr.eq(either(f"{name}_beat", visit.address, pipe.at(self._beat, time))),
                ram.w_en.eq(either(f"{name}_write", Mux(visit.write, chosen, 0), enables)),
                *(ram.w_data[n].eq(either(f"{name}_{n}", visit.data, tap.value)) for n, tap in enumerate(taps)),
            ]
            choices += zip(pipe.step(f"{name}_chosen", lambda c: c, Tap(chosen, 0)).value, ram.r_data, strict=True)
        read = choose(pipe, "read_word", choices, self._visit.time + self._fabric.fast + self._fabric.ram_latency)
        m.d.comb += self.r_data.eq(read.value)
        self.read_latency: int = read.time
        return moved[0].time + 1
