"""Sanger's rule: as `gha`, but the sample travels beside the residual, and every row projects it."""

from . import gha
from .base import Rule

RULE = Rule(gha.sweep, projects=("w", "x"), carries=("x",))
