"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022), a block at a time."""

from typing import NamedTuple

import numpy as np

from .._core import Array
from ..kernels._operator import Operator

PROPOSALS = 3  # for each pivot; keeping the best guards against outliers, which are drawn too often
LARGEST_BLOCK = 48
DEPENDENT = 1e-3  # of a block's largest pivot; a smaller one would magnify rounding
NEGLIGIBLE = 1e-11  # of a row's diagonal; a residual below this is rounding
# Of the largest diagonal: how negative a residual may get, and how much may then be left.
OVERSHOOT, ROUNDED = 1e-4, 0.02


class Factor(NamedTuple):
    pivots: Array  # positions in the rows
    values: Array  # F, with K ≈ FᵀF; F[:, pivots] is triangular
    definite: bool  # false if the kernel showed itself to be indefinite


def _best_proposals(residual: Array, inner: Array, floors: Array, count: int) -> list[int]:
    """Greedily, the rows of the residual matrix that each take most from its trace."""
    inner, outer = inner.copy(), residual @ residual.T
    floors = np.maximum(floors, DEPENDENT * inner.diagonal().max())
    chosen: list[int] = []
    for _ in range(count):
        usable = inner.diagonal() > floors
        if not usable.any():
            break
        best = int(
            np.argmax(
                np.where(usable, outer.diagonal() / np.where(usable, inner.diagonal(), 1), -np.inf)
            )
        )
        chosen.append(best)
        share, cross = inner[best] / inner[best, best], outer[best].copy()
        inner -= np.outer(share, inner[best])
        cross -= share * cross[best] / 2
        outer -= np.outer(share, cross) + np.outer(cross, share)
    return chosen


def pivoted_cholesky(
    operator: Operator, rows: Array, rank: int, rng: np.random.Generator
) -> Factor:
    """There are fewer than `rank` pivots if those leave only rounding, or more would overshoot."""
    diagonal = operator.diagonal(rows)
    largest = np.abs(diagonal).max()
    floors = NEGLIGIBLE * np.maximum(diagonal, 0)
    factor, pivots = np.empty((rank, len(rows))), np.empty(0, np.intp)
    while (done := len(pivots)) < rank:
        weights = np.where(diagonal > floors, diagonal, 0)
        count = min(rank - done, max(done // 2, 4), LARGEST_BLOCK)
        if not (draws := min(PROPOSALS * count, int(np.count_nonzero(weights)))):
            break
        proposed = rng.choice(len(rows), draws, replace=False, p=weights / weights.sum())
        residual = operator.block(rows[proposed], rows) - factor[:done, proposed].T @ factor[:done]
        inner = (residual[:, proposed] + residual[:, proposed].T) / 2
        best = _best_proposals(residual, inner, floors[proposed], count)
        if not best:
            diagonal[proposed] = 0
            continue
        root = np.linalg.cholesky(inner[best][:, best])
        new = factor[done : done + len(best)]
        new[:] = np.linalg.inv(root) @ residual[best]
        left = diagonal - np.einsum("ij,ij->j", new, new)
        if left.min() < -OVERSHOOT * largest:  # an indefinite kernel, or one rounded to float32
            lefts = np.vstack([diagonal, diagonal - (new * new).cumsum(axis=0)])
            safe = max(int(np.count_nonzero(lefts.min(axis=1) >= -OVERSHOOT * largest)) - 1, 0)
            pivots = np.append(pivots, proposed[best[:safe]])
            return Factor(pivots, factor[: len(pivots)], abs(lefts[safe]).max() < ROUNDED * largest)
        diagonal = left
        diagonal[proposed[best]], pivots = 0, np.append(pivots, proposed[best])
    definite = len(pivots) > 0 or not operator.block(rows[:100], rows[:100]).any()
    return Factor(pivots, factor[: len(pivots)], definite)
