"""Tied backpropagation: w += η y (r + (1 − ‖w‖²) x), with five multiplies per weight."""

from amaranth import Const, signed

from hebbcore.spec.design import Design

from ..arithmetic import add_rounded
from ..pipeline import Pipeline, Tap
from .base import Rule


def shortfall(jobs: Pipeline, design: Design, squares: Tap) -> Tap:
    fraction = design.update_bits - 2
    one = Const(1 << fraction, signed(design.update_bits))
    drop = 2 * (design.data_bits - 2) - fraction
    return jobs.step("shortfall", lambda total: add_rounded(one, total, drop, subtract=True), squares)


RULE = Rule(blend=shortfall)
