"""A fold's exact timing, found without building the whole core."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from amaranth import Fragment

from hebbcore.spec.design import Design

from . import layouts
from .element import Element, Fold
from .entry import entry_cycles
from .fabric import Fabric
from .front import Front
from .ring import Latencies, Ring


@dataclass(frozen=True)
class Timing:
    fold: Fold
    ring: Ring
    width: int  # values per beat of the input; it divides the lanes

    @property
    def access(self) -> Any:
        beats = -(-self.fold.design.inputs // self.width)
        return layouts.access(self.fold.pes * self.fold.rows, self.fold.lanes, max(self.ring.period, beats))


def source_latency(fabric: Fabric) -> int:
    """The cycles that the period allows a source between `i.ready` and its first beat: enough to read a RAM."""
    return 1 + fabric.ram_latency + fabric.fast


def timing(design: Design, fabric: Fabric, pes: int, lanes: int) -> Timing:
    """The shortest period for this fold, and the narrowest front end that keeps up with it."""
    fold = Fold(design, fabric, pes, lanes)
    latencies = _element_latencies(_formats(design), fabric, (lanes - 1).bit_length())

    def ring(width: int) -> Ring:
        beats = -(-design.inputs // width)
        front, narrow_time = _front_latencies(_formats(design), fabric, 4 ** ((width - 1).bit_length() + 1 >> 1) // 4 + 1)
        words = design.components + 1  # the output gives one a cycle
        least = max(words, front(beats) + source_latency(fabric), entry_cycles(fold, beats, narrow_time))
        return Ring.fit(fold.chunks, fold.rows, latencies, least)

    widths = [width for width in range(1, min(lanes, fabric.widest_front or lanes) + 1) if lanes % width == 0]
    best = ring(widths[-1])
    width = next(width for width in widths if ring(width) == best)
    # A sample keeps its ticket through every row, and while its outputs are read.
    transit = pes * (fold.rows * best.lap_cycles + 1)
    tickets = 1 << (transit // best.period + 3).bit_length()
    return Timing(replace(fold, least_period=best.period, tickets=tickets), best, width)


def _formats(design: Design) -> Design:
    return replace(design.unfolded(), inputs=1, components=1)


@cache
def _element_latencies(formats: Design, fabric: Fabric, tree_levels: int) -> Latencies:
    lanes = (1 << tree_levels) // 2 + 1
    probe = Element(Fold(formats, fabric, 1, lanes), layouts.access(1, 1, 1))
    Fragment.get(probe, None)
    return probe.latencies


@cache
def _front_latencies(formats: Design, fabric: Fabric, width: int) -> Any:
    probe = Front(formats, fabric, width, layouts.access(1, 1, 1))
    Fragment.get(probe, None)
    return probe.cycles, probe.narrow_time
