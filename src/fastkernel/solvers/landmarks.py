"""Nyström features on a few landmark rows, and their moments in one pass over all rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, solve_triangular

from .._core import Array
from ..kernels._data import chunks
from ..kernels._linear import LinearOperator
from ..kernels._operator import Operator
from .dense import independent_part, whiten
from .limits import Progress
from .pivoting import OVERSHOOT, ROUNDED, pivoted_cholesky

BATCH_VALUES = 1 << 23  # 64 MB
MOST_AXES = 5000
CANDIDATES, ENOUGH = 4, 10  # for each landmark: at the least, and where more gain little


def candidates(rank: int) -> int:
    """Rows to choose landmarks from."""
    return max(min(BATCH_VALUES // (rank + 300), ENOUGH * rank + 1000), CANDIDATES * rank)


class Landmarks(NamedTuple):
    """The features root⁻ᵀ k(rows, x), where rootᵀ root = K[rows, rows]."""

    operator: Operator
    rows: Array
    root: Array
    definite: bool = True

    @classmethod
    def among(cls, operator: Operator, rows: Array) -> "Landmarks":
        """Those of the rows that the others do not span."""
        order, factor = independent_part(operator.square(rows))
        diagonal, rank = operator.diagonal(rows[order]), len(factor)
        left, largest = diagonal - np.einsum("ij,ij->j", factor, factor), np.abs(diagonal).max()
        # Rounding, such as a float32 matrix has, overshoots only at the smallest pivots.
        if left.min() < -OVERSHOOT * largest:
            rank = int(np.count_nonzero(factor.diagonal() ** 2 > OVERSHOOT * largest))
            left = diagonal - np.einsum("ij,ij->j", factor[:rank], factor[:rank])
        unspanned = operator.block(rows[:100], rows[:100]).any() and not rank
        definite = left.min() >= -ROUNDED * largest and not unspanned
        return cls(operator, rows[order[:rank]], factor[:rank, :rank].copy(), definite)

    @classmethod
    def pivoted(cls, operator: Operator, rank: int, rng: np.random.Generator) -> "Landmarks":
        """Chosen by randomly pivoted Cholesky, from a sample of the rows if there are many."""
        rows = rng.choice(operator.shape[0], min(operator.shape[0], candidates(rank)), False)
        pivots, factor, definite = pivoted_cholesky(operator, rows := np.sort(rows), rank, rng)
        return cls(operator, rows[pivots], np.triu(factor[:, pivots]), definite)

    @classmethod
    def axes(cls, operator: Operator, most: int) -> "Landmarks | None":
        """For a linear kernel on up to `most` features: those features themselves."""
        if not (
            isinstance(operator, LinearOperator)
            and (d := operator.left.n_features) <= min(most, MOST_AXES)
        ):
            return None
        return cls(operator.axes(), np.arange(d), np.eye(d))

    def kernel_values(self, batch: Array, out: Array) -> None:
        self.operator.fill(self.rows, batch, out)

    def features(self, batch: Array, out: Array) -> None:
        self.kernel_values(batch, out)
        whiten(self.root, out)

    def moments_with(
        self, columns: Array, whitened: bool, rows: Array, weights: Array | None, centred: bool,
        progress: Progress = None,
    ) -> tuple[Array, Array]:  # fmt: skip
        """`moments` of the features, or else of the kernel values, followed by these columns."""
        parts = [
            (len(self.rows), self.features if whitened else self.kernel_values),
            (columns.shape[1], lambda batch, out: np.copyto(out, columns[batch].T)),
        ]
        return moments(parts, rows, weights, centred, progress)

    def dual(self, weights: Array) -> Array:
        """The coefficients of kernel values that equal these weights of features."""
        return solve_triangular(self.root, weights, check_finite=False) if weights.size else weights


def moments(
    parts: Sequence[tuple[int, Callable[[Array, Array], object]]],
    rows: Array,
    weights: Array | None,
    centred: bool,
    progress: Progress,
) -> tuple[Array, Array]:
    """Σ w f fᵀ, about the mean if `centred`, and the mean of f.

    A part is a number of entries of f, and a function that fills them in for a batch of rows.
    """
    ends = np.cumsum([size for size, _ in parts])
    size = int(ends[-1]) + 1  # with a constant entry, whose moments are the sums
    total = np.zeros((size, size), order="F")
    pieces = chunks(len(rows), 1, min(max(BATCH_VALUES // size, 512), 1 << 14))
    buffer = np.empty(size * len(rows[pieces[0]]))
    for batch in (rows[piece] for piece in pieces):
        block = buffer[: size * len(batch)].reshape(size, -1)
        for (height, fill), end in zip(parts, ends, strict=True):
            fill(batch, block[end - height : end])
        block[-1] = 1
        if weights is not None:
            block *= np.sqrt(weights[batch])
        blas.dsyrk(1, block.T, 1, total, trans=True, lower=True, overwrite_c=True)
        if progress:
            progress(len(batch) / len(rows), np.nan)
    sums, mean = total[-1].copy(), total[-1, :-1] / total[-1, -1]
    if centred:
        blas.dsyr(-1 / sums[-1], sums, lower=True, a=total, overwrite_a=True)
    for piece in chunks(size, 1, 256):
        total[piece, piece] += np.tril(total[piece, piece], -1).T
        total[piece, piece.stop :] = total[piece.stop :, piece].T
    return total.T[:-1, :-1], mean
