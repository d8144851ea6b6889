"""Scores that are linear in the features, and labels from one score for each class."""

import numpy as np

from .._core import Array
from ..kernels._data import Matrix, check_finite, chunks, is_sparse


def linear_scores(X: Matrix, coef: Matrix, intercept: Array | float) -> Array:
    """X coefᵀ + intercept in float64, with a column for each row of `coef`."""
    with np.errstate(all="ignore"):
        if is_sparse(X) or X.dtype == np.float64:
            scores = X @ coef.T
        else:  # converting in pieces keeps them in cache
            scores = np.vstack([X[part].astype(float) @ coef.T for part in chunks(*X.shape)])
        scores = (scores.toarray() if is_sparse(scores) else scores) + intercept
    if is_sparse(coef) or not np.isfinite(scores).all():  # a dense zero times NaN is NaN
        check_finite(X.data if is_sparse(X) else X, "X")
        if not np.isfinite(scores).all():
            raise ValueError("X contains values so large that its scores overflow float64")
    return scores


def linear_labels(scores: Array, classes: Array) -> Array:
    """The class with the highest score. A lone score picks the second class if it is positive."""
    return classes.take(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1))


def rest_decision(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def outlier_labels(scores: Array) -> Array:
    return np.where(scores < 0, -1, 1)
