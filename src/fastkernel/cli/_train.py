"""`fastkernel train`."""

import os
import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from .. import svm
from .._checks import check_memory, check_number
from .._core import Array
from ..io import save, write_libsvm
from ..io._libsvm import KERNELS, N_MARKS, TYPES
from ..io._svmlight import read_data
from ..kernels._supplied import StoredColumns
from ._report import summary
from ._shared import check_output, is_fkm, regression_scores

NOISE_FOLDS = 5


def _estimator(options: Namespace, largest_index: int, y: Array) -> Any:
    model = getattr(svm, [*TYPES.values()][options.svm_type])()
    given = {name: value for name, value in vars(options).items() if name in model.get_params()}
    given |= {"kernel": [*KERNELS][options.kernel], "gamma": options.gamma or 1 / largest_index}
    if is_classifier(model) and ((y % 1).any() or np.abs(y).max() >= 2**31):
        raise ValueError(
            f"The labels in {options.data} are not all 32-bit integers. For regression, pass -s 3."
        )
    if options.weights and options.svm_type:
        warnings.warn("-w counts only for -s 0", stacklevel=1)
    for label, weight in [] if options.svm_type else options.weights:
        if label in y:
            weights = given.setdefault("class_weight", {})
            weights[label] = weights.get(label, 1) * weight
        else:
            warnings.warn(f"-w{label} names a label that is not in the data", stacklevel=1)
    return model.set_params(**given)


def _serials(X: Any, path: str) -> Array:
    serials, n = X[:, [0]].toarray()[:, 0], X.shape[0]
    if (serials % 1).any() or serials.min() < 1 or serials.max() >= X.shape[1]:
        raise ValueError(
            f"With -t 4, each row of {path} must start with 0:its serial number, from 1 to the "
            "largest index"
        )
    check_memory(8.0 * n * n, f"A precomputed kernel of {n:,} rows", "Use a built-in kernel.")
    return serials.astype(np.intp)


def _held_out_predictions(model: Any, X: Any, y: Array, folds: int) -> Array:
    """Classes are dealt evenly among the folds, with a fixed seed."""
    dealt = np.lexsort((np.random.default_rng(0).random(len(y)), y * is_classifier(model)))
    fold, predicted = dealt.argsort() % folds, np.empty(len(y))
    for number in range(min(folds, len(y))):
        train, test = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
        rows = X[:, train] if model.kernel == "precomputed" else X
        if is_classifier(model) and len(set(y[train])) == 1 < len(set(y)):
            predicted[test] = y[train[0]]
        else:
            predicted[test] = clone(model).fit(rows[train], y[train]).predict(rows[test])
    return predicted


def _cross_validate(model: Any, X: Any, y: Array, folds: int) -> None:
    check_number("-v", folds, at_least=2)
    predicted = _held_out_predictions(model, X, y, min(folds, len(y)))
    if is_regressor(model):
        for name, score in regression_scores(predicted, y).items():
            print(f"Cross Validation {name} = {score:g}")
    else:
        print(f"Cross Validation Accuracy = {100 * np.mean(predicted == y):g}%")


def _noise_scale(model: Any, X: Any, y: Array) -> float:
    """Of a Laplace distribution of held-out errors, leaving out those beyond 5 of its sigmas."""
    errors = np.abs(y - _held_out_predictions(model, X, y, NOISE_FOLDS))
    return float(errors[errors <= 5 * 2**0.5 * errors.mean()].mean())


def _density_marks(scores: Array) -> Array:
    """The middles of five equally full bins of the outliers' scores, and five of the inliers'."""
    scores, half = np.sort(scores), N_MARKS // 2
    below, steps = int(scores.searchsorted(0)), np.arange(half)
    if min(below, len(scores) - below) < half:
        raise ValueError(f"-b 1 needs at least {half} inliers and {half} outliers. Change -n.")
    upper = below - 1 + (steps + 1) * (len(scores) - below) // half
    edges = np.r_[scores[steps * below // half], 0, scores[upper]]
    return (edges[:-1] + edges[1:]) / 2


def _label_order(classes: Array, y: Array) -> Array:
    """As they first appear, except that +1 precedes −1."""
    order = np.array([np.argmax(y == label) for label in classes]).argsort()
    return np.array([1, 0], np.int64) if classes.tolist() == [-1, 1] else order.astype(np.int64)


def run(options: Namespace) -> None:
    path = options.model or os.path.basename(options.data) + ".model"
    if options.folds is None:
        check_output(path, options.data)
    X, y = read_data(options.data)
    if not X.nnz:
        raise ValueError(f"{options.data} has no features: its rows need 'index:value' pairs")
    model, width = _estimator(options, max(X.shape[1] - 1, 1), y), X.shape[1] - 1
    y = y.astype(np.int64) if is_classifier(model) else y
    serials = _serials(X, options.data) if model.kernel == "precomputed" else None
    first = int(serials is not None or X.indices.min() > 0)
    X = X[:, first:] if serials is None else X[:, serials].toarray()
    if options.folds is not None:
        _cross_validate(model, X, y, options.folds)
        return
    model.fit(X, y).first_index_ = first
    if is_classifier(model):
        model._model.order = _label_order(model.classes_, y)
    elif options.probability and is_regressor(model):
        model.noise_scale_ = _noise_scale(model, X, y)
    elif options.probability:
        model.density_marks_ = _density_marks(model.decision_function(X))
    report = [] if options.quiet else summary(model, X, y)
    if serials is not None:  # test rows have a value for each serial number
        model.support_, model.n_features_in_ = (serials[model.support_] - 1).astype(np.int32), width
        model._expansion.basis = StoredColumns(model.support_.astype(np.intp), width)
    (save if is_fkm(path) else write_libsvm)(model, path)
    for line in report:
        print(line)
