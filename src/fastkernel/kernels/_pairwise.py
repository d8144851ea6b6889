"""The kernel functions of `sklearn.metrics.pairwise`, with the same signatures and defaults."""

from typing import Any

from .._core import Array
from ._data import chunks, is_sparse
from ._gram import gram

STRIP_VALUES = 1 << 24


def _products(kernel: str, X: Any, Y: Any, dense_output: bool) -> Any:
    if dense_output or not (is_sparse(X) and (Y is None or is_sparse(Y))):
        return gram(X, Y, kernel)
    from scipy.sparse import vstack

    # A sparse result is asked for when the dense one would not fit, so it is built in strips.
    X = X.tocsr()
    Y = X if Y is None else Y
    strips = chunks(X.shape[0], Y.shape[0], STRIP_VALUES)
    return vstack([type(X)(gram(X[part], Y, kernel)) for part in strips], "csr")


def linear_kernel(X: Any, Y: Any = None, dense_output: bool = True) -> Any:
    """x·y. Sparse inputs give a sparse result if `dense_output` is false."""
    return _products("linear", X, Y, dense_output)


def cosine_similarity(X: Any, Y: Any = None, dense_output: bool = True) -> Any:
    """x·y / ‖x‖‖y‖. Sparse inputs give a sparse result if `dense_output` is false."""
    return _products("cosine", X, Y, dense_output)


def polynomial_kernel(
    X: Any, Y: Any = None, degree: float = 3, gamma: float | None = None, coef0: float = 1
) -> Array:
    """(gamma x·y + coef0)^degree. gamma defaults to 1 / n_features."""
    return gram(X, Y, "poly", degree=degree, gamma=gamma, coef0=coef0)


def sigmoid_kernel(X: Any, Y: Any = None, gamma: float | None = None, coef0: float = 1) -> Array:
    """tanh(gamma x·y + coef0). gamma defaults to 1 / n_features."""
    return gram(X, Y, "sigmoid", gamma=gamma, coef0=coef0)


def rbf_kernel(X: Any, Y: Any = None, gamma: float | None = None) -> Array:
    """exp(−gamma ‖x − y‖²). gamma defaults to 1 / n_features."""
    return gram(X, Y, "rbf", gamma=gamma)


def laplacian_kernel(X: Any, Y: Any = None, gamma: float | None = None) -> Array:
    """exp(−gamma ‖x − y‖₁). gamma defaults to 1 / n_features."""
    return gram(X, Y, "laplacian", gamma=gamma)


def chi2_kernel(X: Any, Y: Any = None, gamma: float = 1.0) -> Array:
    """exp(−gamma Σ (x − y)² / (x + y))."""
    return gram(X, Y, "chi2", gamma=gamma)


def additive_chi2_kernel(X: Any, Y: Any = None) -> Array:
    """−Σ (x − y)² / (x + y)."""
    return gram(X, Y, "additive_chi2")
