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

PLANES = {"w": (Plane.WEIGHTS, Plane.SUMS), "v": (Plane.SECOND, Plane.SECOND_SUMS)}


class Store:
    """Call `matrix` and `powers` to connect the memories, and then `read` for the word that an access asks for."""

    def __init__(self, fold: Fold, index: int, stream: Pipeline, jobs: Pipeline, access: Any) -> None:
        self._fold, self._m, self._jobs, self._latency = fold, stream.m, jobs, fold.fabric.ram_latency
        self._visitor = Visitor(stream, access, fold.plane_lanes, partial(fold.serves, index))
        self._words: dict[Plane, list[Any]] = {}

    def matrix(
        self, own: str, sweep: Metronome, start: int, lanes: list[Lane], moving: Tap, applies: Tap | None
    ) -> Any:
        """Return the top bits, for the first sweep; the rest go straight to the second, `start` cycles later.

        Rows lie in slot order, so that plain counters address them. With batches, weights change only if it `applies`.
        """
        m, design, visitor, times = self._m, self._fold.design, self._visitor, lanes[0].times
        (plane, sums_plane), visit, written = PLANES[own], visitor.access, start + times["weight"]

        def address(name: str, time: int) -> Any:
            return visitor.either(f"{name}_address", visit.address, sweep.count(f"{name}_count", time - 1))

        def enable(plane: Plane, *conditions: Tap) -> Any:
            working = Cat(self._jobs.held(tap, written - 1) for tap in conditions).all()
            return visitor.either(
                f"{plane.name.lower()}_write", visitor.writes_to(plane), working.replicate(len(lanes))
            )

        w_addr, r_en = address(f"{own}_write", written), visitor.either(f"{own}_read", visit.read, 1)

        def memory(name: str, bits: int, read: int, w_en: Any) -> Ram:
            ram = m.submodules[name] = Ram(bits, sweep.period, self._latency, len(lanes))
            r_addr = address(name, read - self._latency)
            m.d.comb += [ram.w_addr.eq(w_addr), ram.w_en.eq(w_en), ram.r_addr.eq(r_addr), ram.r_en.eq(r_en)]
            return ram

        name, w_en = plane.name.lower(), enable(plane, moving, applies) if applies else enable(plane, moving)
        high = memory(f"{name}_high", design.data_bits, 0, w_en)
        low = memory(f"{name}_low", design.weight_bits - design.data_bits, start + times["low"], w_en)
        for n, lane in enumerate(lanes):
            m.d.comb += [
                lane.low.eq(low.r_data[n]),
                lane.load.eq(visit.active),
                lane.data.eq(visit.data),
                Cat(low.w_data[n], high.w_data[n]).eq(lane.weight),
            ]
        self._words[plane] = [Cat(*halves) for halves in zip(low.r_data, high.r_data, strict=True)]
        if applies:
            sums = memory(f"{name}_sums", len(lanes[0].sum), start + times["sum"], enable(sums_plane, moving))
            for n, lane in enumerate(lanes):
                m.d.comb += [lane.sum.eq(sums.r_data[n]), sums.w_data[n].eq(lane.new_sum)]
            self._words[sums_plane] = list(sums.r_data)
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
            ram.w_en.eq(visitor.either("power_write", visitor.writes_to(Plane.POWER), once(new.time))),
        ]
        self._words[Plane.POWER] = [Value.cast(ram.r_data)]
        self.power_cycles: int = new.time - fetch + 1  # from one read of a row's power to the earliest next

    def read(self) -> Tap:
        words = [word for plane in self._fold.plane_lanes for word in self._words[plane]]
        return self._visitor.read(words, 1 + self._latency)
