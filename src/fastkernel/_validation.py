"""Checks of estimators' inputs. Plain numbers take a short way past scikit-learn's validation."""

import functools
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_random_state,
    column_or_1d,
    validate_data,
)

from ._core import Array
from .kernels._data import MAX_NORM, Matrix, as_matrix, check_finite, is_plain, is_sparse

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


def _plain_frame(X: Any) -> tuple[Any, list[str] | None]:
    """A pandas DataFrame of numbers with distinct names, as an array and those; or X and None."""
    if hasattr(X, "iloc") and X.ndim == 2 and X.size and X.columns.is_unique:
        names, types = X.columns.tolist(), set(X.dtypes.tolist())
        numbers = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in types)
        if numbers and all(type(name) is str for name in names):
            return X.to_numpy(np.result_type(*types)), names
    return X, None


def check_features(estimator: Any, X: Any, *, reset: bool, canonical: bool = True) -> Matrix:
    """Record or check the features' number and names. Operators check the values."""
    values, names = (as_matrix(X, canonical=canonical), None) if is_sparse(X) else _plain_frame(X)
    if is_plain(values) or is_sparse(values):
        if reset:
            estimator.n_features_in_ = values.shape[1]
            vars(estimator).pop("feature_names_in_", None)
            if names:
                estimator.feature_names_in_ = np.array(names, object)
        known = getattr(estimator, "feature_names_in_", None)
        same_names = names == (None if known is None else known.tolist())
        if same_names and values.shape[1] == getattr(estimator, "n_features_in_", None):
            return values
    if is_sparse(X):
        validate_data(estimator, values, reset=reset, skip_check_array=True)
        return values
    return as_matrix(validate_data(estimator, X, reset=reset))


def require_y(estimator: Any, y: Any) -> None:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )


def check_lengths(n_samples: int, n_targets: int) -> None:
    if n_targets != n_samples:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_samples} and {n_targets}"
        )


def _as_column(estimator: Any, y: Any, n_samples: int, several: bool = False) -> Array:
    require_y(estimator, y)
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = (
            check_array(y, ensure_2d=False, input_name="y")
            if several
            else column_or_1d(y, warn=True)
        )
    check_lengths(n_samples, len(y))
    return y


def check_labels(estimator: Any, y: Any, n_samples: int) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    y = _as_column(estimator, y, n_samples)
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


def check_targets(estimator: Any, y: Any, n_samples: int, several: bool = False) -> Array:
    """With `several`, y may have a column for each target."""
    targets = np.asarray(_as_column(estimator, y, n_samples, several), np.float64)
    check_finite(targets, "y")
    if np.abs(targets).max() > MAX_NORM**0.5:
        raise ValueError("y contains values too large to square in float64; rescale it")
    return targets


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


class Labelled(NamedTuple):
    """The classes that have any weight, and the rows in terms of them."""

    classes: Array
    class_weights: Array
    labels: Array  # −1 for a row of no weight
    sample_weight: Array | None

    def rest_weight(self) -> float:
        """The weight of the negative side in one against the rest.

        As in LIBLINEAR, with many classes a class's weight counts only in its own problem.
        """
        return float(self.class_weights[0]) if len(self.classes) == 2 else 1.0

    def weights(self) -> Array:
        """Each row's sample weight times its class's."""
        weights = np.append(self.class_weights, 0)[self.labels]
        return weights if self.sample_weight is None else weights * self.sample_weight


def check_classes(estimator: Any, y: Any, sample_weight: Any, n_samples: int) -> Labelled:
    classes, labels = check_labels(estimator, y, n_samples)
    sample_weight = check_sample_weight(sample_weight, n_samples)
    totals = np.bincount(labels, sample_weight)
    multipliers = class_weights(estimator.class_weight, classes, totals)
    present = totals * multipliers > 0
    if present.sum() < 2:
        raise ValueError(
            f"The number of classes has to be greater than one; got {present.sum()} class"
            + ("" if present.all() else " with non-zero weight")
        )
    if not present.all():
        labels = np.where(present, present.cumsum() - 1, -1)[labels]
    if sample_weight is not None:
        labels[sample_weight == 0] = -1
    return Labelled(classes[present], multipliers[present], labels, sample_weight)


def check_unlabelled(sample_weight: Any, n_samples: int) -> Labelled:
    """Rows that have no classes, as one class."""
    weights, labels = check_sample_weight(sample_weight, n_samples), np.zeros(n_samples, np.intp)
    if weights is not None:
        labels[weights == 0] = -1
    return Labelled(np.zeros(1), np.ones(1), labels, weights)


def check_batch(
    estimator: Any, y: Any, classes: Any, sample_weight: Any, n_samples: int
) -> Labelled:
    """A batch of a stream, in terms of all the stream's classes."""
    known = getattr(estimator, "classes_", None)
    if classes is None and known is None:
        raise ValueError("classes must be passed on the first call to partial_fit")
    classes = known if classes is None else np.unique(classes)
    if known is not None and not np.array_equal(classes, known):
        raise ValueError(f"classes={classes} is not the same as on the last call: {known}")
    if len(classes) < 2:
        raise ValueError(
            f"The number of classes has to be greater than one; got {len(classes)} class"
        )
    if not isinstance(estimator.class_weight, dict | None):
        raise ValueError(
            f"class_weight={estimator.class_weight!r} is not supported for partial_fit, which "
            "cannot know the classes' frequencies. Pass a dict."
        )
    seen, labels = check_labels(estimator, y, n_samples)
    sample_weight = check_sample_weight(sample_weight, n_samples)
    # `fit` leaves a class of no weight out of `classes_`, and its rows still count for nothing.
    weights = estimator.class_weight or {}
    counted = np.array([weights.get(label, 1) != 0 for label in seen.tolist()])
    counted &= np.bincount(labels, sample_weight) > 0
    if len(unknown := seen[counted & ~np.isin(seen, classes)]):
        raise ValueError(f"y has labels that are not in classes: {unknown}")
    labels = np.where(np.isin(seen, classes), np.searchsorted(classes, seen), -1)[labels]
    weights = {label: weight for label, weight in weights.items() if weight or label in classes}
    multipliers = class_weights(weights, classes, np.ones(len(classes)))
    if sample_weight is not None:
        labels[sample_weight == 0] = -1
    return Labelled(classes, multipliers, labels, sample_weight)


def seed_of(random_state: Any) -> int:
    """An integer seed from None, an integer or a RandomState."""
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def one_against_rest(n_classes: int) -> Array:
    """The class that each binary problem tells from the rest."""
    return np.arange(n_classes) if n_classes > 2 else np.array([1])
