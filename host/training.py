"""Teaching a core: a whole table in shuffled epochs, or a stream in order."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from hebbcore.spec.design import Design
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
PATIENCE = 3  # such windows in a row before the range is set anew: a mere burst must not cost the model

CHANCE_SILENCE = 0.02  # the share of rows that can look silent in an ordinary stream of few columns
TROUBLES = {
    "quiet": "rows were silence, and were not learned",
    "outliers": "rows were outliers, and were not learned",
    "clipped": "rows were beyond the input range, and were not learned; `input_range` sets a wider one",
    "saturations": "row sweeps saturated; a few do no harm",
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
    if state["saturations"]:
        _warn(f"{state['saturations']:,} {TROUBLES['saturations']}")
    state.counts[COUNTS.index("clipped")] = np.sum(~inside)  # rows, however often each was presented
    variances, total_variance = spectrum.variances(learned), float(spectrum.values.sum())
    return Model(
        design, seed, settings, state, quantiser, len(X), variances, spectrum.resolved(learned), total_variance
    )


def begin_stream(design: Design, quantiser: Quantiser, seed: int, self_ranging: bool) -> Model:
    nothing = np.zeros(design.components)
    model = Model(design, seed, Settings(), State.initial(design, seed), quantiser, 0, nothing, nothing > 0)
    return replace(model, window=np.empty((0, design.inputs))) if self_ranging else model


def continue_stream(learner: Learner, model: Model, X: NDArray[Any], ranger: Callable[[Any], Quantiser]) -> Model:
    """One ordered pass. The result does not depend on how the stream was cut into calls."""
    model = replace(model, settings=replace(model.settings, screen=True), rows=model.rows + len(X))
    pieces = [model.quantiser(X)] if model.window is None else _follow_range(model, X, ranger)
    before = model.state.counts
    learner.write_state(model.state)
    learner.configure(model.settings)
    samples = np.concatenate(pieces)
    with progress_bar("learning", len(samples), "rows") as bar:
        for start in range(0, len(samples), learner.piece):
            learner.feed(piece := samples[start : start + learner.piece])
            bar.update(len(piece))
    state = learner.read_state()
    # So that a stream in small chunks is not all warnings, each kind of trouble is told when its count gains a digit.
    for name, count, earlier in zip(COUNTS, state.counts.tolist(), before.tolist(), strict=True):
        chance = int(CHANCE_SILENCE * model.rows) + 16 if name == "quiet" else 0
        if count > max(earlier, chance) and (earlier <= chance or len(str(count)) > len(str(earlier))):
            _warn(f"so far, {count:,} {TROUBLES[name]}")
    variances = running_variances(model.design, state, model.settings.block)
    lengths = np.linalg.norm(np.ldexp(state.weights, 2 - model.design.weight_bits), axis=1)
    resolved = (variances > WEAKEST * variances.max()) & (np.abs(lengths - 1) < 0.05)
    return replace(model, state=state, variances=variances, resolved=resolved, total_variance=None)


def _follow_range(model: Model, X: NDArray[Any], ranger: Callable[[Any], Quantiser]) -> list[NDArray[np.int32]]:
    """The integers still to be learned. The first window sets the range; later ones that outgrow it set it anew.

    Either way `model` starts afresh from that window's first row.
    """
    assert model.window is not None
    window, start = model.window, 0
    pieces: list[NDArray[np.int32]] = []
    while start < len(X):
        rows = X[start : start + WINDOW_ROWS - len(window)]
        window, start = np.concatenate([window, rows]), start + len(rows)
        complete = len(window) == WINDOW_ROWS
        typical = window if model.loud_windows is None else None
        if model.loud_windows is not None:
            integers = model.quantiser(window if complete else rows)
            pieces.append(integers[-len(rows) :])
            if complete:
                loud = _moving(window, model.quantiser.reach(integers) > LOUD)
                model.loud_windows = model.loud_windows + 1 if len(loud) > MOST_LOUD else 0
                typical = loud if model.loud_windows == PATIENCE else None
        if typical is not None:
            if model.loud_windows:
                _warn("the stream grew far louder than its start, so learning starts again with a wider input range")
            moving = _moving(typical)
            model.quantiser = ranger(moving if len(moving) > 1 else typical)
            model.state, model.loud_windows = State.initial(model.design, model.seed), 0 if complete else None
            pieces = [model.quantiser(window)]
        if complete:
            window = window[:0]
    model.window = window
    return pieces


def _moving(rows: NDArray[Any], among: Any = True) -> NDArray[Any]:
    """Less those that repeat a neighbour: silence and stuck sensors say nothing about the range."""
    same = np.all(rows[1:] == rows[:-1], axis=1)
    moving: NDArray[Any] = rows[among & ~(np.append(same, False) | np.insert(same, 0, False))]
    return moving


def _warn(message: str) -> None:
    warnings.warn(message, DataWarning, stacklevel=4)
