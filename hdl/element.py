"""A processing element: lanes, their weights, an adder tree and one row's scalar arithmetic.

What it does with each row is here. The order in which rows and vectors come is up to `chain` or `sheet`.
"""

import operator
from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from hebbcore.spec import formats as f

from . import layouts
from .arithmetic import extend
from .fold import Fold
from .lane import Lane
from .pipeline import Block, Metronome, Pipeline, Tap
from .ring import Latencies, Ring, Wait
from .row import Pipelines, Row
from .rules import RULES
from .store import Store
from .waiting import Waiting

JOB_TIME = -3  # a job is offered this many cycles before its vector's first chunk
ROW_EVENTS = ("saturations", "stalls")
SHARING = 4  # lanes that one copy of a select serves


class Element(Block):
    """Takes a job and its vectors once per period, and runs them through its rows.

    Time zero, when the vectors' first chunk is read, falls `origin` cycles after reset and every period after that.
    """

    i_valid: Signal
    i_job: Any
    i_vectors: Any
    steering: Any
    access: Any
    r_data: Signal
    result_valid: Signal
    result_job: Any
    result: Signal
    events: Any
    finished: Signal

    ring: Ring
    latencies: Latencies

    def __init__(self, fold: Fold, access: Any, index: int = 0, origin: int = 0) -> None:
        design, fast = fold.design, fold.fabric.fast
        self._fold, self._index, self._rule = fold, index, RULES[design.rule]
        lanes = {name: fold.second_lanes if name == "outputs" else fold.lanes for name in ("r", *self._rule.carries)}
        self.vectors = data.StructLayout({name: layouts.vector(design.data_bits, n) for name, n in lanes.items()})
        super().__init__(
            {
                "i_valid": In(1),
                "i_job": In(fold.job),
                "i_vectors": In(self.vectors),
                "steering": In(layouts.steering(design)),
                "access": In(access),
                "r_data": Out(f.WORD_BITS),
                "result_valid": Out(1),
                "result_job": Out(fold.job),
                "result": Out(f.WORD_BITS),
                "events": Out(data.StructLayout(dict.fromkeys(ROW_EVENTS, 1))),
                "finished": Out(1),
            }
        )
        m = self.m
        self._jobs = jobs = Pipeline(m, fast, Metronome(m, fold.chunks, origin))
        self._pipes = Pipelines(jobs, Pipeline(m, fast), Pipeline(m, fast))
        self._stream, self._own = self._pipes.stream, Pipeline(m, fast)
        self._waiting = Waiting(self._own, fold.fabric)
        self.waits: list[Wait] = []
        self._banks = self._lay_lanes()
        self._operands = {own: Signal(layouts.vector(design.data_bits, len(bank))) for own, bank in self._banks.items()}

        held = (JOB_TIME + 1, fold.chunks)
        self._job = job = Tap(Signal(fold.job, name="job", reset_less=True), *held)
        self._valid = Tap(Signal(name="valid"), *held, control=True)
        self._last = jobs.step("last", lambda j: j.row == (index + 1) * fold.rows - 1, job)
        self._squaring = self._last if index == fold.pes - 1 else Tap(Const(0), *held)
        steering = self._own.repeat("own_steering", Tap(self.steering, 0)).value
        used = jobs.step("used", lambda j: j.row < steering.used, job)
        thawed = jobs.step("thawed", lambda j: j.row >= steering.frozen, job)
        learning = jobs.step(
            "learning", lambda a, b, j: a & b & j.sample.learning, self._valid, used, job, control=True
        )
        moving = self._moving = jobs.step("moving", operator.and_, learning, thawed, control=True)

        vectors = self._select(self._sources())
        self._row = row = Row(self._pipes, fold, self._rule, vectors, job, used, self._squaring, steering.headroom)
        row.scalars["moving"] = moving
        if design.batch > 1:
            row.scalars["applies"] = jobs.step("applies", lambda j: j.sample.applies, job)
        self._losses = [row.lost]
        self._emit()
        self._schedule(origin)
        self._report()

        store = Store(fold, index, self._own, jobs, self.access)
        for own, bank in self._banks.items():
            operands = store.matrix(own, self._period, self.ring.start, bank, moving, row.scalars.get("applies"))
            m.d.comb += self._operands[own].eq(operands)
        store.powers(job, learning, row.rate.power, row.rate.new_power)
        self.power_cycles = store.power_cycles
        read = store.read()
        m.d.comb += self.r_data.eq(read.value)
        self.read_latency: int = read.time

    @property
    def costs(self) -> tuple[Counter[str], ...]:
        """Of the element itself, of a lane and of a lane of the second matrix, if it has just one of each."""
        first, second = (self._banks[own][0].pipe.cost if own in self._banks else Counter() for own in "wv")
        return self._jobs.cost + self._own.cost, self._stream.cost + first, self._pipes.second.cost + second

    @abstractmethod
    def _sources(self) -> dict[str, list[Any]]:
        """The chunk of each travelling vector that the first sweep takes in cycle zero."""

    @abstractmethod
    def _schedule(self, origin: int) -> None:
        """Set `latencies`, `ring` and `_period`, and bring the second sweep its operands and the next job its own."""

    _period: Metronome

    def _lay_lanes(self) -> dict[str, list[Lane]]:
        """By the name of the vector that holds their weights."""
        fold, banks, due = self._fold, {}, 0
        for own, sweep, count in (("w", self._rule.sweep, fold.lanes), ("v", self._rule.second, fold.second_lanes)):
            if sweep:
                banks[own] = [Lane(fold.design, fold.fabric, sweep, own, due) for _ in range(count)]
                due = banks[own][0].due
                for number, lane in enumerate(banks[own]):
                    self.m.submodules[f"{'second_' * (own == 'v')}lane_{number}"] = lane
        return banks

    def _spread(self, name: str, select: Tap) -> list[Any]:
        """A row's select for each lane, in cycle zero."""
        early = Tap(self._jobs.held(select, -self._own.fast), 0)
        copies = [self._own.repeat(f"{name}_{n}", early).value for n in range(0, self._fold.lanes, SHARING)]
        return [copies[number // SHARING] for number in range(self._fold.lanes)]

    def _select(self, sources: dict[str, list[Any]]) -> dict[str, list[Tap]]:
        """The first sweep's operands. In the very last row the residual stands in for both that are projected."""
        squaring, vectors = self._spread("squaring", self._squaring), {}
        for name, values in (sources | {own: list(operands) for own, operands in self._operands.items()}).items():
            if name != "r" and name in self._rule.projects:
                values = [Mux(*choice) for choice in zip(squaring, sources["r"], values, strict=True)]
            pipe = self._pipes.second if name in ("v", "outputs") else self._stream
            vectors[name] = [pipe.step(f"{name}_{n}", lambda x: x, Tap(value, 0)) for n, value in enumerate(values)]
        return vectors

    def _emit(self) -> None:
        """Each row's output word."""
        jobs, residual_drop = self._jobs, f.residual_drop(self._fold.design.data_bits)
        word = jobs.step(
            "word",
            lambda value, j: Cat(j.sample.exponent, j.sample.verdict, extend(value, f.VALUE_BITS)),
            self._row.y,
            self._job,
            optional=True,
        )
        if self._squaring is self._last:

            def limit(value: Any) -> Any:
                kept = value[residual_drop:]
                return Mux(kept.shift_right(f.WORD_BITS).any(), (1 << f.WORD_BITS) - 1, kept[: f.WORD_BITS])

            squared = jobs.step("squared", limit, self._row.total)
            word = jobs.step("last_word", Mux, self._last, squared, word, optional=True)
        self.m.d.comb += [
            self.result.eq(word.value),
            self.result_job.eq(jobs.at(self._job, word.time)),
            self.result_valid.eq(jobs.at(self._valid, word.time) & jobs.metronome.strobe(word.time)),
        ]

    def _earliest(self, scalar: str, time: int) -> int:
        """How long after the first sweep's last chunk a sweep may start that reads `scalar` in its cycle `time`."""
        tap = self._row.scalars[scalar]
        return int(tap.time + (tap.span < self._fold.chunks) - time - (self._fold.chunks - 1))

    def _update_latencies(self) -> tuple[int, int]:
        """`Latencies.scalars` and `reuse`, as the lanes need them."""
        lanes = [bank[0] for bank in self._banks.values()]
        scalars = max(self._earliest(name, tap.time) for lane in lanes for name, tap in lane.scalars.items())
        return scalars, max(lane.times["weight"] for lane in lanes) + 1 + self._fold.fabric.ram_latency

    def _wait(self, name: str, taps: Sequence[Tap], until: int, anchor: str, group: str) -> list[Any]:
        """The values of `taps` in the cycle `until`. For the planner, `waits` notes how long that is from `anchor`."""
        cycles = until - taps[0].time
        self.waits.append(Wait(len(taps[0].value), group, anchor, cycles - getattr(self.ring, anchor)))
        return self._waiting.delay(f"{name}_{len(self.waits)}", [tap.value for tap in taps], cycles)

    def _supply(self, name: str, own: str, time: int) -> list[Any]:
        """A vector for the second sweep."""
        return self._wait(name, self._row.vectors[name], time, "start", own)

    def _offer(self, name: str, time: int) -> Any:
        """A scalar for the second sweep."""
        return self._jobs.held(self._row.scalars[name], time)

    def _feed_lanes(self) -> None:
        for own, bank in self._banks.items():
            for name, tap in bank[0].scalars.items():
                value = self._offer(name, self.ring.start + tap.time)
                self.m.d.comb += [lane.scalars[name].value.eq(value) for lane in bank]
            for name, tap in bank[0].vectors.items():
                values = self._supply(name, own, self.ring.start + tap.time)
                self.m.d.comb += [lane.vectors[name].value.eq(x) for lane, x in zip(bank, values, strict=True)]

    def _report(self) -> None:
        """Pulse for each job that saturated or stalled, and for each sample that has left nothing to be done."""
        jobs, row = self._jobs, self._row
        lanes = [lane for bank in self._banks.values() for lane in bank]
        flags = [Tap(lane.saturated, self.ring.start + lane.times["saturated"]) for lane in lanes]
        losses = [jobs.accumulate("lanes_lost", 1, operator.or_, 0, self._own.tree("lost", operator.or_, flags, 4))]
        if row.losses:
            losses.append(jobs.step("rule_lost", lambda on, *any_: on & Cat(any_).any(), self._moving, *row.losses))
        lost = jobs.step(
            "job_lost", lambda valid, *any_: valid & Cat(any_).any(), self._valid, *losses, *self._losses, control=True
        )
        # A sample near the mean has little to teach, whatever the rate.
        telling = jobs.step("telling", lambda on, j: on & ~j.sample.near, self._moving, self._job, control=True)
        stalled = jobs.step("job_stalled", operator.and_, telling, row.rate.stalled, control=True)
        pulses = [jobs.pulse(f"{name}_pulse", tap) for name, tap in zip(ROW_EVENTS, (lost, stalled), strict=True)]
        time = max(*(pulse.time for pulse in pulses), row.rate.new_power.time + 1)
        done = Tap(jobs.at(self._valid, time) & jobs.at(self._last, time), time)
        finished = jobs.pulse("finished_pulse", done)
        self.m.d.comb += [self.events.eq(Cat(pulse.value for pulse in pulses)), self.finished.eq(finished.value)]
        self.finish_time: int = finished.time
