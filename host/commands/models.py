"""`fit` and `transform`."""

import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hebbcore.spec.errors import DataError

from ..pca import PCA, load
from ..writers import check_output, check_writable, write_data
from .data import read

log = logging.getLogger("hebbcore")

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".npy", ".wav")


def _check_target(output: Path, *inputs: Path) -> None:
    """Before the work, so that none is lost."""
    check_writable(output)
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise DataError(f"{output} is also an input; choose another name for the output")


def _like(path: Path, arguments: Namespace, known: Sequence[str] | None, columns: int) -> NDArray[Any]:
    """The file's rows, with the columns that the model has. They are matched by name if both have names."""
    X, names = read(path, arguments)
    if known and names:
        if missing := [name for name in known if name not in names]:
            raise DataError(f"{path} has no column {missing[0]!r}, which the model was fitted on")
        X = X[:, [names.index(name) for name in known]]
    if X.shape[1] != columns:
        raise DataError(f"{path} has {X.shape[1]} columns, but the model was fitted on {columns}")
    return X


def fit(arguments: Namespace) -> None:
    _check_target(arguments.output, *filter(None, (arguments.data, arguments.held_out)))
    if arguments.output.suffix.lower() in DATA_SUFFIXES:
        raise DataError(f"{arguments.output} names a data file; give the model a name that ends in .npz")
    X, columns = read(arguments.data, arguments)
    if len(X) < 2:
        raise DataError(f"{arguments.data} has only one row; if its columns are the samples, add --transpose")
    if len(X) < X.shape[1]:
        log.info(
            "%s has %d rows of %d columns; if its columns are the samples, add --transpose", arguments.data, *X.shape
        )
    given = {name: value for name in PCA().get_params() if (value := getattr(arguments, name, None)) is not None}
    pca = PCA(arguments.components, random_state=arguments.seed, **given)
    pca.fit(X, X_val=_like(arguments.held_out, arguments, columns, X.shape[1]) if arguments.held_out else None)
    if columns:
        pca.feature_names_in_ = np.array(columns, object)
    pca.save(arguments.output)
    print(
        f"{pca.n_components_} components of {X.shape[1]} columns, from {len(X):,} rows, hold "
        f"{pca.explained_variance_ratio_.sum():.2%} of the variance; wrote {arguments.output}"
    )
    if pca.saturated_ and pca.converged_:
        print(f"{pca.counts_['saturations']:,} row sweeps saturated on the way, which did the result no harm")
    if pca.constructive:
        print("steps for each component:", *pca.n_steps_per_component_)
    if not pca.resolved_.all():
        print("unresolved components, counted from 0:", *np.flatnonzero(~pca.resolved_))


def transform(arguments: Namespace) -> None:
    check_output(arguments.output)
    _check_target(arguments.output, arguments.data, arguments.model)
    pca = load(arguments.model, arguments.on)
    known = list(pca.__dict__.pop("feature_names_in_", []))  # they are checked here; the estimator is given bare rows
    X = _like(arguments.data, arguments, known, pca.n_features_in_)
    write_data(arguments.output, pca.transform(X), list(pca.get_feature_names_out()))
    print(f"wrote {len(X):,} rows of {pca.n_components_} components to {arguments.output}")
