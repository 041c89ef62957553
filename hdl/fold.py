"""How a design's rows and columns are laid on the hardware."""

from dataclasses import dataclass
from typing import Any

from amaranth import Const, Value

from hebbcore.spec.design import Design
from hebbcore.spec.planes import shapes
from hebbcore.spec.registers import Plane
from hebbcore.spec.rules import RULES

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
    def second_lanes(self) -> int:
        """For the rule's second matrix, whose rows take no more chunks than the weights' do."""
        columns = self.design.second_columns
        return self.lanes if RULES[self.design.rule].second == "encoder" else -(-columns // self.chunks)

    @property
    def plane_lanes(self) -> dict[Plane, int]:
        """Each plane that the elements hold, and its words in one chunk."""
        lanes = dict.fromkeys((Plane.WEIGHTS, Plane.SUMS), self.lanes) | {Plane.POWER: 1}
        lanes |= dict.fromkeys((Plane.SECOND, Plane.SECOND_SUMS), self.second_lanes)
        return {plane: lanes[plane] for plane, shape in shapes(self.design).items() if plane in lanes and shape[1]}

    @property
    def rows(self) -> int:
        """Per element. One more row than there are components squares the residual; any others pass it on."""
        return -(-(self.design.components + 1) // self.pes)

    @property
    def working_rows(self) -> int:
        """The most components that an element has."""
        return min(self.rows, self.design.components)

    @property
    def row_words(self) -> int:
        """The depth of a memory that an element addresses with a row's low bits."""
        return 1 << (self.rows - 1).bit_length()

    def serves(self, index: int, row: Value) -> Value:
        """Whether `row` belongs to the element at `index`."""
        return (row >= index * self.rows) & (row < (index + 1) * self.rows) if self.pes > 1 else Const(1)

    @property
    def job(self) -> Any:
        return layouts.job(self.design, self.pes * self.rows, self.tickets)
