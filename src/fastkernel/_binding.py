"""From an estimator's `kernel`, `gamma`, `degree` and `coef0` to an operator on its data."""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from ._checks import check_number, check_option, user_level
from ._core import Array, Rows
from ._validation import check_features
from .kernels import Kernel, Linear
from .kernels._builtin import NAMES, check_kernel, parameters_of
from .kernels._computed import ComputedOperator
from .kernels._data import as_rows, check_rows, prefers_sparse
from .kernels._gram import KernelLike, is_function, resolve
from .kernels._linear import LinearOperator
from .kernels._operator import Operator
from .kernels._spread import Spread, spread_of
from .kernels._supplied import CallableOperator, StoredOperator, as_items

# Column means that carry this many times the variance within columns make "scale" meaningless.
MEANS_DOMINATE = 100
SMALL_W = 1 << 20


class Remote(ABC):
    """A training matrix whose rows are on other machines."""

    shape: tuple[int, int]
    n_features: int
    header: Any  # a matrix or DataFrame with its columns and no rows

    def __len__(self) -> int:
        return self.shape[0]

    @abstractmethod
    def __getitem__(self, rows: Array) -> Any:
        """Bring these rows here."""

    @abstractmethod
    def spread(self, weights: Array) -> Spread: ...

    @abstractmethod
    def operator(self, kernel: Kernel, threads: int, shiftable: bool) -> Operator: ...


class KernelEstimator(BaseEstimator):
    """An estimator with a `kernel` parameter."""

    kernel: KernelLike

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags


def check_kernel_parameters(estimator: Any) -> None:
    check_kernel(estimator.kernel)
    check_number("degree", estimator.degree, at_least=0, integer=True)
    check_number("coef0", estimator.coef0)
    if isinstance(estimator.gamma, str):
        check_option("gamma", estimator.gamma, ("scale", "auto"))
    else:
        check_number("gamma", estimator.gamma, at_least=0)


def check_input(estimator: Any, X: Any, fitted: Operator | None = None) -> Any:
    """X as the kernel takes it: a matrix, or any collection for a function."""
    reset = fitted is None
    if isinstance(X, Remote):
        validate_data(estimator, X.header, skip_check_array=True)
        return X
    items = is_function(estimator.kernel) if reset else isinstance(fitted, CallableOperator)
    return (check_items if items else check_features)(estimator, X, reset=reset)


def scores_of(estimator: Any, X: Any) -> Array:
    """The outputs of an estimator whose `_model` is an expansion."""
    if not hasattr(estimator, "_model"):
        check_is_fitted(estimator, "_model")
    X = check_input(estimator, X, estimator._model.basis)
    return estimator._model.scores(X, estimator.n_jobs)


def check_items(estimator: Any, X: Any, *, reset: bool) -> Any:
    if isinstance(X, list) and not reset and hasattr(estimator, "n_features_in_"):
        X = np.asarray(X)  # a function that was fitted on a matrix expects one
    if len(getattr(X, "shape", ())) == 2:
        validate_data(estimator, X, reset=reset, skip_check_array=True)
    elif reset:
        for name in ("n_features_in_", "feature_names_in_"):
            vars(estimator).pop(name, None)
    return as_items(X)


def scale_gamma(data: Rows | Remote, sample_weight: Array | None, distances: bool) -> float:
    n = data.shape[0] if isinstance(data, Remote) else len(data.norms)
    weights = np.ones(n) if sample_weight is None else sample_weight / sample_weight.max()
    *_, within, between = (
        data.spread(weights) if isinstance(data, Remote) else spread_of(data, weights)
    )
    if within + between == 0:
        return 1.0
    gamma = 1 / (data.n_features * (within + between))
    if not np.isfinite(gamma):
        raise ValueError("X varies too little for gamma='scale' to fit in float64; rescale it")
    if distances and between > MEANS_DOMINATE * within > 0:
        warnings.warn(
            f"gamma='scale' is {gamma:.3g}, which is probably far too small: the differences "
            f"between column means make up {between / (within + between):.2%} of the variance "
            "that it is based on. Centre or standardise the columns of X, or set gamma.",
            stacklevel=user_level(),
        )
    return gamma


