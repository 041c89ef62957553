"""The alarm: Hotelling's T² and the squared residual of every sample, against their limits."""

from functools import partial
from typing import Any

from amaranth import Cat, Const, Mux, Signal

from hebbcore.spec import formats as f
from hebbcore.spec.registers import Plane

from . import layouts
from .arithmetic import limited, shift_right
from .fold import Fold
from .pipeline import STEADY, Pipeline, Tap
from .ram import look_up
from .scaler import Scaler, floor_under
from .sorter import Sorter
from .store import row_words
from .visitor import Visitor

LESSON_BITS = len(Signal(layouts.RATES)) + 1  # kept with each word: the sample's lag, and whether it is learned
SHIFT_BITS = 5


class Alarm:
    """Reads each sample's words as soon as it has `finished`, a row a cycle, from a copy of its own.

    The `judgement` comes `latency` cycles after the last word. A row may come round again after `cycles`.
    """

    def __init__(
        self, pipe: Pipeline, fold: Fold, valid: Any, jobs: Any, words: Any, finished: Any, settings: Any, access: Any
    ) -> None:
        self._pipe, self._settings, design, latency = pipe, settings, fold.design, fold.fabric.ram_latency
        kept = [Cat(word, job.sample.lag, job.sample.learning) for word, job in zip(words, jobs, strict=True)]
        sorter = Sorter(pipe, "watched", fold, valid, jobs, kept, finished, settings.active_components)
        pipe.m.d.comb += sorter.room.eq(1)

        def field(low: int, bits: int) -> Tap:
            return Tap(sorter.word.value[low : low + bits], sorter.word.time)

        exponent, y = field(0, f.EXPONENT_BITS), field(f.WORD_BITS - f.VALUE_BITS, design.data_bits)
        lag, learning = field(f.WORD_BITS, LESSON_BITS - 1), field(f.WORD_BITS + LESSON_BITS - 1, 1)
        on_row = Tap(sorter.fetched.value & ~sorter.on_sum.value, 0, control=True)
        y = pipe.delay(y, Scaler.LEAD + 1)
        total = Tap(y.value.as_signed().shift_left(design.data_bits), y.time)
        scaler = Scaler(pipe, design, total, exponent, on_row, partial(look_up, pipe, latency), latency)

        top = scaler.top(pipe.step("first_row", lambda row: row == 0, sorter.row))
        floor = pipe.step("floor", lambda p: floor_under(p, design.data_bits)[: len(p)], top)
        followed = scaler.follow(lag, floor)
        follows = pipe.step("follows", lambda a, b: a & b, on_row, learning, control=True)
        visitor = Visitor(pipe, access, {Plane.ALARM_VARIANCES: 1})
        place = (Plane.ALARM_VARIANCES, visitor.access.row, design.components, latency)
        ports = (sorter.row, on_row, follows, followed, scaler.variance, scaler.leading)
        self.cycles = row_words(pipe, visitor, *place, *ports)
        self.read = visitor.read([scaler.variance.value], 1 + latency)

        t2 = self._sum(scaler, on_row, design.components)
        # At the sum of squares, the exponent is that of the word before.
        large = self._exceeds(field(0, f.WORD_BITS), Tap(exponent.value, exponent.time - 1))
        flags = pipe.step("flags", lambda value, error: Cat(value > settings.t2_limit, error), t2, large)
        self.latency = max(flags.time, followed.time + 1)
        self.judgement = Signal(layouts.JUDGEMENT, name="judgement")
        pipe.m.d.comb += [
            self.judgement.valid.eq(pipe.at(Tap(sorter.fetched.value & ~on_row.value, 0, control=True), self.latency)),
            self.judgement.t2.eq(pipe.at(t2, self.latency)),
            self.judgement.alarm.eq(pipe.at(flags, self.latency)),
        ]

    def _sum(self, scaler: Scaler, on_row: Tap, components: int) -> Tap:
        """A sample's words follow each other without a gap, so the sum is complete when the last has come."""
        pipe = self._pipe
        term = pipe.step("t2_term", lambda square, live: Mux(live, square, 0), scaler.square, scaler.live)
        total = Signal(len(term.value) + components.bit_length(), name="t2_sum", reset_less=True)
        pipe.m.d.sync += total.eq(Mux(pipe.at(on_row, term.time), total + term.value, 0))
        return pipe.step("t2", lambda value: limited(value, f.T2_BITS), Tap(total, term.time), optional=True)

    def _exceeds(self, squared: Tap, exponent: Tap) -> Tap:
        """The limit is brought to the sample's scale."""
        pipe, limit = self._pipe, self._settings.error_limit
        bias = pipe.settle("limit_bias", f.LIMIT_BIAS + f.WORD_BITS // 2 - limit[f.LIMIT_MANTISSA :]).value
        wanted = pipe.step("limit_wanted", lambda e: e + bias, exponent)
        shift = pipe.step("limit_shift", lambda n: Mux(n < 0, 0, limited(n, SHIFT_BITS)), wanted)
        lifted = Tap(Cat(Const(0, f.WORD_BITS), limit[: f.LIMIT_MANTISSA]), 0, STEADY)
        bound = shift_right(pipe, "bound", lifted, shift, len(lifted.value), stages=2, unit=2, optional=False)
        return pipe.step("error_exceeds", lambda a, b: (a > b) & ~self._settings.decoding, squared, bound)
