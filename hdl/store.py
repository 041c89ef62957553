"""A processing element's weights and powers."""

from functools import partial
from typing import Any

from amaranth import Cat, Value

from hebbcore.spec import formats as f
from hebbcore.spec.registers import Plane

from .fold import Fold
from .lane import Lane
from .pipeline import Metronome, Pipeline, Tap
from .ram import Ram
from .visitor import Visitor


class Store:
    """Call `weights` and `powers` to connect the memories, and then `read` for the word that an access asks for."""

    def __init__(self, fold: Fold, index: int, stream: Pipeline, jobs: Pipeline, access: Any) -> None:
        self._fold, self._m, self._jobs, self._latency = fold, stream.m, jobs, fold.fabric.ram_latency
        self._visitor = Visitor(
            stream, access, {Plane.WEIGHTS: fold.lanes, Plane.POWER: 1}, partial(fold.serves, index)
        )
        self._words: list[Any] = []

    def weights(self, sweep: Metronome, start: int, lanes: list[Lane], learning: Tap) -> Any:
        """Return the top bits, for the first sweep; the rest go straight to the second, `start` cycles later.

        Rows lie in slot order, so that plain counters address them.
        """
        m, design, visitor, times = self._m, self._fold.design, self._visitor, lanes[0].times
        visit, written = visitor.access, start + times["weight"]

        def address(name: str, time: int) -> Any:
            return visitor.either(name, visit.address, sweep.count(f"{name}_count", time - 1))

        w_addr, r_en = address("write_address", written), visitor.either("read_enable", visit.read, 1)
        w_en = visitor.either(
            "write_enable", visitor.writes[:-1], self._jobs.held(learning, written - 1).replicate(len(lanes))
        )
        high = m.submodules.weights_high = Ram(design.data_bits, sweep.period, self._latency, len(lanes))
        low = m.submodules.weights_low = Ram(
            design.weight_bits - design.data_bits, sweep.period, self._latency, len(lanes)
        )
        for ram, name, time in ((high, "high", 0), (low, "low", start + times["low"])):
            r_addr = address(f"{name}_address", time - self._latency)
            m.d.comb += [ram.w_addr.eq(w_addr), ram.w_en.eq(w_en), ram.r_addr.eq(r_addr), ram.r_en.eq(r_en)]
        for n, lane in enumerate(lanes):
            m.d.comb += [
                lane.low.eq(low.r_data[n]),
                lane.load.eq(visit.active),
                lane.data.eq(visit.data),
                Cat(low.w_data[n], high.w_data[n]).eq(lane.weight),
            ]
            self._words.append(Cat(low.r_data[n], high.r_data[n]))
        return high.r_data

    def powers(self, job: Tap, learning: Tap, old: Tap, new: Tap) -> None:
        """Read each learning row's power into `old`, and write `new` back."""
        jobs, visitor, visit = self._jobs, self._visitor, self._visitor.access
        ram = self._m.submodules.powers = Ram(f.WORD_BITS, self._fold.row_words, self._latency)

        def once(time: int) -> Value:
            return jobs.at(learning, time) & jobs.metronome.strobe(time)

        fetch = old.time - self._latency - 1
        self._m.d.comb += [
            ram.r_addr.eq(visitor.either("power_read_row", visit.row, jobs.at(job, fetch).row)),
            ram.r_en.eq(visitor.either("power_read", visit.read, once(fetch))),
            old.value.eq(ram.r_data),
            ram.w_addr.eq(visitor.either("power_write_row", visit.row, jobs.at(job, new.time).row)),
            ram.w_data.eq(visitor.either("power_written", visit.data, new.value)),
            ram.w_en.eq(visitor.either("power_write", visitor.writes[-1], once(new.time))),
        ]
        self._words.append(Value.cast(ram.r_data))
        self.power_cycles: int = new.time - fetch + 1  # from one read of a row's power to the earliest next

    def read(self) -> Tap:
        return self._visitor.read(self._words, 1 + self._latency)
