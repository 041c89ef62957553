"""What a rule tells the shared lanes."""

from collections.abc import Callable
from dataclasses import dataclass

from hebbcore.spec.design import Design

from ..pipeline import Pipeline, Tap


@dataclass(frozen=True)
class Rule:
    """Every rule projects, subtracts, and then moves its row by `rate * y * u`.

    `u` is the residual. With a `blend` it is `residual + g * input`, where `blend(jobs, design, squares)` makes `g`
    from the row's squared norm. It returns `g` exactly, with `update_bits - 2` fraction bits.
    """

    blend: Callable[[Pipeline, Design, Tap], Tap] | None = None
