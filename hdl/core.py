"""The learning core: front end, a chain of processing elements, back end and registers."""

import operator
from collections.abc import Mapping
from typing import Any

from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hebbcore.spec.design import Design

from . import layouts
from .collector import OUTPUT, Collector
from .control import Control
from .element import Element
from .entry import Entry
from .fabric import Fabric
from .front import Front
from .pipeline import Block, Pipeline, Tap
from .timing import timing

DEFAULT_LANES = 8


class Core(Block):
    """Learns from the vectors on `i`, and gives each one's projections and squared residual on `o`.

    A vector is `beats` beats of `width` values. Values past the design's inputs are ignored; those past the
    `active_inputs` register, which the port `inputs` shows, must be zero. With both streams keeping up, it takes a
    vector every `period` cycles, and a vector's first output word comes at most `latency` cycles after its last beat.
    `constants` are further read-only registers.
    """

    i: Any
    o: Any
    bus: Any
    inputs: Any

    def __init__(
        self, design: Design, fabric: Fabric | None = None, constants: Mapping[str, int] | None = None
    ) -> None:
        fabric = fabric or Fabric()
        self.design = design
        self.timing = plan = timing(design, fabric, design.pes or 1, design.lanes or min(design.inputs, DEFAULT_LANES))
        fold, self.width, self.period = plan.fold, plan.width, plan.ring.period
        super().__init__(
            {
                "i": In(stream.Signature(layouts.vector(design.input_bits, self.width))),
                "o": Out(stream.Signature(OUTPUT)),
                "bus": In(layouts.BUS),
                "inputs": Out(range(design.inputs + 1)),
            }
        )
        m = self.m
        pipe = Pipeline(m, fabric.fast)
        front = m.submodules.front = Front(design, fabric, self.width, plan.access)
        entry = m.submodules.entry = Entry(fold, self.width, self.period)
        collector = m.submodules.collector = Collector(fold, self.period)
        self.beats = front.beats

        elements: list[Element] = []
        source: Entry | Element = entry
        origin = 0
        for index in range(fold.pes):
            element = m.submodules[f"element_{index}"] = Element(fold, plan.access, index, origin)
            assert element.ring == plan.ring
            m.d.comb += [
                element.i_valid.eq(source.o_valid),
                element.i_job.eq(source.o_job),
                element.i_vector.eq(source.o_vector),
                collector.valid[index].eq(element.result_valid),
                collector.jobs[index].eq(element.result_job),
                collector.words[index].eq(element.result),
            ]
            origin += element.transit
            elements.append(element)
            source = element

        stores: list[Front | Element] = [front, *elements]
        reads = [pipe.repeat(f"read_{n}", Tap(store.r_data, 0)) for n, store in enumerate(stores)]
        read = pipe.tree("read", operator.or_, reads, fan_in=4, optional=True)
        read_latency = fabric.fast + max(store.read_latency for store in stores) + read.time
        control = m.submodules.control = Control(
            fold, plan.ring, self.width, plan.access, read_latency, constants or {}
        )
        access = pipe.repeat("access", Tap(control.access, 0)).value
        pulses = [pipe.repeat(f"saturated_{n}", Tap(e.saturated, 0, control=True)) for n, e in enumerate(elements)]
        saturations = pipe.tree("saturations", operator.add, pulses)
        finished = pipe.at(Tap(elements[-1].finished, 0, control=True), saturations.time)

        wiring.connect(m, wiring.flipped(self.i), front.i)
        wiring.connect(m, wiring.flipped(self.o), collector.o)
        wiring.connect(m, wiring.flipped(self.bus), control.bus)
        m.d.comb += [
            self.inputs.eq(control.inputs),
            front.pause.eq(control.pause),
            front.settings.eq(control.settings),
            front.room.eq(entry.room),
            front.load.eq(control.load),
            front.clear.eq(control.clear),
            entry.started.eq(front.started),
            entry.sample.eq(front.sample),
            entry.narrow_valid.eq(front.narrow_valid),
            entry.narrow.eq(front.narrow),
            entry.ticket_free.eq(collector.ticket_free),
            collector.admitted.eq(entry.admitted),
            collector.components.eq(control.components),
            collector.finished.eq(finished),
            control.progress.eq(front.progress),
            control.r_data.eq(read.value),
            control.events.saturations.eq(saturations.value),
            *(control.events[name].eq(front.events[name]) for name in ("quiet", "outliers", "clipped")),
            *(store.access.eq(access) for store in stores),
            *(element.components.eq(control.components) for element in elements),
            *(element.headroom.eq(control.headroom) for element in elements),
        ]
        m.d.sync += control.idle.eq(control.pause & front.paused & entry.room & collector.drained)
        self.latency = plan.latency