def takes_gamma(kernel: KernelLike) -> bool:
    return isinstance(kernel, str) and kernel in NAMES and "gamma" in parameters_of(kernel)


def gamma_of(estimator: Any, X: Any, sample_weight: Array | None) -> float:
    """The value that `gamma` stands for, for a kernel that takes it."""
    return _resolve(estimator, checked_rows(X, "X"), sample_weight)[1]


def _resolve(
    estimator: Any, data: Rows | Remote, sample_weight: Array | None
) -> tuple[Kernel, float]:
    """The estimator's built-in kernel as an object, and the value that `gamma` stands for."""
    kernel, gamma = estimator.kernel, 0.0
    if isinstance(kernel, Kernel):
        return kernel, gamma
    names = parameters_of(kernel)
    if not isinstance(estimator.gamma, str):
        gamma = estimator.gamma
    elif estimator.gamma == "auto":
        gamma = 1 / data.n_features
    elif "gamma" in names:
        gamma = scale_gamma(data, sample_weight, "coef0" not in names)
    values = {"gamma": gamma, "degree": estimator.degree, "coef0": estimator.coef0}
    return NAMES[kernel](**{name: values[name] for name in names}), gamma


def bind(
    estimator: Any,
    X: Any,
    sample_weight: Array | None,
    threads: int,
    *,
    svm: bool,
    shiftable: bool = True,
) -> tuple[Operator, float]:
    """The operator on the checked training data, and the value that `gamma` stands for.

    An `svm` needs a symmetric kernel. It is `shiftable` if its coefficients sum to zero.
    """
    if is_function(estimator.kernel):
        return CallableOperator(estimator.kernel, X), 0.0
    if estimator.kernel == "precomputed":
        return StoredOperator.from_user(X, threads, symmetric=svm), 0.0
    data = checked_rows(X, "X")
    kernel, gamma = _resolve(estimator, data, sample_weight)
    return _computed(kernel, data, "X", threads, shiftable if svm else None), gamma


def checked_rows(X: Any, name: str) -> Rows | Remote:
    if isinstance(X, Remote):
        return X
    data = as_rows(X, np.float64, prefers_sparse(X))
    check_rows(data, name)
    return data


def _computed(
    kernel: Kernel, data: Rows | Remote, name: str, threads: int, shiftable: bool | None
) -> Operator:
    if isinstance(data, Remote):
        return data.operator(kernel, threads, bool(shiftable))
    # Hashed features can make w itself far larger than the data.
    narrow = data.n_features <= max(data.values.size, SMALL_W)
    if shiftable is not None and kernel == Linear() and narrow:
        return LinearOperator(data, threads, shiftable)
    operator = ComputedOperator(kernel.steps(), data, threads)
    operator.check(name)
    return operator


def pairwise_kernel(
    kernel: KernelLike, X: Any, kernel_params: dict[str, Any] | None = None, **named: Any
) -> KernelLike:
    """The kernel with its parameters, of which a name takes those in `named` that it has."""
    check_kernel(kernel)
    if kernel_params and not is_function(kernel):
        raise ValueError(f"kernel_params is only for a kernel function, not for {kernel!r}")
    names = parameters_of(kernel) if isinstance(kernel, str) and kernel in NAMES else []
    given = {name: named[name] for name in names if named.get(name) is not None}
    return resolve(kernel, kernel_params or given, X)


def kernel_of(estimator: Any, X: Any) -> KernelLike:
    """For an estimator whose parameters are those of `sklearn.metrics.pairwise_kernels`."""
    named = {name: getattr(estimator, name) for name in ("gamma", "degree", "coef0")}
    return pairwise_kernel(estimator.kernel, X, getattr(estimator, "kernel_params", None), **named)


def operator_on(
    kernel: KernelLike, X: Any, threads: int, shiftable: bool | None = None, name: str = "X"
) -> Operator:
    """Unless `shiftable` is None, the linear kernel's products go through w."""
    if isinstance(kernel, Kernel):
        return _computed(kernel, checked_rows(X, name), name, threads, shiftable)
    if isinstance(kernel, str):
        return StoredOperator.from_user(X, threads)
    return CallableOperator(kernel, X)
