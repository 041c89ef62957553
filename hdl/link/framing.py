"""Frames on a byte stream: flags between them, escapes within them, and a checksum at the end of each."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hebbcore.spec.protocol import CHECKSUM_BYTES, ESCAPE, ESCAPE_FLIP, FLAG, SEQUENCE_BITS, SLOT_BITS

from .checksum import RESIDUE, Checksum
from .mailbox import SYMBOL


class Deframer(wiring.Component):
    """Puts each frame's bytes, checksum included, into a mailbox that then holds `length` of them.

    At the frame's end `intact` or `broken` pulses, with its first byte in `header`; `i` then rests for three cycles.
    """

    i: Any
    put: Signal
    byte: Signal
    length: Signal
    header: Signal
    intact: Signal
    broken: Signal

    def __init__(self, checksum_bits: int) -> None:
        self._checksum_bits = checksum_bits
        super().__init__(
            {
                "i": In(stream.Signature(8)),
                "put": Out(1),
                "byte": Out(8),
                "length": In(SLOT_BITS),
                "header": Out(8),
                "intact": Out(1),
                "broken": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        checksum = m.submodules.checksum = Checksum(self._checksum_bits)
        escaped, overrun, matches, long_enough, begun = (
            Signal(name=name) for name in ("escaped", "overrun", "matches", "long_enough", "begun")
        )
        ending = Signal(5)
        m.d.comb += [
            self.i.ready.eq(~checksum.i.valid & ~ending.any()),
            checksum.i.payload.eq(self.byte),
            checksum.clear.eq(ending[1]),
            self.put.eq(checksum.i.valid & checksum.i.ready),
        ]
        good = matches & long_enough & ~overrun
        m.d.sync += [
            matches.eq(checksum.state == RESIDUE),
            long_enough.eq(self.length > CHECKSUM_BYTES),
            ending.eq(ending << 1),
            self.intact.eq(ending[0] & good),
            self.broken.eq(ending[0] & ~good),
        ]
        with m.If(self.put):
            m.d.sync += [checksum.i.valid.eq(0), begun.eq(1), overrun.eq(overrun | self.length.all())]
            with m.If(~begun):
                m.d.sync += self.header.eq(self.byte)
        with m.If(ending[1]):
            m.d.sync += [begun.eq(0), overrun.eq(0)]
        with m.If(self.i.valid & self.i.ready):
            flag, escape = self.i.payload == FLAG, self.i.payload == ESCAPE
            m.d.sync += [
                self.byte.eq(self.i.payload ^ Mux(escaped, ESCAPE_FLIP, 0)),
                checksum.i.valid.eq(~flag & ~escape),
                escaped.eq(escape),
                ending[0].eq(flag),
            ]
        return m


class Framer(wiring.Component):
    """Sends each frame of `i` with `sequence` before it and its checksum after."""

    i: Any
    sequence: Signal
    o: Any
    idle: Signal

    def __init__(self, checksum_bits: int) -> None:
        self._checksum_bits = checksum_bits
        super().__init__(
            {
                "i": In(stream.Signature(SYMBOL)),
                "sequence": In(SEQUENCE_BITS),
                "o": Out(stream.Signature(8)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        checksum = m.submodules.checksum = Checksum(self._checksum_bits)
        byte, special, trailing = Signal(8), Signal(), Signal()
        sent = Signal(range(CHECKSUM_BYTES))
        m.d.comb += checksum.i.payload.eq(Mux(trailing, ~byte, byte))
        m.d.sync += special.eq((byte == FLAG) | (byte == ESCAPE))

        def send(value: Any, then: str) -> None:
            m.d.comb += [self.o.payload.eq(value), self.o.valid.eq(1)]
            with m.If(self.o.ready):
                m.next = then

        with m.FSM():
            with m.State("IDLE"):
                m.d.comb += [checksum.clear.eq(1), self.idle.eq(1)]
                m.d.sync += [byte.eq(self.sequence), trailing.eq(0)]
                with m.If(self.i.valid):
                    m.next = "OPEN"
            with m.State("OPEN"):
                send(FLAG, "SUM")
            with m.State("SUM"):
                m.d.comb += checksum.i.valid.eq(1)
                with m.If(checksum.i.ready):
                    m.next = "BYTE"
            with m.State("BYTE"):
                with m.If(special):
                    send(ESCAPE, "ESCAPED")
                with m.Else():
                    send(byte, "NEXT")
            with m.State("ESCAPED"):
                send(byte ^ ESCAPE_FLIP, "NEXT")
            with m.State("NEXT"):
                with m.If(trailing & (sent == 0)):
                    m.next = "CLOSE"
                with m.Elif(trailing | self.i.valid):
                    ends = trailing | self.i.payload.end
                    m.d.comb += self.i.ready.eq(~trailing)
                    m.d.sync += [
                        byte.eq(Mux(ends, ~checksum.state[:8], self.i.payload.byte)),
                        trailing.eq(ends),
                        sent.eq(sent + ends),
                    ]
                    m.next = "SUM"
            with m.State("CLOSE"):
                send(FLAG, "IDLE")
        return m
