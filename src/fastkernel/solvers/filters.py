"""Adaptive filters. An operator's rows are the stored centres, and then a batch."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack, solve_triangular

from .._core import Array, engine
from ..kernels._operator import Operator
from .dense import subtract_product, whiten
from .pivoting import OVERSHOOT

Progress = Callable[[float, float], None] | None

LMS_BLOCK = 96  # rows, whose kernel values stay in the L2 cache
RLS_BLOCK = 512
JITTER = 1e-12  # of k(x, x); it keeps the centres' matrix within float64's reach


def least_mean_squares(
    operator: Operator,
    old: Array,
    targets: Array,
    step: float,
    radius: float,
    budget: int,
    progress: Progress,
) -> tuple[Array, Array, Array]:
    """From the old coefficients: the centres, theirs, and each row's error before it was learnt."""
    size, errors = len(old), targets.copy()
    diagonal = operator.diagonal(np.arange(size + len(targets)))
    centres, coef = np.arange(budget), np.pad(old, (0, budget - size))
    for first in range(0, len(targets), LMS_BLOCK):
        part = errors[first : first + LMS_BLOCK]
        rows, updated = np.arange(len(part)) + len(old) + first, np.empty(len(part), np.intp)
        columns, before = np.concatenate([centres[:size], rows]), size
        size = engine().kernel_lms(
            operator.block(rows, columns), diagonal[columns], coef, size, part, updated, step,
            radius * radius,
        )  # fmt: skip
        if size > before:
            which, firsts = np.unique(updated, return_index=True)
            centres[before:size] = rows[firsts[which >= before]]
        if progress:
            progress(len(part), np.nan)
    return centres[:size], coef[:size].copy(), errors


@dataclass
class LeastSquares:
    """Ridge regression on each row's projection onto the centres that were there when it came.

    With rootᵀ root for the centres' kernel matrix, a row's features are f = root⁻ᵀ k(centres, x).
    `triangle` is the R of the QR decomposition of all rows [f, y], under √alpha I.
    """

    alpha: float
    root: Array = field(default_factory=lambda: np.zeros((0, 0)))
    triangle: Array = field(default_factory=lambda: np.zeros((1, 1), order="F"))

    def coefficients(self) -> Array:
        if not len(self.root):
            return np.zeros(0)
        self.triangle[-1, -1] = 1  # the size of the residual, on which nothing depends
        last = np.append(np.zeros(len(self.root)), -1)
        weights = solve_triangular(self.triangle, last, check_finite=False)[:-1]
        return solve_triangular(self.root, weights, check_finite=False)

    def learn(
        self,
        operator: Operator,
        targets: Array,
        threshold: float,
        budget: int,
        progress: Progress,
    ) -> Array:
        """Returns the centres."""
        old, alpha = len(self.root), self.alpha
        centres, self.triangle = np.arange(old), self.triangle.copy("F")
        for first in range(0, len(targets), RLS_BLOCK):
            part = targets[first : first + RLS_BLOCK]
            rows = np.arange(len(part)) + old + first
            features = whiten(self.root, operator.block(centres, rows))
            diagonal = operator.diagonal(rows)
            # Part of alpha moves to a centre's diagonal, and its row's weight makes up for that.
            moved = np.minimum(
                alpha / 2, JITTER * diagonal if threshold else np.full(len(rows), np.inf)
            )
            admitted, new = _admit(
                operator, rows, features, diagonal, moved, threshold, budget - len(centres)
            )
            block = np.vstack([features, new, part])
            if len(admitted):
                self._grow(block[:-1, admitted])
                block[:, admitted] /= np.sqrt(1 - moved[admitted] / alpha)
                centres = np.append(centres, rows[admitted])
            width = min(32, *block.shape)
            lapack.dtpqrt(0, width, self.triangle, block.T, overwrite_a=True, overwrite_b=True)
            if progress:
                progress(len(part), np.nan)
        return centres

    def _grow(self, columns: Array) -> None:
        old, size = len(self.root), len(columns)
        self.root = np.pad(self.root, (0, size - old))
        self.root[:, old:] = columns
        triangle = np.zeros((size + 1, size + 1), order="F")
        triangle[:old, :old], triangle[:old, -1] = self.triangle[:-1, :-1], self.triangle[:-1, -1]
        triangle[range(old, size), range(old, size)] = self.alpha**0.5
        self.triangle = triangle


def _admit(
    operator: Operator,
    rows: Array,
    features: Array,
    diagonal: Array,
    moved: Array,
    threshold: float,
    room: int,
) -> tuple[Array, Array]:
    """The rows, in order, that the centres before them do not nearly span, and their features."""
    left = diagonal - np.einsum("ij,ij->j", features, features)
    floors = (
        np.maximum(threshold * np.minimum(diagonal, 1), JITTER * diagonal)
        if threshold
        else np.full(len(rows), -np.inf)
    )
    hopeful = np.flatnonzero(left > floors) if room else np.empty(0, np.intp)
    residual = subtract_product(operator.block(rows[hopeful], rows), features[:, hopeful], features)
    admitted: list[int] = []
    new = np.zeros((min(len(hopeful), room), len(rows)))
    for i, row in zip(hopeful.tolist(), residual, strict=True):
        if left[i] > floors[i] and left[i] + moved[i] > 0 and (k := len(admitted)) < room:
            pivot, later = (left[i] + moved[i]) ** 0.5, slice(i + 1, None)
            new[k, i] = pivot
            new[k, later] = (row[later] - np.einsum("k,kj", new[:k, i], new[:k, later])) / pivot
            left[later] -= new[k, later] ** 2
            admitted.append(i)
    if left.min() < -OVERSHOOT * np.abs(diagonal).max():
        raise ValueError("KernelRLS needs a positive semi-definite kernel, and this one is not")
    return np.array(admitted, np.intp), new[: len(admitted)]
