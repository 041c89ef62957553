"""Angles to the exact eigenvectors, with default settings. The sonar figures need the public data set."""

import os
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hebbcore import PCA, read_data


def angles(pca: PCA, X: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of the core's own rows, before they are made orthonormal."""
    exact = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][: pca.n_components_]
    rows = pca.weights_ / np.linalg.norm(pca.weights_.astype(float), axis=1, keepdims=True)
    return np.degrees(np.arccos(np.minimum(np.abs(np.sum(rows * exact, axis=1)), 1)))


def main() -> None:
    path = Path(os.environ.get("HEBBCORE_DATA", "../shared/data")) / "sonar.csv"
    if not path.exists():
        print(f"\nno accuracy figures: {path} is missing; set HEBBCORE_DATA to its folder")
        return
    X = read_data(path)
    print("\nsonar, 500,000 steps: mean angle for seeds 0 to 4, and the worst single angle")
    for components in (27, 60):
        for rule in ("gha", "tied"):
            with warnings.catch_warnings(action="ignore"):
                runs = [
                    angles(PCA(components, rule=rule, steps=500_000, random_state=seed).fit(X), X) for seed in range(5)
                ]
            means = " ".join(f"{run.mean():.2f}°" for run in runs)
            print(f"  {rule:4} {components} components: {means}; {np.max(runs):.2f}°", flush=True)
