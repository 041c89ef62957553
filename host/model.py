"""A model: a core's whole state, and the quantiser that gives it a meaning in the user's units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hebbcore.spec import formats as f
from hebbcore.spec.design import Design
from hebbcore.spec.state import Settings, State

from .quantiser import Floats, Quantiser


@dataclass
class Model:
    design: Design
    seed: int
    settings: Settings
    state: State
    quantiser: Quantiser
    rows: int  # shown to it so far, epochs not counted
    variances: Floats  # along each component, in squared steps of the integers
    resolved: NDArray[np.bool_]
    total_variance: float | None = None  # known only for a table
    # While a stream sets its own range: the rows of the unfinished window, and how many finished windows in a row have
    # outgrown the range, or None before the first.
    window: Floats | None = None
    loud_windows: int | None = None

    @property
    def mean(self) -> Floats:
        quantiser = self.quantiser
        return quantiser.offset + np.ldexp(self.state.mean, -f.MEAN_FRACTION) / quantiser.gain * quantiser.scale


def components(state: State) -> Floats:
    """The weights' rows, made orthonormal in order. Rows with nothing to learn would otherwise copy earlier ones."""
    basis, triangle = np.linalg.qr(state.weights.T.astype(np.float64))
    return np.ascontiguousarray(basis.T * np.where(np.diag(triangle) < 0, -1, 1)[:, None])


def running_variances(design: Design, state: State, block: int) -> Floats:
    """The core's own estimate of each row's variance: its power, over the samples that the power stands for."""
    weight = 0.0
    for done in range(state["blocks"]):
        weight = (weight + (1 << min(done >> f.OCTAVE_BITS, block))) / 2
    weight += state["position"]
    exponent, fraction = np.divmod(state.power, 1 << f.POWER_FRACTION)
    scale = 2 * (f.COARSE - (design.data_bits - 1) - f.CENTRED_FRACTION)
    power = np.ldexp(1 + np.ldexp(fraction, -f.POWER_FRACTION), exponent + scale)
    return np.where(state.power > 0, power / max(weight, 1), 0)
