"""The generalised Hebbian algorithm: w += η y r, where r is what the row leaves of its input."""

import numpy as np
from numpy.typing import NDArray

from ..arithmetic import Narrow, Widths
from ..jit import inlined


def reference(weights: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.float64]:
    """The change of every weight for the centred sample `x`, at unit rate."""
    change = np.empty_like(weights)
    r = x
    for j, w in enumerate(weights):
        y = w @ r
        r = r - y * w
        change[j] = y * r
    return change


@inlined
def direction(w: Narrow, before: Narrow, after: Narrow, scratch: Narrow, widths: Widths) -> tuple[Narrow, bool]:
    return after, False
