"""A UART: eight data bits, no parity, one stop bit."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out


class Receiver(wiring.Component):
    """Samples each bit in its middle. A byte must be taken within one and a half bit times."""

    line: Signal
    o: Any

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"line": In(1, init=1), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        level, timer, bits = Signal(init=1), Signal(range(self._divisor)), Signal(range(11))
        m.submodules.synchroniser = FFSynchronizer(self.line, level, init=1)
        m.d.sync += timer.eq(timer - 1)
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(bits == 0):
            m.d.sync += timer.eq(self._divisor // 2 - 1)
            with m.If(~level):
                m.d.sync += bits.eq(10)
        with m.Elif(timer == 0):
            m.d.sync += [timer.eq(self._divisor - 1), bits.eq(bits - 1)]
            with m.If(bits == 1):
                m.d.sync += self.o.valid.eq(level)
            with m.Elif(bits != 10):
                m.d.sync += self.o.payload.eq(Cat(self.o.payload[1:], level))
            with m.Elif(level):  # a glitch, not a start bit
                m.d.sync += bits.eq(0)
        return m


class Transmitter(wiring.Component):
    i: Any
    line: Signal

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"i": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer, tick = Signal(range(self._divisor)), Signal()
        waiting, full = Signal(9), Signal()  # data bits and the stop bit; zeros follow them in
        m.d.sync += [timer.eq(timer + 1), tick.eq(timer == self._divisor - 2)]
        m.d.comb += self.i.ready.eq(tick & ~full)
        with m.If(tick):
            m.d.sync += timer.eq(0)
            with m.If(full):
                m.d.sync += [Cat(self.line, waiting).eq(waiting), full.eq(waiting[1:].any())]
            with m.Elif(self.i.valid):
                m.d.sync += [Cat(self.line, waiting).eq(Cat(0, self.i.payload, 1)), full.eq(1)]
        return m
