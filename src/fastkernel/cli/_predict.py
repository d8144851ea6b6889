"""`fastkernel predict`."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import hstack
from sklearn.base import is_classifier, is_regressor

from .._core import Array
from ..io import load, read_libsvm
from ..io._svmlight import read_data, with_width, write_lines
from ..kernels._computed import ComputedOperator, bind_steps
from ..kernels._data import to_matrix
from ..serving import Expansion
from ..serving._linear import outlier_labels
from ..svm._base import SupportVectorMachine
from ._shared import check_output, is_fkm, regression_scores

LAPLACE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={:g}"
)


def _load(path: str) -> Any:
    model = load(path) if is_fkm(path) else read_libsvm(path)
    model = getattr(model, "best_estimator_", model)
    if not isinstance(model, SupportVectorMachine):
        raise ValueError(f"{path} holds a {type(model).__name__}; this command takes kernel SVMs")
    if is_classifier(model) and np.array(model.classes_.tolist()).dtype.kind not in "biuf":
        raise ValueError(f"The classes in {path} are not numbers, as LIBSVM's labels must be")
    return model


def _aligned(model: Any, X: Any, path: str, zero_based: bool) -> tuple[Expansion, Any]:
    """Both with the same columns. A feature that either lacks is 0 there, as in LIBSVM."""
    expansion, width = model._expansion, model.n_features_in_
    if not isinstance(basis := expansion.basis, ComputedOperator):
        if X.shape[1] <= model.support_.max(initial=0) + 1:
            raise ValueError(f"{path} needs a precomputed kernel value for each training row")
        return expansion, with_width(X[:, 1 : width + 1], width)
    has_zero = X.indices.min(initial=1) == 0
    if has_zero and not (zero_based or hasattr(model, "first_index_")):
        raise ValueError(
            f"{path} uses index 0. If that is the model's first column, pass --zero-based."
        )
    if getattr(model, "first_index_", not zero_based):
        X = hstack([with_width(X[:, 1:], width), X[:, :1]], "csr") if has_zero else X[:, 1:]
    X = with_width(X, width)
    if X.shape[1] > width:
        basis = bind_steps(basis.steps, with_width(to_matrix(basis.left), X.shape[1]))
    return replace(expansion, basis=basis), X


def _inlier_probabilities(scores: Array, marks: Array) -> Array:
    inlier = np.clip(marks.searchsorted(scores, "right") / len(marks), 0.001, 0.999)
    return np.c_[inlier, 1 - inlier]


def _predict(model: Any, X: Any, options: Namespace) -> tuple[Array, str, Array | None]:
    """The predictions, and the heading and values of the probabilities if there are any."""
    expansion, X = _aligned(model, X, options.data, options.zero_based)
    if is_classifier(model):
        voter = replace(model._model, expansion=expansion, by_probability=False)
        labels = np.array(model.classes_.tolist(), float)
        if not options.probability:
            return np.array(voter.predict(X, None).tolist(), float), "", None
        order = np.arange(len(labels)) if voter.order is None else voter.order
        chances, heading = voter.probabilities(X, None)[:, order], _words(labels[order])
        return labels[order][chances.argmax(axis=1)], f"labels {heading}", chances
    scores = expansion.scores(X, None)[:, 0]
    if is_regressor(model):
        return scores, "", None
    chances = _inlier_probabilities(scores, model.density_marks_) if options.probability else None
    return outlier_labels(scores), "label normal outlier", chances


def _words(values: Array) -> str:
    return " ".join(f"{value:.17g}" for value in values.tolist())


def run(options: Namespace) -> None:
    check_output(options.output, options.data, options.model)
    model, notes = _load(options.model), []
    calibrated = any(hasattr(model, name) for name in ("noise_scale_", "density_marks_"))
    calibrated = calibrated or (is_classifier(model) and model._model.sigmoids is not None)
    if options.probability and not calibrated:
        raise ValueError(f"{options.model} has no probabilities. Train it with -b 1.")
    if calibrated and not options.probability:
        notes.append("Model supports probability estimates, but disabled in prediction.")
    X, y = read_data(options.data)
    predicted, heading, chances = _predict(model, X, options)
    lines = _words(predicted).split()
    if chances is not None:
        rows = (" ".join(f"{p:g}" for p in row) for row in chances.tolist())
        lines = [heading, *(f"{label} {row}" for label, row in zip(lines, rows, strict=True))]
    write_lines(options.output, lines)
    if is_regressor(model):
        notes += [LAPLACE.format(model.noise_scale_)] if options.probability else []
        scores = regression_scores(predicted, y)
        notes += [f"{name} = {score:g} (regression)" for name, score in scores.items()]
    else:
        right = np.count_nonzero(predicted == y)
        notes.append(f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)")
    for note in [] if options.quiet else notes:
        print(note)
