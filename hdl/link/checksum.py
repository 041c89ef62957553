"""CRC-32, as zlib computes it."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

POLYNOMIAL = 0xEDB88320
RESIDUE = 0xDEBB20E3  # the state after any message and its own checksum


class Checksum(wiring.Component):
    """Takes `bits` of a byte per cycle: a UART is slow enough for one, at a third of the LUTs that eight take.

    The checksum's next byte is `~state[:8]`; taking in `state[:8]` moves on to the one after.
    The source must hold the byte until it is taken.
    """

    i: Any
    clear: Signal
    state: Signal

    def __init__(self, bits: int) -> None:
        self._bits = bits
        super().__init__({"i": In(stream.Signature(8)), "clear": In(1), "state": Out(32, init=-1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        part = Signal(range(8 // self._bits))
        state = self.state
        for bit in self.i.payload.word_select(part, self._bits):
            following = Signal(32, name="following")
            m.d.comb += following.eq(Cat(state[1:], 0) ^ Mux(state[0] ^ bit, Const(POLYNOMIAL, 32), 0))
            state = following
        m.d.comb += self.i.ready.eq(part.all())
        with m.If(self.clear):
            m.d.sync += self.state.eq(-1)
        with m.Elif(self.i.valid):
            m.d.sync += [self.state.eq(state), part.eq(part + 1)]
        return m
