"""What a rule tells the kernel."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arithmetic import Widths
from ..rate import Pace
from ..registers import Registers
from ..row import Row

Floats = NDArray[np.float64]


class Rule(NamedTuple):
    """`reference(X, W, V, rate)` is the rule in floating point. It returns the weights `W` and the second matrix `V`
    after one update, summed over the centred samples in the rows of `X`.

    `project` and `update` are bit-exact; between them the kernel subtracts `y * w`. `update` says if it saturated.
    """

    reference: Callable[[Floats, Floats, Floats, float], tuple[Floats, Floats]]
    project: Callable[[Row, Widths], tuple[int, int]]
    update: Callable[[Row, int, Pace, Registers, Widths], bool]
    care: int = 0  # bits by which its guard is tighter
    stiff: bool = False  # it is stable only while the rate times the sample's squared norm is small
    returns: bool = False  # every row's update takes what all rows together leave of the sample
    leaks: bool = False  # it uses `decay`
    turns: bool = False  # it uses `turn`


def unit_rows(W: Floats) -> Floats:
    return W / np.linalg.norm(W, axis=1, keepdims=True)
