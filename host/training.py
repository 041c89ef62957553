"""Teaching a core: a whole table in shuffled epochs, or a stream in order."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from hebbcore.spec.errors import DataError, DataWarning
from hebbcore.spec.learner import Learner
from hebbcore.spec.state import COUNTS, Settings, State, horizon_for

from .model import Model, components, running_variances
from .progress import progress_bar
from .quantiser import Quantiser
from .spectrum import CONVERGED_DEGREES, RESOLVED_DEGREES, WEAKEST, Spectrum

ROUNDS = tuple(1 << bits for bits in range(15, 25, 2))  # total steps after each round, when training until converged
MOST_UPDATES = 1 << 36  # no further round starts that would take the run past this
TOLERATED_DEGREES = (0.5, RESOLVED_DEGREES)  # mean and worst, beyond which a finished run warns

WINDOW_ROWS = 256
LOUD = 1 / 8  # of the range. A window with more than `MOST_LOUD` rows beyond it has outgrown the range.
MOST_LOUD = WINDOW_ROWS // 4

CHANCE_SILENCE = 0.02  # the share of rows that can look silent in an ordinary stream of few columns
SKIPPED = {
    "quiet": "were silence, and were not learned",
    "outliers": "were outliers, and were not learned",
    "clipped": "were beyond the input range, and were not learned; `input_range` sets a wider one",
}


def fit_table(learner: Learner, X: NDArray[Any], quantiser: Quantiser, steps: int | None, seed: int) -> Model:
    """Screening is off: shuffled silence does no harm, and the quantiser's range has already set outliers apart."""
    samples = quantiser(X)
    inside = quantiser.reach(samples) < 1
    if not inside.any():
        raise DataError("every row is beyond the input range; widen `input_range`, or leave it out")
    if not inside.all():
        first = int(np.argmin(inside))
        _warn(
            f"{np.sum(~inside)} of {len(X)} rows, first row {first}, lie far beyond the input range and are not learned"
        )
    spectrum = Spectrum.of(samples if inside.all() else samples[inside])
    if spectrum.values[0] == 0:
        _warn("the data has no variance, so its components mean nothing")

    design, done = learner.design, 0
    learner.reset(seed)
    affordable = [total for total in ROUNDS if total * design.inputs * design.components <= MOST_UPDATES]
    for number, total in enumerate([steps] if steps else affordable or ROUNDS[:1]):
        settings = Settings(screen=False, horizon=horizon_for(int(total * inside.mean())))
        learner.configure(settings)
        with progress_bar("learning", total, "steps", done) as bar:
            for count in learner.replay(samples, total - done, seed + number):
                bar.update(count)
        state, done = learner.read_state(), total
        learned = components(state)
        if spectrum.converged(learned, CONVERGED_DEGREES):
            break
    if not spectrum.converged(learned, TOLERATED_DEGREES):
        angles = spectrum.strong_angles(learned)
        message = (
            f"not converged after {done:,} steps: the components are {angles.mean():.2g}° from the exact ones on "
            f"average, and {angles.max():.2g}° at worst. Give more steps."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    _warn_saturated(state["saturations"])
    variances, total_variance = spectrum.variances(learned), float(spectrum.values.sum())
    return Model(
        design, seed, settings, state, quantiser, len(X), variances, spectrum.resolved(learned), total_variance
    )


def begin_stream(learner: Learner, quantiser: Quantiser, seed: int, self_ranging: bool) -> Model:
    design = learner.design
    nothing = np.zeros(design.components)
    model = Model(design, seed, Settings(), State.initial(design, seed), quantiser, 0, nothing, nothing > 0)
    return replace(model, window=np.empty((0, design.inputs))) if self_ranging else model


def continue_stream(learner: Learner, model: Model, X: NDArray[Any], ranger: Callable[[Any], Quantiser]) -> Model:
    """One ordered pass. The result does not depend on how the stream was cut into calls."""
    model = replace(model, settings=replace(model.settings, screen=True), rows=model.rows + len(X))
    before = model.state
    pieces = [model.quantiser(X)] if model.window is None else _follow_range(model, X, ranger)
    learner.write_state(model.state)
    learner.configure(model.settings)
    samples = np.concatenate(pieces)
    with progress_bar("learning", len(samples), "rows") as bar:
        for start in range(0, len(samples), learner.piece):
            learner.feed(piece := samples[start : start + learner.piece])
            bar.update(len(piece))
    state = learner.read_state()
    # Each kind of trouble is told once for a model, not once for every chunk.
    for name, count, earlier in zip(COUNTS, state.counts, before.counts, strict=True):
        chance = CHANCE_SILENCE * model.rows + 16 if name == "quiet" else 0
        if earlier <= chance < count:
            _warn(f"{count:,} rows {SKIPPED[name]}") if name in SKIPPED else _warn_saturated(int(count))
    variances = running_variances(model.design, state, model.settings.block)
    lengths = np.linalg.norm(np.ldexp(state.weights, 2 - model.design.weight_bits), axis=1)
    resolved = (variances > WEAKEST * variances.max()) & (np.abs(lengths - 1) < 0.05)
    return replace(model, state=state, variances=variances, resolved=resolved, total_variance=None)


def _follow_range(model: Model, X: NDArray[Any], ranger: Callable[[Any], Quantiser]) -> list[NDArray[np.int32]]:
    """The integers still to be learned. The first window sets the range; a later one that outgrows it sets it anew.

    Either way `model` starts afresh from that window's first row.
    """
    assert model.window is not None
    window, start = model.window, 0
    pieces: list[NDArray[np.int32]] = []
    while start < len(X):
        rows = X[start : start + WINDOW_ROWS - len(window)]
        window, start = np.concatenate([window, rows]), start + len(rows)
        complete, typical = len(window) == WINDOW_ROWS, None
        if not model.ranged:
            typical = window
        elif complete:
            integers = model.quantiser(window)
            loud = model.quantiser.reach(integers) > LOUD
            if loud.sum() > MOST_LOUD:
                typical = window[loud]
                _warn("the stream grew far louder than its start, so learning starts again with a wider input range")
        if typical is None:
            pieces.append(integers[-len(rows) :] if complete else model.quantiser(rows))
        else:
            model.quantiser, model.state = ranger(_moving(typical)), State.initial(model.design, model.seed)
            pieces = [model.quantiser(window)]
        if complete:
            window, model.ranged = window[:0], True
    model.window = window
    return pieces


def _moving(rows: NDArray[Any]) -> NDArray[Any]:
    """Less those that repeat a neighbour, unless that leaves none: silence says nothing about the range."""
    same = np.all(rows[1:] == rows[:-1], axis=1)
    moving = rows[~(np.append(same, False) | np.insert(same, 0, False))]
    return moving if len(moving) > 1 else rows


def _warn_saturated(count: int) -> None:
    if count:
        _warn(f"the arithmetic saturated in {count:,} row sweeps; a few do no harm")


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=4)
