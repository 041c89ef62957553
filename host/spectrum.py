"""Holds learned components against exact linear algebra on the rows that they were learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .quantiser import Floats, chunks

TIE = 0.05  # eigenvalues this close, relatively, count as one: only their subspace means anything
WEAKEST = 1e-4  # of the largest eigenvalue: a run is not held back for components below it
RESOLVED_DEGREES = 2.0
CONVERGED_DEGREES = (0.3, 1.0)  # mean and worst


@dataclass(frozen=True)
class Spectrum:
    values: Floats  # falling
    axes: Floats  # one per row; directions that are missing have no variance

    @classmethod
    def of(cls, samples: NDArray[np.int32]) -> Self:
        rows, mean = max(len(samples) - 1, 1), samples.mean(axis=0)
        if len(samples) < samples.shape[1]:
            _, singular, axes = np.linalg.svd(samples - mean, full_matrices=False)
            return cls(singular**2 / rows, axes)
        scatter = np.zeros((len(mean), len(mean)))
        for part in chunks(samples):
            centred = samples[part] - mean
            scatter += centred.T @ centred
        values, axes = np.linalg.eigh(scatter / rows)
        return cls(np.maximum(values[::-1], 0), axes.T[::-1])

    def variances(self, components: Floats) -> Floats:
        return np.square(components @ self.axes.T) @ self.values

    def angles(self, components: Floats) -> Floats:
        """Degrees between each unit row and the eigenvector of its rank, or the space of those that tie with it."""
        own = self._own(len(components))[:, None]
        inside = np.sum(np.square(components @ self.axes.T) * (np.abs(self.values - own) <= TIE * own), axis=1)
        return np.degrees(np.arccos(np.sqrt(np.minimum(inside, 1))))

    def resolved(self, components: Floats) -> NDArray[np.bool_]:
        empty = self._own(len(components)) <= 1  # no more than the quantiser's own noise
        return (self.angles(components) <= RESOLVED_DEGREES) & ~empty

    def strong_angles(self, components: Floats) -> Floats:
        return self.angles(components)[self._own(len(components)) > WEAKEST * self.values[0]]

    def converged(self, components: Floats, limits: tuple[float, float] = CONVERGED_DEGREES) -> bool:
        angles = self.strong_angles(components)
        return not len(angles) or bool(angles.mean() <= limits[0] and angles.max() <= limits[1])

    def _own(self, count: int) -> Floats:
        return np.pad(self.values, (0, count))[:count]
