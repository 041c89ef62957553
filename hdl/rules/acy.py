"""Amari, Cichocki and Yang's rule: the natural gradient of a cubic."""

from hebbcore.spec.tables import CUBIC, CURVE_FRACTION

from ..pipeline import Tap
from ..scaled_row import ScaledRow
from . import whiten
from .base import StagedRule


def factor(row: ScaledRow) -> tuple[Tap, Tap]:
    return row.curve("f", CUBIC), row.rate(CURVE_FRACTION)


RULE = StagedRule(whiten.sweep, factor)
