"""Every feature as users call it: in Python and on the command line, on the golden model and on the virtual board."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
from hosts import seconds
from numpy.typing import NDArray

from hebbcore import ICA, PCA, Cascade, Design, Whitening, load, read_data

SIZES = {"golden": ((300, 7), (100_000, 40)), "virtual": ((300, 7), (3000, 40))}
COMPONENTS = 5
VIRTUAL_STEPS = 40_000

Feature = tuple[Callable[[], object] | None, str | None]  # in Python, and as a command


def table(rows: int, columns: int) -> NDArray[np.float64]:
    """Peaky and flat sources of falling strength, mixed, with an offset."""
    rng = np.random.default_rng(rows)
    sources = np.where(np.arange(columns) % 2, rng.laplace(size=(rows, columns)), rng.uniform(-2, 2, (rows, columns)))
    return np.round(sources * 0.8 ** np.arange(columns) @ rng.normal(size=(columns, columns)) + 50, 6)


def features(X: NDArray[np.float64], on: str) -> dict[str, Feature]:
    """Their files are written to the present folder."""
    k, steps = COMPONENTS, VIRTUAL_STEPS if on == "virtual" else None
    np.save("x.npy", X)
    np.savetxt("x.csv", X, "%.6f", ",")
    Path("x.raw").write_bytes(X.astype("<f4").tobytes())
    Design("gha", X.shape[1], k).save("d.toml")
    PCA(k).fit(X).save("pca.npz")
    load("pca.npz").set_limits(X).save("alarm.npz")
    pca, alarm = load("pca.npz", on), load("alarm.npz", on)
    options: dict[str, Any] = {"on": on, "steps": steps}
    fit = f"fit x.npy -k {k} -o m.npz --on {on}" + f" --steps {steps}" * bool(steps)
    transform, stream = f"x.npy -o y.npy --on {on}", f"stream -k {k} -o m.npz --on {on}"
    anywhere: dict[str, Feature] = {
        "fit principal components": (lambda: PCA(k, **options).fit(X), fit),
        "fit a whitening": (lambda: Whitening(k, **options).fit(X), f"{fit} --rule whiten"),
        "fit sources": (lambda: ICA(k, **options).fit(X), f"{fit} --rule ica"),
        "transform": (lambda: pca.transform(X), f"transform pca.npz {transform}"),
        "residuals": (lambda: pca.residuals(X), f"transform pca.npz {transform} --outputs residuals"),
        "alarms": (lambda: alarm.monitor(X), f"transform alarm.npz {transform} --outputs alarms"),
        "stream samples": (
            lambda: list(PCA(k, on=on).stream(np.array_split(X, 30))),
            f"{stream} --dtype float32 --channels {X.shape[1]} --binary < x.raw",
        ),
        "stream text": (None, f"{stream} < x.csv"),
        "100 calls of `partial_fit`, a row each": (lambda: [pca.partial_fit(row[None]) for row in X[:100]], None),
        "100 calls of `transform`, a row each": (lambda: [pca.transform(row[None]) for row in X[:100]], None),
    }
    if on == "virtual":
        return anywhere
    return anywhere | {
        "read CSV; transform it to CSV": (lambda: read_data("x.csv"), "transform pca.npz x.csv -o y.csv"),
        "search for a cascade": (lambda: Cascade(2).fit(X), "cascade x.npy -k 2 -o m.npz"),
        "report": (None, "report pca.npz x.npy -o r.html"),
        "plan": (None, "plan d.toml --board ecp5"),
        "generate": (None, "generate d.toml -o core"),
    }


def timed(feature: Feature) -> str:
    call, command = feature

    def run() -> None:
        subprocess.run(["sh", "-c", f'"$0" -P -m hebbcore {command}', sys.executable], check=True, capture_output=True)

    return " | ".join(f"{seconds(work, 1):.2g}" if work else "" for work in (call, command and run))


def main() -> None:
    for on, sizes in SIZES.items():
        for size in sizes:
            print(f"\n| seconds on {on}, {size[0]:,} x {size[1]} | Python | command |")
            with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
                for name, feature in features(table(*size), on).items():
                    print(f"| {name} | {timed(feature)} |", flush=True)
