"""`fit` and `transform`."""

import logging
from argparse import Namespace
from pathlib import Path

import numpy as np

from hebbcore.spec.design import WORD_LENGTHS
from hebbcore.spec.errors import DataError

from ..pca import PCA, load
from ..writers import check_output, write_data
from .data import read

log = logging.getLogger("hebbcore")

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".npy", ".wav")


def _check_target(output: Path, *inputs: Path) -> None:
    """Before the work, so that none is lost."""
    if output.is_dir() or not output.parent.is_dir():
        raise DataError(f"cannot write {output}: it must name a file in a folder that exists")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise DataError(f"{output} is also an input; choose another name for the output")


def fit(arguments: Namespace) -> None:
    _check_target(arguments.output, arguments.data)
    if arguments.output.suffix.lower() in DATA_SUFFIXES:
        raise DataError(f"{arguments.output} names a data file; give the model a name that ends in .npz")
    X, columns = read(arguments.data, arguments)
    if len(X) < 2:
        raise DataError(f"{arguments.data} has only one row; if its columns are the samples, add --transpose")
    if len(X) < X.shape[1]:
        log.info(
            "%s has %d rows of %d columns; if its columns are the samples, add --transpose", arguments.data, *X.shape
        )
    names = ("rule", "on", "steps", "standardize", "input_range", *WORD_LENGTHS)
    pca = PCA(arguments.components, random_state=arguments.seed, **{name: getattr(arguments, name) for name in names})
    pca.fit(X)
    if columns:
        pca.feature_names_in_ = np.array(columns, object)
    pca.save(arguments.output)
    print(
        f"{pca.n_components_} components of {X.shape[1]} columns, from {len(X):,} rows, hold "
        f"{pca.explained_variance_ratio_.sum():.2%} of the variance; wrote {arguments.output}"
    )
    if not pca.resolved_.all():
        print("unresolved components, counted from 0:", *np.flatnonzero(~pca.resolved_))


def transform(arguments: Namespace) -> None:
    check_output(arguments.output)
    _check_target(arguments.output, arguments.data, arguments.model)
    pca, (X, names) = load(arguments.model, arguments.on), read(arguments.data, arguments)
    known = list(pca.__dict__.pop("feature_names_in_", []))  # they are checked here; the estimator is given bare rows
    if known and names:
        if missing := [name for name in known if name not in names]:
            raise DataError(f"{arguments.data} has no column {missing[0]!r}, which the model was fitted on")
        X = X[:, [names.index(name) for name in known]]
    if X.shape[1] != pca.n_features_in_:
        raise DataError(f"{arguments.data} has {X.shape[1]} columns, but the model was fitted on {pca.n_features_in_}")
    write_data(arguments.output, pca.transform(X), list(pca.get_feature_names_out()))
    print(f"wrote {len(X):,} rows of {pca.n_components_} components to {arguments.output}")
