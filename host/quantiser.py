"""From the user's numbers to a core's integers. The quantiser is part of the model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hebbcore.spec.errors import DataError
from hebbcore.spec.formats import rail

from .paging import chunks

Floats = NDArray[np.float64]

BULK = 0.99  # the scale comes from this share of the rows, so that a few wild ones cannot set it
MEDIAN_ROWS = 1 << 14
LARGEST_EXPONENT = 1000  # of the gain, which must stay finite


def table_room(bits: int) -> float:
    """The range over the bulk of a table: room for faults of many σ, but not for a sample 1,000 times the rest."""
    return float(2 ** (bits / 4))


def stream_room(bits: int) -> float:
    """The range over the bulk of a stream's first rows, which may be 100 times quieter than the rest."""
    return float(2 ** (bits * 5 / 12))


@dataclass(frozen=True)
class Quantiser:
    """`integer = round((x - offset) / scale * gain)`, limited to `bits` signed bits.

    `scale` is each column's standard deviation if standardising, else one. `gain` is a power of two.
    """

    offset: Floats
    scale: Floats
    gain: float
    bits: int

    @classmethod
    def from_rows(cls, X: NDArray[Any], bits: int, room: float, standardize: bool) -> Self:
        """A range of `room` to `2 * room` times the bulk of `X`, around its median."""
        spread = np.asarray(X[:: -(-len(X) // MEDIAN_ROWS)], np.float64)
        offset, scale = np.quantile(spread, 0.5, axis=0, method="lower"), np.ones(X.shape[1])
        distances = _distances(X, offset, scale)
        if standardize:
            scale = _deviations(X, offset, distances <= table_room(24) * _bulk(distances))
            distances = _distances(X, offset, scale)
        gain = _gain(room * _bulk(distances), bits)
        whole = not standardize and np.array_equal(spread, np.rint(spread))
        if whole and distances.max() < rail(bits) and room <= table_room(bits):
            gain = max(gain, 1.0)  # whole numbers that fit keep every bit
        return cls(offset, scale, gain, bits)

    @classmethod
    def from_range(cls, input_range: tuple[ArrayLike, ArrayLike], columns: int, bits: int) -> Self:
        try:
            low, high = (np.broadcast_to(np.asarray(end, np.float64), columns) for end in input_range)
        except (TypeError, ValueError):
            raise DataError(
                f"input_range must be (low, high), each one number or {columns}; not {input_range!r}"
            ) from None
        if not np.all(np.isfinite(high - low) & (low < high)):
            raise DataError(f"input_range must be finite, with low below high; not {input_range!r}")
        # The ends of the core's range mean "clipped", so the user's ends must fall just inside them.
        half = float(np.max(high - low)) / 2 * rail(bits) / (rail(bits) - 1)
        return cls((low + high) / 2, np.ones(columns), _gain(half, bits), bits)

    def __call__(self, X: NDArray[Any]) -> NDArray[np.int32]:
        integers = np.empty(X.shape, np.int32)
        with np.errstate(over="ignore"):
            for rows in chunks(X):
                exact = X[rows] - self.offset
                if (self.scale != 1).any():
                    exact /= self.scale
                exact *= self.gain
                integers[rows] = np.clip(np.rint(exact, out=exact), -rail(self.bits) - 1, rail(self.bits), out=exact)
        return integers

    def reach(self, integers: NDArray[np.int32]) -> Floats:
        """How far each row goes toward the ends of the range; one or more means that it is clipped."""
        return np.maximum(integers.max(axis=1), ~integers.min(axis=1)) / rail(self.bits)

    def inside(self, integers: NDArray[np.int32]) -> NDArray[np.bool_]:
        """The rows that are not clipped. Mostly all are, and that is far quicker to see."""
        if max(integers.max(), ~integers.min()) < rail(self.bits):
            return np.ones(len(integers), bool)
        return self.reach(integers) < 1


def _gain(half_range: float, bits: int) -> float:
    """The largest power of two that keeps `half_range` within the rails."""
    if not np.isfinite(half_range):
        raise DataError("the values are too large to be subtracted from each other in floating point")
    exponent = np.floor(np.log2(rail(bits)) - np.log2(half_range)) if half_range else LARGEST_EXPONENT
    return float(2.0 ** min(exponent, LARGEST_EXPONENT))


def _distances(X: NDArray[Any], offset: Floats, scale: Floats) -> Floats:
    return np.concatenate([np.max(np.abs(X[rows] - offset) / scale, axis=1) for rows in chunks(X)])


def _bulk(distances: Floats) -> float:
    """Among the rows that differ from the median at all, so that sparse data has a bulk too."""
    moving = distances[distances > 0]
    return float(np.quantile(moving, BULK, method="lower")) if len(moving) else 0.0


def _deviations(X: NDArray[Any], offset: Floats, kept: NDArray[np.bool_]) -> Floats:
    total, squares = np.zeros((2, X.shape[1]))
    for rows in chunks(X):
        centred = X[rows][kept[rows]] - offset
        total += centred.sum(axis=0)
        squares += np.square(centred).sum(axis=0)
    deviations = np.sqrt(np.maximum(squares / kept.sum() - np.square(total / kept.sum()), 0))
    return np.where(deviations > 0, deviations, 1.0)
