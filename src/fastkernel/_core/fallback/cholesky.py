"""A Cholesky factor A = UᵀU in the upper triangle, from which variables can be dropped."""

import numpy as np
from scipy.linalg import cho_solve, lapack, qr_insert

from ..structures import Array


def cholesky(matrix: Array) -> bool:
    matrix[:], failure = lapack.dpotrf(matrix)
    return failure == 0


def cholesky_solve(factor: Array, x: Array) -> None:
    x[:] = cho_solve((factor.T, True), x, check_finite=False)


def cholesky_drop(factor: Array, dropped: int) -> None:
    below = slice(dropped + 1, None)
    size = len(factor) - dropped - 1
    if size:  # rotate the dropped row into the rows below it
        factor[below, below] = qr_insert(
            np.eye(size), factor[below, below], factor[dropped, below], size, check_finite=False
        )[1][:size]
    factor[dropped] = factor[:, dropped] = 0
    factor[dropped, dropped] = 1
