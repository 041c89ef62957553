"""A processing element: lanes, their weights, an adder tree and one row's scalar arithmetic, on a ring."""

import operator
from typing import Any

from amaranth import Cat, Const, Mux, Signal, signed
from amaranth.lib.wiring import In, Out

from hebbcore.spec import formats as f

from . import layouts
from .arithmetic import bit_length, extend, magnitude, overflows, saturate
from .fold import Fold
from .lane import Lane
from .multiplier import multiply
from .pipeline import Block, Metronome, Pipeline, Tap
from .ram import Ram
from .rate import row_rate
from .ring import MOST_RETIMING, Latencies, Ring
from .rules import RULES
from .store import Store

JOB_TIME = -3  # a job is offered this many cycles before its vector's first chunk


class Element(Block):
    """Takes a job and a vector once per period, runs them through its rows, and hands both on `transit` cycles later.

    Time zero, when the vector's first chunk is read, falls `origin` cycles after reset and every period after that.
    """

    i_valid: Signal
    i_job: Any
    i_vector: Any
    o_valid: Signal
    o_job: Any
    o_vector: Any
    components: Signal
    headroom: Signal
    access: Any
    r_data: Signal
    result_valid: Signal
    result_job: Any
    result: Signal
    saturated: Signal
    finished: Signal

    def __init__(self, fold: Fold, access: Any, index: int = 0, origin: int = 0) -> None:
        design = fold.design
        chunk = layouts.vector(design.data_bits, fold.lanes)
        super().__init__(
            {
                "i_valid": In(1),
                "i_job": In(fold.job),
                "i_vector": In(chunk),
                "o_valid": Out(1),
                "o_job": Out(fold.job),
                "o_vector": Out(chunk),
                "components": In(range(design.components + 1)),
                "headroom": In(layouts.HEADROOM),
                "access": In(access),
                "r_data": Out(f.WORD_BITS),
                "result_valid": Out(1),
                "result_job": Out(fold.job),
                "result": Out(f.WORD_BITS),
                "saturated": Out(1),
                "finished": Out(1),
            }
        )
        m, fast = self.m, fold.fabric.fast
        self._fold, self._design, self._index = fold, design, index
        self._stream = Pipeline(m, fast)
        self._jobs = jobs = Pipeline(m, fast, Metronome(m, fold.chunks, origin))
        self._lanes = [Lane(design, fold.fabric) for _ in range(fold.lanes)]
        for number, lane in enumerate(self._lanes):
            m.submodules[f"lane_{number}"] = lane
        self._times = times = self._lanes[0].times

        held = (JOB_TIME + 1, fold.chunks)
        self._job = job = Tap(Signal(fold.job, name="job", reset_less=True), *held)
        self._valid = Tap(Signal(name="valid"), *held, control=True)
        self._entering = Tap(Signal(name="entering", reset_less=True), *held)
        self._last = jobs.step("last", lambda j: j.row == (index + 1) * fold.rows - 1, job)
        components = self._stream.repeat("own_components", Tap(self.components, 0)).value
        self._used = jobs.step("used", lambda j: j.row < components, job)
        self._learning = jobs.step(
            "learning",
            lambda valid, used, j: valid & used & j.sample.learning,
            self._valid,
            self._used,
            job,
            control=True,
        )
        self._returned, self._operands = Signal(chunk, name="returned"), Signal(chunk, name="operands")

        before, w = self._select()
        scalars, losses, power, new_power = self._project(before, w)
        ready = max(tap.time + (tap.span < fold.chunks) - times[name] for name, tap in scalars.items())
        self.latencies = Latencies(
            scalars=ready - (fold.chunks - 1),
            residual=times["after"],
            reuse=times["weight"] + 1 + fold.fabric.ram_latency,
            retiming=MOST_RETIMING if fast else 0,
            waits=tuple(times[name] - fold.fabric.ram_latency - before[0].time for name in ("before", "w")),
        )
        self.ring = Ring.fit(fold.chunks, fold.rows, self.latencies, fold.least_period)
        self._update(scalars, before, w)
        self._circulate()
        self._report(losses, new_power.time)

        store = Store(fold, index, self._stream, jobs, self.access)
        operands = store.weights(Metronome(m, self.ring.period, origin), self.ring.start, self._lanes, self._learning)
        store.powers(job, self._learning, power, new_power)
        assert store.power_cycles <= self.ring.period
        read = store.read()
        m.d.comb += [self._operands.eq(operands), self.r_data.eq(read.value)]
        self.read_latency: int = read.time

    @property
    def _squares_residual(self) -> bool:
        return self._index == self._fold.pes - 1

    def _select(self) -> tuple[list[Tap], list[Tap]]:
        """The first sweep's operands. In the very last row the residual stands in for the weights."""
        entering = self._jobs.held(self._entering, 0)
        squaring = self._jobs.held(self._last, 0) if self._squares_residual else Const(0)
        before, w = [], []
        for number in range(self._fold.lanes):
            r = Tap(Mux(entering, self.i_vector[number], self._returned[number]), 0)
            before.append(self._stream.step(f"before_{number}", lambda value: value, r))
            operand = Tap(self._operands[number], 0)
            w.append(self._stream.step(f"w_{number}", lambda a, b: Mux(squaring, a, b), r, operand))
        return before, w

    def _dot(self, name: str, a: list[Tap], b: list[Tap], start: Any) -> Tap:
        products = [multiply(self._stream, f"{name}_{n}", x, y) for n, (x, y) in enumerate(zip(a, b, strict=True))]
        term = self._stream.tree(f"{name}_tree", operator.add, products)
        shape = signed(2 * self._design.data_bits + self._design.inputs.bit_length())
        return self._jobs.accumulate(name, shape, operator.add, start(term.time), term)

    def _project(self, before: list[Tap], w: list[Tap]) -> tuple[dict[str, Tap], list[Tap], Tap, Tap]:
        """The first sweep, and the scalars that the second needs."""
        design, jobs, bits = self._design, self._jobs, self._design.data_bits
        drop, residual_drop = bits - 2 + f.COARSE, f.residual_drop(bits)
        # The sum starts from half of what will be dropped, which rounds it.
        halves = (1 << residual_drop >> 1, 1 << drop >> 1)
        total = self._dot(
            "total", before, w, lambda time: Mux(jobs.at(self._last, time) & self._squares_residual, *halves)
        )
        exact = Tap(total.value.shift_right(drop), total.time)
        y = jobs.step("y", lambda value, used: Mux(used, saturate(value, bits), 0), exact, self._used, hold=True)
        losses = [jobs.step("y_lost", lambda value, used: used & overflows(value, bits), exact, self._used, hold=True)]
        self._emit(y, total, residual_drop)

        magnitudes = [Tap(magnitude(tap.value), tap.time) for tap in before]
        any_bits = self._stream.tree("any_bits", operator.or_, magnitudes, fan_in=3, optional=True)
        all_bits = jobs.accumulate("all_bits", bits - 1, operator.or_, 0, any_bits)
        headroom = self._stream.repeat("own_headroom", Tap(self.headroom, 0)).value
        reach = jobs.step("reach", lambda n: n + headroom, jobs.step("reach_length", bit_length, all_bits, hold=True))

        power = Tap(Signal(f.WORD_BITS, name="power"), span=self._fold.chunks)
        sample = Tap(jobs.held(self._job, y.time - 1).sample, y.time - 1, self._fold.chunks)
        rate = row_rate(jobs, design, self._fold.fabric, jobs.repeat("own_y", y), reach, sample, self._learning, power)
        scalars = {"y": y, "factor": rate.factor, "attenuation": rate.attenuation}
        if blend := RULES[design.rule].blend:
            g, narrow = blend(jobs, design, self._dot("norm", w, w, lambda time: 0)), design.update_bits
            scalars["blend"] = jobs.step(
                "blend", lambda value, on: Mux(on, saturate(value, narrow), 0), g, self._learning, hold=True
            )
            losses.append(jobs.step("blend_lost", lambda value, on: on & overflows(value, narrow), g, self._learning))
        return scalars, losses, power, rate.power

    def _emit(self, y: Tap, total: Tap, residual_drop: int) -> None:
        """Each row's output word."""
        jobs = self._jobs
        word = jobs.step(
            "word",
            lambda value, j: Cat(j.sample.exponent, j.sample.verdict, extend(value, f.VALUE_BITS)),
            y,
            self._job,
            optional=True,
        )
        if self._squares_residual:

            def limit(value: Any) -> Any:
                kept = value[residual_drop:]
                return Mux(kept.shift_right(f.WORD_BITS).any(), (1 << f.WORD_BITS) - 1, kept[: f.WORD_BITS])

            squared = jobs.step("squared", limit, total)
            word = jobs.step("last_word", Mux, self._last, squared, word, optional=True)
        self.m.d.comb += [
            self.result.eq(word.value),
            self.result_job.eq(jobs.at(self._job, word.time)),
            self.result_valid.eq(jobs.at(self._valid, word.time) & jobs.metronome.strobe(word.time)),
        ]

    def _update(self, scalars: dict[str, Tap], before: list[Tap], w: list[Tap]) -> None:
        """The second sweep. Its vectors wait for the scalars in RAM."""
        m, start, latency = self.m, self.ring.start, self._fold.fabric.ram_latency
        for name, tap in scalars.items():
            value = self._jobs.held(tap, start + self._times[name])
            m.d.comb += [getattr(lane, name).eq(value) for lane in self._lanes]
        depth = self.ring.waiting_depth(self.latencies)

        def address(name: str, behind: int) -> Signal:
            counter = Signal(range(depth), init=-behind % depth, name=name)
            m.d.sync += counter.eq(counter + 1)
            return counter

        written = address("waiting_write", 0)
        for name, taps, wait in zip(("before", "w"), (before, w), self.latencies.waits, strict=True):
            ram = Ram(signed(self._design.data_bits), depth, latency, self._fold.lanes)
            m.submodules[f"waiting_{name}"] = ram
            m.d.comb += [
                ram.w_addr.eq(written),
                ram.w_data.eq(Cat(tap.value for tap in taps)),
                ram.w_en.eq(-1),
                ram.r_addr.eq(address(f"waiting_{name}_read", start + wait)),
                ram.r_en.eq(1),
                *(getattr(lane, name).eq(ram.r_data[number]) for number, lane in enumerate(self._lanes)),
            ]

    def _circulate(self) -> None:
        """Bring each job and its residual round to the next row, or hand them on."""
        m, jobs, stream, lap = self.m, self._jobs, self._stream, self.ring.lap_cycles
        residual = Tap(Cat(lane.after for lane in self._lanes), self.ring.start + self._times["after"])
        job, valid, last = (jobs.at(tap, lap + JOB_TIME) for tap in (self._job, self._valid, self._last))
        following = Signal(self._fold.job)
        m.d.comb += [self._returned.eq(stream.at(residual, lap)), following.eq(job), following.row.eq(job.row + 1)]
        with m.If(jobs.metronome.strobe(JOB_TIME)):
            m.d.sync += [
                self._job.value.eq(Mux(self.i_valid, self.i_job, following)),
                self._valid.value.eq(self.i_valid | (valid & ~last)),
                self._entering.value.eq(self.i_valid),
            ]
        hop = int(self._fold.fabric.fast)
        self.transit = self._fold.rows * lap + hop
        m.d.comb += [
            self.o_valid.eq(stream.at(Tap(valid & last, 0, control=True), hop)),
            self.o_job.eq(stream.at(Tap(following, 0), hop)),
            self.o_vector.eq(stream.at(residual, lap + hop)),
        ]

    def _report(self, losses: list[Tap], power_time: int) -> None:
        """Pulse for each job in which anything saturated, and for each sample that has left nothing to be done."""
        jobs = self._jobs
        flags = [Tap(lane.saturated, self.ring.start + self._times["saturated"]) for lane in self._lanes]
        in_lanes = jobs.accumulate("lanes_lost", 1, operator.or_, 0, self._stream.tree("lost", operator.or_, flags, 4))
        lost = jobs.step(
            "job_lost", lambda valid, *any_: valid & Cat(any_).any(), self._valid, in_lanes, *losses, control=True
        )
        saturated = jobs.pulse("saturated_pulse", lost)
        time = max(saturated.time, power_time + 1)
        done = Tap(jobs.at(self._valid, time) & jobs.at(self._last, time), time)
        finished = jobs.pulse("finished_pulse", done)
        self.m.d.comb += [self.saturated.eq(saturated.value), self.finished.eq(finished.value)]
        self.finish_time: int = finished.time
