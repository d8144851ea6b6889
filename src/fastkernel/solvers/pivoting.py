"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022), a block at a time."""

import numpy as np

from .._core import Array
from ..kernels._operator import Operator

PROPOSALS = 3  # for each pivot; keeping the best guards against outliers, which are drawn too often
LARGEST_BLOCK = 48
NEGLIGIBLE = 1e-11  # of a row's diagonal; a residual below this is rounding


def _best_proposals(residual: Array, inner: Array, floors: Array, count: int) -> list[int]:
    """Greedily, the rows of the residual matrix that each take most from its trace."""
    inner, outer = inner.copy(), residual @ residual.T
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
) -> tuple[Array, Array]:
    """Pivots, as positions in `rows`, and F with K[rows, rows] ≈ FᵀF. F[:, pivots] is triangular.

    There are fewer than `rank` pivots if those already leave nothing but rounding.
    """
    diagonal = operator.diagonal(rows)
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
        diagonal = diagonal - np.einsum("ij,ij->j", new, new)
        diagonal[proposed[best]], pivots = 0, np.append(pivots, proposed[best])
    return pivots, factor[: len(pivots)]
