"""The cursor that walks the core's state in its logical order, whatever the fold, and the initial weights."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal

from hebbcore.spec import sequences as s
from hebbcore.spec.registers import Plane

from .arithmetic import extend
from .fold import Fold
from .ring import Ring


class Cursor:
    """Drives `access`'s position. After a pulse on `advance` or `rewind`, wait `LATENCY` cycles before the next.

    `initial` is the word that belongs at that position in a new state.
    """

    LATENCY = 2

    def __init__(self, m: Module, fold: Fold, ring: Ring, width: int, access: Any, inputs: Any) -> None:
        design = fold.design
        self.advance, self.rewind, self.reseed = Signal(name="advance"), Signal(name="rewind"), Signal(name="reseed")
        self.value = Signal(s.SEED_BITS, name="cursor_value")  # the plane to rewind to, or the seed
        self.at_end = Signal(name="at_end")
        plane, row, lane, address = access.plane, access.row, access.lane, access.address
        column = Signal(range(design.inputs))

        row_ends, plane_ends, chunk_ends, element_ends, wraps, unused = (
            Signal(name=name, reset_less=True)
            for name in ("row_ends", "plane_ends", "chunk_ends", "element_ends", "wraps", "unused")
        )
        # From a row's last chunk to the first of the row a lap later
        jump = (ring.lap_cycles - (fold.chunks - 1)) % ring.period
        m.d.sync += [
            row_ends.eq((plane == Plane.POWER) | (column == design.inputs - 1)),
            plane_ends.eq((plane > Plane.POWER) | (row == design.components - 1)),
            chunk_ends.eq(lane == Mux(plane == Plane.WEIGHTS, fold.lanes - 1, width - 1)),
            element_ends.eq(row.matches(*range(fold.rows - 1, design.components, fold.rows))),
            wraps.eq(address >= ring.period - jump),
            unused.eq((plane != Plane.WEIGHTS) | (column >= inputs)),
        ]
        m.d.comb += self.at_end.eq(row_ends & (plane == max(Plane)))

        row_seed, noise = Signal(s.SEED_BITS), Signal(s.SEED_BITS)
        with m.If(self.advance):
            stride = Mux(row_ends, Mux(wraps, jump - ring.period, jump), chunk_ends)
            m.d.sync += [column.eq(column + 1), lane.eq(Mux(chunk_ends, 0, lane + 1)), address.eq(address + stride)]
            with m.If(row_ends):
                m.d.sync += [column.eq(0), lane.eq(0), row.eq(row + 1)]
                with m.If(element_ends | plane_ends):
                    m.d.sync += address.eq(0)
                with m.If(plane_ends):
                    m.d.sync += [row.eq(0), plane.eq(Mux(self.at_end, 0, plane + 1))]
        with m.If(self.rewind | self.reseed):
            m.d.sync += [signal.eq(0) for signal in (column, lane, row, address)]
            m.d.sync += plane.eq(Mux(self.rewind, self.value, 0))

        # `row_seed` is always that of the next row to begin.
        begins, drawn = Signal(init=1), Signal(s.SEED_BITS, reset_less=True)
        left, right, left_again = s.XORSHIFT
        once, twice, mixed = (Signal(s.SEED_BITS, name=name) for name in ("once", "twice", "mixed"))
        m.d.comb += [
            once.eq(noise ^ noise.shift_left(left)),
            twice.eq(once ^ once.shift_right(right)),
            mixed.eq(twice ^ twice.shift_left(left_again)),
        ]
        m.d.sync += [drawn.eq(mixed + s.STRIDE), begins.eq(self.reseed)]
        with m.If(begins | (self.advance & row_ends)):
            m.d.sync += [noise.eq(row_seed), row_seed.eq(row_seed + s.STRIDE)]
        with m.Elif(self.advance):
            m.d.sync += noise.eq(drawn)
        with m.If(self.reseed):
            m.d.sync += row_seed.eq(self.value)
        mantissa = Cat(drawn[: s.INITIAL_BITS], ~drawn[-1], drawn[-1]).as_signed()
        weight = Cat(Const(0, s.initial_shift(design.weight_bits)), mantissa).as_signed()
        self.initial = Mux(unused, 0, extend(weight, design.weight_bits))
