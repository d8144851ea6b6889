"""Checks of estimators' inputs. Plain arrays take a short way past scikit-learn's validation."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d, validate_data

from ._core import Array
from .kernels._data import Matrix, as_matrix, check_finite, is_sparse

Method = TypeVar("Method", bound=Callable[..., Any])

MAX_CLASSES = 4096


def all_or_nothing(fit: Method) -> Method:
    """A fit that fails, or is interrupted, leaves the estimator as it was."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


def check_features(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """Record or check the features' number and names. Operators check the values."""
    plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"
    if plain and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    if is_sparse(X):
        X = as_matrix(X)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X
    return as_matrix(validate_data(estimator, X, reset=reset))


def check_labels(estimator: Any, y: Any, n_samples: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if len(y) != n_samples:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_samples} and {len(y)}")
    if y.dtype.kind == "f":
        check_finite(y, "y")
    if y.dtype.kind not in "biuU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and the limit is {MAX_CLASSES}. Is it a regression "
            "target, or a column of identifiers?"
        )
    return classes, np.searchsorted(classes, y)


def _check_weights(weights: Array, name: str) -> None:
    check_finite(weights, name)
    if weights.min() < 0:
        raise ValueError(f"{name} contains negative values")
    if not weights.any():
        raise ValueError(f"{name} must contain at least one non-zero weight; all are zero")


def check_sample_weight(sample_weight: Any, n_samples: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (n_samples,)):
        raise ValueError(f"sample_weight must have shape ({n_samples},), got {weights.shape}")
    _check_weights(weights, "sample_weight")
    return np.broadcast_to(weights, n_samples)


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Each class's multiplier of C. `totals` is each one's summed sample weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        return np.divide(
            totals.sum() / present.sum(), totals, out=np.zeros(len(totals)), where=present
        )
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None, got {class_weight!r}")
    labels = classes.tolist()
    missing = [label for label in labels if label not in class_weight]
    if missing and len(labels) - len(missing) < len(class_weight):
        unknown = [label for label in class_weight if label not in labels]
        raise ValueError(
            f"The classes, {missing}, are not in class_weight, and its keys {unknown} are not in y"
        )
    weights = np.array([class_weight.get(label, 1) for label in labels], np.float64)
    _check_weights(weights, "class_weight")
    return weights
