"""Mercer's condition on a sample: is the Gram matrix symmetric and positive semi-definite?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import check_memory, check_number
from .._core import Array
from ._data import as_matrix, chunks
from ._gram import KernelLike, gram, is_function
from ._supplied import as_items, count, take

MAX_ROWS = 20_000
ALL_EIGENVALUES = 1500  # rows; above this, a Cholesky factor is several times cheaper
TOLERANCES = {np.float64: 1e-10, np.float32: 1e-6}  # well above what rounding leaves


@dataclass(frozen=True)
class MercerResult:
    """True in an `if` when the matrix is symmetric and positive semi-definite."""

    symmetric: bool
    smallest_eigenvalue: float  # of the symmetric part
    largest_eigenvalue: float  # in size
    threshold: float  # how far below zero rounding may have put an eigenvalue

    def __bool__(self) -> bool:
        return self.symmetric and self.smallest_eigenvalue >= -self.threshold


def _symmetrise(K: Array) -> float:
    """Replace K by its symmetric part. Returns the largest asymmetry, relative to K's size."""
    worst = size = 0.0
    parts = chunks(len(K), 1, 256)
    for number, down in enumerate(parts):
        for across in parts[number:]:
            one, other = K[down, across], K[across, down].T
            worst, size = max(worst, np.abs(one - other).max()), max(size, np.abs(one).max())
            mean = (one + other) / 2
            K[down, across], K[across, down] = mean, mean.T
    return worst and worst / max(size, worst)


def _extreme_eigenvalues(K: Array, tol: float) -> tuple[float, float]:
    """The least, and the largest in size. K is overwritten."""
    from scipy.linalg import eigvalsh, lapack
    from scipy.sparse.linalg import LinearOperator, eigsh

    if len(K) <= ALL_EIGENVALUES:
        values = eigvalsh(K.T, overwrite_a=True, check_finite=False)
        return values[0], np.abs(values).max()
    if not K.any():
        return 0.0, 0.0
    start = np.random.default_rng(0).normal(size=len(K))
    largest = abs(eigsh(K, 1, v0=start, tol=1e-6, return_eigenvectors=False)[0])
    # K + shift has a factor just when the shift covers the least eigenvalue, which is then the
    # largest of the inverse. LAPACK overwrites one triangle, and the other restores it.
    diagonal, shift = K.diagonal().copy(), max(tol, 1e-13) * largest
    while True:
        np.fill_diagonal(K, diagonal + shift)
        factor, failed = lapack.dpotrf(K.T, overwrite_a=True, clean=False)
        if not failed:
            break
        for part in chunks(len(K), 1, 256):
            K[part, : part.start] = K[: part.start, part].T
            K[part, part] = np.triu(K[part, part]) + np.triu(K[part, part], 1).T
        shift *= 30
    inverse = LinearOperator(K.shape, lambda v: lapack.dpotrs(factor, v)[0], dtype=float)
    return 1 / eigsh(inverse, 1, v0=start, tol=1e-3, return_eigenvectors=False)[0] - shift, largest


def check_mercer(
    kernel: KernelLike, X: Any, *, tol: float | None = None, **params: Any
) -> MercerResult:
    """Whether the kernel's Gram matrix on X is symmetric and positive semi-definite.

    A failure proves that the kernel is not an inner product. A pass holds only for these rows.

    Parameters
    ----------
    kernel, **params
        As for `gram`.
    X : up to 20,000 rows, all of which are used
    tol : float, optional
        An eigenvalue counts as negative below −tol times the largest. The default is 1e-10, or
        1e-6 for a function or a precomputed matrix whose values are float32.
    """
    X = as_items(X) if is_function(kernel) else as_matrix(X)
    n = count(X)
    if not 0 < n <= MAX_ROWS:
        raise ValueError(f"check_mercer takes 1 to {MAX_ROWS} rows, got {n}; pass a sample of X")
    check_memory(8.0 * n * n, f"The Gram matrix of {n} rows", "Pass a sample of X.")
    supplied = X if kernel == "precomputed" else None
    if callable(kernel) and is_function(kernel):
        supplied = kernel(take(X, slice(2)), take(X, slice(2)), **params)
    else:
        X = X.astype(np.float64)  # a copy, so that a precomputed matrix can be overwritten
    if tol is None:
        tol = TOLERANCES[
            np.float32 if getattr(supplied, "dtype", None) == np.float32 else np.float64
        ]
    check_number("tol", tol, at_least=0)
    K = np.ascontiguousarray(gram(X, None, kernel, **params))
    symmetric = _symmetrise(K) <= 10 * tol
    smallest, largest = _extreme_eigenvalues(K, tol)
    return MercerResult(bool(symmetric), float(smallest), float(largest), float(tol * largest))
