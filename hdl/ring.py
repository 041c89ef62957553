"""The timetable of a processing element: when each row's two sweeps happen. Plain arithmetic, no gateware."""

from dataclasses import dataclass
from math import gcd
from typing import Self

MOST_RETIMING = 4  # spare cycles that a fast element puts after the subtraction, where they cost registers


@dataclass(frozen=True)
class Latencies:
    """Measured from the gateware as it is built; none depends on the number of chunks."""

    scalars: int  # from the first sweep's last chunk until the second sweep may start
    residual: int  # from a chunk's start in the second sweep to its residual
    reuse: int  # from there until the first sweep may use its new weights
    retiming: int
    waits: tuple[int, ...]  # how much longer than `Ring.start` each vector is held in RAM


@dataclass(frozen=True)
class Ring:
    """An element serves `rows` rows of `chunks` cycles each, in a period of `slots` slots.

    A sample enters in slot zero. Its residual comes round `lap` slots later for the next row, so row j has slot
    `j * lap % slots`; as the two are coprime, no rows meet. The slots in between serve other samples.
    """

    chunks: int
    rows: int
    slots: int
    lap: int
    start: int  # of the second sweep, in cycles after the first

    @classmethod
    def fit(cls, chunks: int, rows: int, latencies: Latencies, least_period: int) -> Self:
        """The shortest period, of at least `least_period` cycles, in which every weight is ready when it is needed."""
        earliest = chunks - 1 + latencies.scalars
        slots = max(rows, -(-least_period // chunks))
        while True:
            lap = -(-(earliest + latencies.residual) // chunks)
            while gcd(lap, slots) != 1:
                lap += 1
            start = max(earliest, lap * chunks - latencies.residual - latencies.retiming)
            if start + latencies.reuse <= slots * chunks:
                return cls(chunks, rows, slots, lap, start)
            slots += 1

    @property
    def period(self) -> int:
        """Cycles per sample."""
        return self.slots * self.chunks

    def waiting_depth(self, latencies: Latencies) -> int:
        return 1 << (self.start + max(latencies.waits)).bit_length()

    @property
    def lap_cycles(self) -> int:
        return self.lap * self.chunks
