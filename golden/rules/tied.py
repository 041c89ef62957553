"""Backpropagation through a linear autoencoder whose two layers share one row.

The update is minus the gradient of ½‖r‖², with r = x − (w·x) w:  y r + (w·r) x.  As w·r = y (1 − ‖w‖²), that is
y (r + (1 − ‖w‖²) x), which needs no third sweep.
"""

import numpy as np
from numpy.typing import NDArray

from ..arithmetic import Narrow, Widths, round_shift, saturate
from ..jit import inlined
from ..sweeps import add_scaled, copy, dot


def reference(weights: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.float64]:
    """The change of every weight for the centred sample `x`, at unit rate."""
    change = np.empty_like(weights)
    for j, w in enumerate(weights):
        y = w @ x
        r = x - y * w
        change[j] = y * r + (w @ r) * x
        x = r
    return change


def undeflated_reference(weights: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Method B as Souza Filho et al. state it: every row sees the whole sample."""
    change = np.empty_like(weights)
    e = x
    for j, w in enumerate(weights):
        y = w @ x
        e = e - y * w
        change[j] = y * e + (w @ e) * x
    return change


@inlined
def direction(w: Narrow, before: Narrow, after: Narrow, scratch: Narrow, widths: Widths) -> tuple[Narrow, bool]:
    fraction = widths.update - 2
    exact = (1 << fraction) - round_shift(dot(w, w), 2 * (widths.data - 2) - fraction)
    shortfall = saturate(exact, widths.update)
    copy(after, scratch)
    return scratch, add_scaled(scratch, +1, shortfall, before, fraction, widths.data) or shortfall != exact
