"""Whitening and ICA with default settings: their accuracy, and their speed beside scikit-learn's FastICA."""

import logging
import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from hosts import seconds
from numpy.typing import NDArray
from sklearn.decomposition import FastICA

from hebbcore import ICA, Design, Whitening, connect, read_data

Floats = NDArray[np.float64]

ROOM = np.random.default_rng(1).normal(size=(4, 4))


def worst(model: Any, room: Floats) -> float:
    """The lowest signal-to-interference ratio of any source, in decibels."""
    powers = np.square(model.components_ @ room)
    return float(np.min(np.max(10 * np.log10(powers / (powers.sum(axis=1, keepdims=True) - powers)), axis=0)))


def rooms(size: int, count: int) -> list[Floats]:
    return list(np.random.default_rng(2).normal(size=(count, size, size)))


def flat(rows: int) -> Floats:
    """Two sines, a square wave and two uniform noises, of unit variance."""
    t, noise = np.arange(rows), np.random.default_rng(3).uniform(-1, 1, (rows, 2))
    S = np.c_[np.sin(0.031 * t), np.sin(0.173 * t), np.sign(np.sin(0.0123 * t + 1)), noise]
    return np.asarray(S / S.std(axis=0))


def spread(name: str, ratios: list[float]) -> None:
    print(f"  {name:58} {min(ratios):5.1f}, median {np.median(ratios):5.1f}, up to {max(ratios):5.1f} dB", flush=True)


def whitening(folder: Path) -> None:
    print("\nwhitening: the largest entry of the covariance less the identity, and what the inverse restores")
    for name, count in (("foetal_ecg.dat", None), ("sonar.csv", 20)):
        X = read_data(folder / name)
        for rule in ("whiten", "silva-almeida"):
            model = Whitening(count, rule=rule).fit(X)
            error = np.abs(np.cov(model.transform(X).T) - np.eye(model.n_components_)).max()
            restored = 10 * np.log10(X.var(axis=0).sum() / model.squared_error(X).mean())
            print(f"  {name:16} {rule:14} {model.n_iter_:9,} steps: {error:.4f}, {restored:.1f} dB", flush=True)


def separation(voices: Floats) -> None:
    print("\nthe worst source's signal-to-interference ratio")
    pairs = np.linalg.qr(np.random.default_rng(2).normal(size=(10, 2, 4, 4)))[0]
    hard = [a * np.geomspace(1, 1 / c, 4) @ b for (a, b), c in zip(pairs, np.geomspace(2, 100, 10), strict=True)]
    for name, make in (("FastICA", FastICA), ("ica", ICA)):
        spread(
            f"{name}, four recordings, 5 seeds",
            [worst(make(random_state=n).fit(voices @ ROOM.T), ROOM) for n in range(5)],
        )
        spread(
            f"{name}, 10 rooms of condition 2 to 100", [worst(make(random_state=0).fit(voices @ A.T), A) for A in hard]
        )
    spread("ica, one pass, 5 seeds", [worst(ICA(random_state=n).partial_fit(voices @ ROOM.T), ROOM) for n in range(5)])
    spread("ica, one pass, 10 rooms of condition 2 to 100", [worst(ICA().partial_fit(voices @ A.T), A) for A in hard])
    spread("ica, one pass, 30 random rooms", [worst(ICA().partial_fit(voices @ A.T), A) for A in rooms(4, 30)])
    flats = flat(len(voices))
    for rule in ("infomax", "acy", "kurtosis", "fastica"):
        for name, S in (("recordings", voices), ("flat sources", flats[:, 1:])):
            if (rule, name) not in (("infomax", "flat sources"), ("acy", "recordings")):
                spread(
                    f"{rule}, four {name}, 3 random rooms", [worst(ICA(rule=rule).fit(S @ A.T), A) for A in rooms(4, 3)]
                )
    eight = np.c_[flats, voices[:, :3]]
    for method in ("fit", "partial_fit"):
        spread(
            f"ica, eight sources, {method}, 5 random rooms",
            [worst(getattr(ICA(), method)(eight @ A.T), A) for A in rooms(8, 5)],
        )
    for name, S in (("four recordings", voices), ("four flat sources", flats[:, 1:]), ("eight sources", eight)):
        runs, changes = [], rooms(S.shape[1], 40)
        for before, after in zip(changes[::2], changes[1::2], strict=True):
            model = ICA(tracking=True)
            runs.append([worst(model.partial_fit(S @ A.T), A) for A in (before, after, after)])
        for when, ratios in zip(("before", "one pass after", "two passes after"), np.transpose(runs), strict=True):
            spread(f"tracking, {name}, {when} 20 changes", list(ratios))


def pulsed_and_skewed(rows: int = 100_000) -> None:
    rng, t = np.random.default_rng(5), np.arange(rows)[:, None]
    for size in (4, 16):
        periods = rng.uniform(50, 400, size)
        kinds = {
            "pulse trains": rng.random((rows, size)) < 0.02,
            "square waves of 10% duty": (t / periods + rng.random(size)) % 1 < 0.1,
            "exponential sources": rng.exponential(size=(rows, size)),
        }
        for name, S in kinds.items():
            mixed = [(S / S.std(axis=0) @ A.T, A) for A in rooms(size, 3)]
            spread(f"FastICA, {size} {name}", [worst(FastICA(random_state=0).fit(X), A) for X, A in mixed])
            for method in ("fit", "partial_fit"):
                spread(f"ica, {size} {name}, {method}", [worst(getattr(ICA(), method)(X), A) for X, A in mixed])


def speed(name: str, S: Floats, A: Floats) -> None:
    X = S @ A.T
    samples = np.rint(X / np.abs(X).max() * 2**20).astype(np.int32)
    core = connect("golden", Design("ica", len(A), len(A)))
    print(f"\n{name}, {len(X):,} rows")
    print(f"  {'golden model, ica':24} {len(X) / seconds(lambda: core.feed(samples)):12,.0f} samples/s")
    contenders = {
        "ICA.partial_fit": lambda: ICA().partial_fit(X),
        "ICA.fit": lambda: ICA().fit(X),
        "FastICA, float64": partial(FastICA(random_state=0).fit, X),
        "FastICA, float32": partial(FastICA(random_state=0).fit, X.astype(np.float32)),
    }
    for title, work in contenders.items():
        print(
            f"  {title:24} {seconds(work, 1 if title == 'ICA.fit' else 3):12.3f} s, {worst(work(), A):5.1f} dB",
            flush=True,
        )


def main() -> None:
    folder = Path(os.environ.get("HEBBCORE_DATA", "../shared/data"))
    logging.getLogger("hebbcore").setLevel(logging.ERROR)
    rng = np.random.default_rng(4)
    with warnings.catch_warnings(action="ignore"):
        noises = np.c_[rng.laplace(size=(400_000, 16)) / 2**0.5, rng.uniform(-1, 1, (400_000, 16)) * 3**0.5]
        speed("16 Laplacian and 16 uniform sources", noises, rooms(32, 1)[0])
        pulsed_and_skewed()
        if not folder.is_dir():
            print(f"\nno further figures: {folder} is missing; set HEBBCORE_DATA to the public data sets' folder")
            return
        tracks = [read_data(path).ravel() for path in sorted(folder.glob("audio/*.wav"))]
        voices = np.column_stack([track[: min(map(len, tracks))] for track in tracks])
        voices = voices / voices.std(axis=0)
        speed("four recordings", voices, ROOM)
        whitening(folder)
        separation(voices)
