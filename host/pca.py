"""Principal components, learned by a core."""

import os
from dataclasses import fields, replace
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from hebbcore.spec.design import WORD_LENGTHS, Design
from hebbcore.spec.errors import DataError, DesignError
from hebbcore.spec.formats import Verdict
from hebbcore.spec.rules import RULES
from hebbcore.spec.sequences import SEED_MASK
from hebbcore.spec.state import COUNTS, Outputs, Settings

from . import fitting, streaming
from .board import connect
from .model import Model, components
from .model_file import read_model, write_model
from .progress import progress_bar
from .quantiser import Floats, Quantiser, stream_room, table_room
from .recipe import Recipe
from .troubles import warn

DESIGN_KEYS = ("rule", "batch", "cubic", *WORD_LENGTHS)


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis in a core's fixed-point arithmetic, with scikit-learn's conventions.

    Parameters
    ----------
    n_components : how many to learn, or the share of the variance that they must hold; by default, all.
    rule : see `hebbcore rules`.
    on : "golden", "virtual" or a serial port. All give the same bits.
    steps : how many samples `fit` presents; None trains until converged.
    standardize : scale each column to unit variance.
    input_range : (low, high), each a number or one per column. By default it comes from the data.
    random_state : seeds the initial weights and the shuffle.
    batch : how many samples' updates are averaged and applied at once.
    learning_rate, rate_decay : a rate in the data's units, in place of the automatic one, and its factor per update.
    tracking : keep following a drifting stream, over about this many samples; True stands for 3,072.
    constructive, tol : learn one component at a time, until the error changes by less than `tol` of itself.
    weight_decay, cubic : the γ of "hebb-decay", and whether it acts on the cube of each weight.
    input_bits, data_bits, weight_bits, update_bits : the core's word lengths; a board's must match.

    Attributes
    ----------
    components_ : orthonormal rows. With `standardize` they apply to the scaled columns, as do the variances.
    explained_variance_, mean_, scale_ : in the user's units.
    explained_variance_ratio_ : after `fit` only.
    eigenvalues_ : the core's own running estimates of the same variances.
    converged_, stalled_, saturated_ : how the run went.
    n_iter_, n_steps_per_component_ : samples presented, in all and after constructive training for each component.
    resolved_ : False for a component that is too weak, or too far from converged, to be trusted.
    weights_ : the core's integers.
    counts_ : samples skipped as quiet, outliers or clipped, and row sweeps that saturated or stalled.
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        rule: str = "gha",
        on: str = "golden",
        steps: int | None = None,
        standardize: bool = False,
        input_range: tuple[ArrayLike, ArrayLike] | None = None,
        random_state: Any = 0,
        batch: int = Design.batch,
        learning_rate: float | None = None,
        rate_decay: float = Recipe.rate_decay,
        tracking: bool | int = False,
        constructive: bool = False,
        tol: float = Recipe.tol,
        weight_decay: float | None = None,
        cubic: bool = False,
        input_bits: int = Design.input_bits,
        data_bits: int = Design.data_bits,
        weight_bits: int = Design.weight_bits,
        update_bits: int = Design.update_bits,
    ) -> None:
        self.n_components = n_components
        self.rule = rule
        self.on = on
        self.steps = steps
        self.standardize = standardize
        self.input_range = input_range
        self.random_state = random_state
        self.batch = batch
        self.learning_rate = learning_rate
        self.rate_decay = rate_decay
        self.tracking = tracking
        self.constructive = constructive
        self.tol = tol
        self.weight_decay = weight_decay
        self.cubic = cubic
        self.input_bits = input_bits
        self.data_bits = data_bits
        self.weight_bits = weight_bits
        self.update_bits = update_bits

    def fit(self, X: ArrayLike, y: None = None, *, X_val: ArrayLike | None = None) -> Self:
        """Learn from scratch, in shuffled epochs. Constructive training judges its error on `X_val`, if given."""
        recipe, (rows, names) = self._recipe(), self._first_rows(X, least=2)
        share = self._share()
        design = self._design(rows.shape[1], 1 if share else self.n_components)
        quantiser = self._quantiser(rows, table_room(design.input_bits))
        table = fitting.Table.of(rows, quantiser)
        if share:
            design = replace(design, components=table.spectrum.components_for(share))
        return self._fit(Model.new(design, recipe, quantiser, self._seed()), table, X_val, names)

    def grow(self, X: ArrayLike, n_components: int, *, X_val: ArrayLike | None = None) -> Self:
        """Learn further components, up to `n_components`. The mean and the present ones keep their bits."""
        check_is_fitted(self)
        model, rows = self.model_, self._rows(X, least=2)
        design = replace(self._same_design(model), components=n_components)
        if n_components <= self.n_components_:
            raise DesignError(
                f"the model has {self.n_components_} components already; it cannot grow to {n_components}"
            )
        larger = fitting.grown(model, Model.new(design, self._recipe(), model.quantiser, model.seed))
        self._fit(larger, fitting.Table.of(rows, model.quantiser), X_val, self._names)
        self.n_components = n_components
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn from the next rows of a stream, once and in order."""
        recipe, model = self._recipe(), getattr(self, "model_", None)
        if recipe.constructive:
            raise DesignError("constructive training compares epochs, which a stream has not; use fit, or turn it off")
        rows, names = (self._rows(X, least=0), self._names) if model else self._first_rows(X, least=0)
        if not len(rows):
            return self
        ranger = partial(self._quantiser, room=stream_room(self.input_bits))
        if model:
            model = streaming.with_recipe(model, self._same_design(model), recipe)
        elif self._share():
            raise DesignError("a share of the variance needs the whole table; use fit, or give a number of components")
        else:
            model = Model.new(self._design(rows.shape[1], self.n_components), recipe, ranger(rows[:1]), self._seed())
            model.window = np.empty((0, rows.shape[1])) if self.input_range is None else None
        with connect(self.on, model.design) as learner:
            return self._adopt(streaming.continue_stream(learner, model, rows, ranger), names)

    def transform(self, X: ArrayLike) -> Floats:
        """Each row's projections, as the frozen core computes them."""
        return self._encode(X).projections / self.model_.quantiser.gain

    def inverse_transform(self, Y: ArrayLike) -> Floats:
        check_is_fitted(self)
        codes = check_array(Y, ensure_min_samples=0)
        if codes.shape[1] != self.n_components_:
            raise DataError(
                f"the codes have {codes.shape[1]} columns, but the model has {self.n_components_} components"
            )
        restored: Floats = codes @ self.components_ * self.scale_ + self.mean_
        return restored

    def squared_error(self, X: ArrayLike) -> Floats:
        """Each row's squared distance from the components' span, as the core computes it."""
        return self._encode(X).squared_residuals / self.model_.quantiser.gain / self.model_.quantiser.gain

    def hotelling_t2(self, X: ArrayLike) -> Floats:
        """Each row's squared distance from the mean within the span, in standard deviations."""
        projections, variances = self._encode(X).projections, self.model_.variances
        if RULES[self.model_.design.rule].finds == "subspace":
            if self.model_.covariance is None:
                raise DesignError("this rule's outputs are correlated, and only `fit` finds how; use it, or rule='gha'")
            variances, axes = np.linalg.eigh(self.model_.covariance)
            projections = projections @ axes
        rounding_noise = max(1, variances.max() * 4.0 ** (2 - self.model_.design.data_bits))
        real = variances > rounding_noise
        return np.square(projections[:, real]) @ (1 / variances[real])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole learning state. `hebbcore.load` reads it; `on` is not saved."""
        check_is_fitted(self)
        params = self.get_params() | {"random_state": self.model_.seed, "n_components": self.n_components_}
        params |= {name: value for name, value in self.model_.design.to_dict().items() if name in params}
        del params["on"]
        write_model(path, self.model_, {"params": params, "feature_names": self._names})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _fit(self, model: Model, table: fitting.Table, X_val: ArrayLike | None, names: Any) -> Self:
        held_out = None
        if X_val is not None:
            if not self.constructive:
                raise DesignError("X_val is for the stopping rule of constructive training; set constructive=True")
            rows, its_names = self._first_rows(X_val, least=1)
            if rows.shape[1] != model.design.inputs:
                raise DataError(f"X_val has {rows.shape[1]} columns, but X has {model.design.inputs}")
            if names is not None and its_names is not None and list(names) != list(its_names):
                raise DataError("X_val must have the columns of X, in the same order")
            held_out = model.quantiser(rows)
        with connect(self.on, model.design) as learner:
            return self._adopt(fitting.fit_table(learner, model, table, held_out), names)

    def _adopt(self, model: Model, names: Any) -> Self:
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = np.array(names, object)
        self.model_, gain = model, model.quantiser.gain
        self.n_features_in_, self.n_samples_seen_ = model.design.inputs, model.rows
        self.n_components_ = self._n_features_out = model.design.components
        self.weights_, self.components_ = model.state.weights.copy(), components(model.state)
        self.mean_, self.scale_, self.resolved_ = model.mean, model.quantiser.scale.copy(), model.resolved.copy()
        self.explained_variance_ = model.variances / gain / gain
        self.eigenvalues_ = model.running_variances / gain / gain
        self.converged_, self.stalled_ = model.converged, model.stalled
        self.saturated_ = model.state["saturations"] > 0
        self.n_iter_, self.n_steps_per_component_ = model.steps, np.array(model.component_steps, np.int64)
        self.counts_ = {name: model.state[name] for name in COUNTS}
        if model.total_variance is None:
            self.__dict__.pop("explained_variance_ratio_", None)
        else:
            self.explained_variance_ratio_ = model.variances / (model.total_variance or 1)
        return self

    def _encode(self, X: ArrayLike) -> Outputs:
        check_is_fitted(self)
        model = self.model_
        samples = model.quantiser(self._rows(X, least=1))
        words = np.empty((len(samples), model.design.components + 1), np.uint32)
        with connect(self.on, model.design) as learner, progress_bar("encoding", len(samples), "rows") as bar:
            learner.write_state(model.state)
            learner.configure(Settings(learn=False, screen=False))
            for start in range(0, len(samples), learner.piece):
                part = slice(start, start + learner.piece)
                words[part] = learner.process(samples[part]).words
                bar.update(len(words[part]))
            saturations = learner.read_register("saturations") - model.state["saturations"]
        outputs = Outputs(words, model.design.data_bits)
        if len(clipped := np.flatnonzero(outputs.verdicts == Verdict.CLIPPED)):
            warn(f"{len(clipped)} rows, first row {clipped[0]}, lie beyond the model's input range and were clipped")
        if saturations:
            warn(f"the arithmetic saturated in {saturations:,} row sweeps")
        return outputs

    @property
    def _names(self) -> Any:
        return getattr(self, "feature_names_in_", None)

    def _rows(self, X: ArrayLike, least: int) -> NDArray[Any]:
        rows: NDArray[Any] = validate_data(self, X, reset=False, ensure_min_samples=least)
        return rows

    @staticmethod
    def _first_rows(X: ArrayLike, least: int) -> tuple[NDArray[Any], Any]:
        """The rows and the columns' names. A stand-in takes note of them, so that a fit that fails changes nothing."""
        stand_in = PCA()
        return validate_data(stand_in, X, ensure_min_samples=least), stand_in._names

    def _recipe(self) -> Recipe:
        return Recipe(**{member.name: getattr(self, member.name) for member in fields(Recipe)})

    def _share(self) -> float | None:
        """Of the variance, if that is what `n_components` gives."""
        if not isinstance(self.n_components, Real) or not 0 < self.n_components < 1:
            return None
        if self.rule == "minor":
            raise DesignError("minor components hold the least variance, so a share of it cannot count them")
        return float(self.n_components)

    def _design(self, inputs: int, components: Any) -> Design:
        keys = {name: getattr(self, name) for name in DESIGN_KEYS}
        design = Design(inputs=inputs, components=inputs if components is None else components, **keys)
        return self._recipe().needs(design)

    def _same_design(self, model: Model) -> Design:
        """The model's, with the capabilities that the parameters now call for."""
        design = self._design(model.design.inputs, model.design.components if self._share() else self.n_components)
        if design != self._recipe().needs(model.design):
            raise DesignError(f"the parameters no longer describe this {model.design} model; restore them, or call fit")
        return design

    def _quantiser(self, rows: NDArray[Any], room: float) -> Quantiser:
        if self.input_range is None:
            return Quantiser.from_rows(rows, self.input_bits, room, self.standardize)
        if self.standardize:
            raise DesignError("standardize takes its scales from the data, so it cannot be combined with input_range")
        return Quantiser.from_range(self.input_range, rows.shape[1], self.input_bits)

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state) & SEED_MASK
        return int(check_random_state(self.random_state).randint(SEED_MASK + 1))


def load(path: str | os.PathLike[str], on: str = "golden") -> PCA:
    """Read a model that `save` wrote."""
    model, saved = read_model(path)
    try:
        return PCA(**saved["params"], on=on)._adopt(model, saved["feature_names"])
    except (KeyError, TypeError) as error:
        raise DataError(f"{path} is not a hebbcore model, or is damaged ({error})") from None
