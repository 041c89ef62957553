"""The one kind of memory that the gateware uses."""

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from .pipeline import Pipeline, Tap


class Ram(wiring.Component):
    """Words of `fields` values, each with its own write enable. One write port, one read port.

    `r_data` follows an enabled read by `latency` cycles, and holds until the next. No address may be read and written
    in one cycle: the chips leave the result undefined. A `single_port` memory also ignores a read while it is written,
    and need not hold `r_data`. A platform's `get_ram` may supply the body.
    """

    w_addr: Signal
    w_data: Any
    w_en: Signal
    r_addr: Signal
    r_en: Signal
    r_data: Any

    def __init__(self, shape: Any, depth: int, latency: int, fields: int = 1, single_port: bool = False) -> None:
        self.depth, self.latency, self.fields, self.single_port = max(depth, 2), latency, fields, single_port
        word = data.ArrayLayout(shape, fields)
        self.width = word.size // fields
        address = range(self.depth)
        super().__init__(
            {
                "w_addr": In(address),
                "w_data": In(word),
                "w_en": In(fields),
                "r_addr": In(address),
                "r_en": In(1),
                "r_data": Out(word),
            }
        )

    @property
    def reading(self) -> Value:
        return self.r_en & ~self.w_en.any() if self.single_port else self.r_en

    def elaborate(self, platform: Any) -> Any:
        return platform.get_ram(self) if hasattr(platform, "get_ram") else self.portable()

    def portable(self, depth: int = 0, **attrs: str) -> Module:
        """The body for any tool; `depth` pads it."""
        m = Module()
        pipe = Pipeline(m, fast=False)
        for field in range(self.fields):
            memory = Memory(shape=self.width, depth=max(depth, self.depth), init=[], attrs=attrs)
            m.submodules[f"field_{field}"] = memory
            write, read = memory.write_port(), memory.read_port()
            m.d.comb += [
                write.addr.eq(self.w_addr),
                write.data.eq(self.w_data[field]),
                write.en.eq(self.w_en[field]),
                read.addr.eq(self.r_addr),
                read.en.eq(self.reading),
                self.r_data[field].eq(pipe.at(Tap(read.data, 1), self.latency)),
            ]
        return m
