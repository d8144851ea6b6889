"""Adaptive filters. An operator's rows are the stored centres, and then a batch."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import blas, solve_triangular

from .._core import Array, engine
from ..kernels._operator import Operator
from .dense import factorise, solve_factored, subtract_product, whiten
from .limits import Progress
from .pivoting import OVERSHOOT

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
    The lower triangle of `moments` is the sum over all rows of [f, y] times its transpose.
    """

    alpha: float
    root: Array = field(default_factory=lambda: np.zeros((0, 0)))
    moments: Array = field(default_factory=lambda: np.zeros((1, 1)))

    def coefficients(self) -> Array:
        """NaN if alpha is lost in rounding."""
        lower, targets = self.moments[:-1, :-1].copy("F"), self.moments[-1:, :-1].T
        if not (len(lower) and factorise(lower, self.alpha)):
            return np.full(len(lower), np.nan)
        return solve_triangular(self.root, solve_factored(lower, targets)[:, 0], check_finite=False)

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
        centres, self.moments = np.arange(old), self.moments.copy("F")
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
            blas.dsyrk(1, block.T, 1, self.moments, trans=True, lower=True, overwrite_c=True)
            if progress:
                progress(len(part), np.nan)
        return centres

    def _grow(self, columns: Array) -> None:
        old, size = len(self.root), len(columns)
        self.root = np.pad(self.root, (0, size - old))
        self.root[:, old:] = columns
        moments = np.zeros((size + 1, size + 1), order="F")
        moments[:old, :old], moments[-1, :old] = self.moments[:-1, :-1], self.moments[-1, :-1]
        self.moments = moments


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
