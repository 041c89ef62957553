"""How a design's rows and columns are laid on the hardware."""

from dataclasses import dataclass
from typing import Any

from amaranth import Const, Value

from hebbcore.spec.design import Design

from . import layouts
from .fabric import Fabric


@dataclass(frozen=True)
class Fold:
    design: Design
    fabric: Fabric
    pes: int
    lanes: int
    least_period: int = 1
    tickets: int = 2

    @property
    def chunks(self) -> int:
        return -(-self.design.inputs // self.lanes)

    @property
    def rows(self) -> int:
        """Per element. One more row than there are components squares the residual; any others pass it on."""
        return -(-(self.design.components + 1) // self.pes)

    @property
    def row_words(self) -> int:
        """The depth of a memory that an element addresses with a row's low bits."""
        return 1 << (self.rows - 1).bit_length()

    def serves(self, index: int, row: Value) -> Value:
        """Whether `row` belongs to the element at `index`."""
        return (row >= index * self.rows) & (row < (index + 1) * self.rows) if self.pes > 1 else Const(1)

    @property
    def job(self) -> Any:
        return layouts.job(self.pes * self.rows, self.tickets)
