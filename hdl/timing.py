"""A fold's exact timing, found without building the whole core."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from amaranth import Fragment

from hebbcore.spec.design import Design

from . import layouts
from .element import Element
from .entry import entry_cycles
from .fabric import Fabric
from .fold import Fold
from .front import Front
from .pipeline import tree_levels
from .ring import Latencies, Ring


@dataclass(frozen=True)
class Timing:
    fold: Fold
    ring: Ring
    latencies: Latencies
    width: int  # values per beat of the input; it divides the lanes
    latency: int  # a bound on the cycles from a vector's last beat to its first output word

    @property
    def beats(self) -> int:
        return -(-self.fold.design.inputs // self.width)

    @property
    def access(self) -> Any:
        return layouts.access(self.fold.pes * self.fold.rows, self.fold.lanes, max(self.ring.period, self.beats))


def source_latency(fabric: Fabric) -> int:
    """The cycles that the period allows a source between `i.ready` and its first beat: enough to read a RAM."""
    return 1 + fabric.ram_latency + fabric.fast


def timing(design: Design, fabric: Fabric, pes: int, lanes: int) -> Timing:
    """The shortest period for this fold, and the narrowest front end that keeps up with it."""
    fold = Fold(design, fabric, pes, lanes)
    element, front = _probes(replace(design.unfolded(), inputs=1, components=1), fabric)
    latencies = replace(element.latencies, scalars=element.latencies.scalars + tree_levels(lanes, 2))

    def ring(width: int) -> Ring:
        beats = -(-design.inputs // width)
        words = design.components + 1  # the output gives one a cycle
        least = max(
            words, front.cycles(beats, width) + source_latency(fabric), entry_cycles(fold, beats, front.narrow_time)
        )
        return Ring.fit(fold.chunks, fold.rows, latencies, least)

    widths = [width for width in range(1, min(lanes, fabric.widest_front or lanes) + 1) if lanes % width == 0]
    best = ring(widths[-1])
    width = next(width for width in widths if ring(width) == best)
    # A sample keeps its ticket through every row, and while its outputs are read.
    transit = pes * (fold.rows * best.lap_cycles + 1)
    # A vector may wait for the one before it and then for its slot; after its last lap come the trees and the queue.
    last_sweep = element.finish_time - element.ring.start + tree_levels(lanes, 4)
    latency = 2 * best.period + front.narrow_time + transit + fold.chunks + last_sweep + 2 * tree_levels(pes, 2) + 8
    tickets = 1 << (transit // best.period + 3).bit_length()
    return Timing(replace(fold, least_period=best.period, tickets=tickets), best, latencies, width, latency)


@cache
def _probes(formats: Design, fabric: Fabric) -> tuple[Element, Front]:
    """The smallest blocks of their kind. Larger ones differ in timing only by their trees."""
    access = layouts.access(1, 1, 1)
    probes = Element(Fold(formats, fabric, 1, 1), access), Front(formats, fabric, 1, access)
    for probe in probes:
        Fragment.get(probe, None)  # or Amaranth warns that it was never used
    return probes
