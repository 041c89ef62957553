"""How a state is laid out as the words behind the `window` register."""

import numpy as np
from numpy.typing import NDArray

from .design import Design
from .formats import MEAN_FRACTION
from .state import Ints, State


def state_words(built: Design) -> int:
    return (built.components + 3) * built.inputs + built.components


def to_words(state: State, built: Design) -> NDArray[np.uint32]:
    """Every plane in turn, padded with zeros to the size that the core was built for."""
    rows, columns = built.components - len(state.power), built.inputs - len(state.mean)
    vectors = (state.mean >> MEAN_FRACTION, state.mean & ((1 << MEAN_FRACTION) - 1), state.previous)
    planes = [
        np.pad(state.weights, ((0, rows), (0, columns))).ravel(),
        np.pad(state.power, (0, rows)),
        *(np.pad(vector, (0, columns)) for vector in vectors),
    ]
    return np.concatenate(planes).astype(np.uint32)


def from_words(words: NDArray[np.uint32], built: Design, active: Design, progress: Ints, counts: Ints) -> State:
    def signed(values: Ints, bits: int) -> Ints:
        return (values << (64 - bits)) >> (64 - bits)

    n, k = built.inputs, built.components
    weights, power, vectors = np.split(words.astype(np.int64), [k * n, k * n + k])
    whole, fraction, previous = vectors.reshape(3, n)[:, : active.inputs]
    return State(
        weights=signed(weights.reshape(k, n)[: active.components, : active.inputs], built.weight_bits),
        power=power[: active.components],
        mean=signed(whole, built.input_bits) << MEAN_FRACTION | fraction,
        previous=signed(previous, built.input_bits),
        progress=progress,
        counts=counts,
    )
