"""Hebb's rule: w += η y x. Nothing holds the weights back, so they grow until they saturate."""

from ..arithmetic import Widths
from ..jit import inlined
from ..rate import Pace
from ..registers import Registers
from ..row import Row, learn, on_sample
from .base import Floats, Rule


def reference(X: Floats, W: Floats, V: Floats, rate: float) -> tuple[Floats, Floats]:
    Y = X @ W.T
    return W + rate * Y.T @ X, V


@inlined
def update(row: Row, y: int, pace: Pace, registers: Registers, widths: Widths) -> bool:
    return learn(row.target, y, row.x, pace, widths)


RULE = Rule(reference, on_sample, update)
