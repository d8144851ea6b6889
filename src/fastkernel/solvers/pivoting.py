"""Randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber, 2022), a block at a time."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky

from .._core import Array
from ..kernels._operator import Operator
from .dense import beside_blas, product, subtract_product, whiten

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
    inner, outer = inner.copy(), product(residual, residual.T)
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


def growing_factors(
    operator: Operator,
    rows: Array,
    rank: int,
    rng: np.random.Generator,
    importance: Array | float = 1.0,
    n_judges: int | None = None,
) -> Iterator[Factor]:
    """The factor after each block. It ends short of `rank` at rounding, or before it overshoots.

    Proposals are drawn by their residual times `importance`, and judged on `n_judges` random rows.
    """
    n, diagonal = len(rows), operator.diagonal(rows)
    operator = beside_blas(operator, rank)
    largest = np.abs(diagonal).max()
    floors = NEGLIGIBLE * np.maximum(diagonal, 0)
    factor, pivots = np.empty((rank, n)), np.empty(0, np.intp)
    judges = np.arange(n) if n_judges is None else np.sort(rng.permutation(n)[:n_judges])
    judged = factor if len(judges) == n else np.empty((rank, len(judges)))

    def residual(some: Array, columns: Array, known: Array, out: Array | None = None) -> Array:
        out = np.empty((len(some), len(columns))) if out is None else out
        operator.fill(rows[some], rows[columns], out)
        return subtract_product(out, factor[: len(pivots), some], known[: len(pivots)])

    while (done := len(pivots)) < rank:
        weights = np.where(diagonal > floors, diagonal, 0) * importance
        count = min(rank - done, max(done // 2, 4), LARGEST_BLOCK)
        chances = weights / (weights.sum() or 1)
        if not (draws := min(PROPOSALS * count, int(np.count_nonzero(chances)))):
            break
        proposed = rng.choice(n, draws, replace=False, p=chances)
        inner = residual(proposed, proposed, factor[:done, proposed])
        inner = (inner + inner.T) / 2
        best = _best_proposals(residual(proposed, judges, judged), inner, floors[proposed], count)
        if not best:
            diagonal[proposed] = 0
            continue
        new = residual(proposed[best], np.arange(n), factor, factor[done : done + len(best)])
        whiten(cholesky(inner[best][:, best], check_finite=False), new)
        judged[done : done + len(best)] = new[:, judges]
        left = diagonal - np.einsum("ij,ij->j", new, new)
        if left.min() < -OVERSHOOT * largest:  # an indefinite kernel, or one rounded to float32
            lefts = np.vstack([diagonal, diagonal - (new * new).cumsum(axis=0)])
            safe = max(int(np.count_nonzero(lefts.min(axis=1) >= -OVERSHOOT * largest)) - 1, 0)
            pivots = np.append(pivots, proposed[best[:safe]])
            yield Factor(pivots, factor[: len(pivots)], abs(lefts[safe]).max() < ROUNDED * largest)
            return
        diagonal = left
        diagonal[proposed[best]], pivots = 0, np.append(pivots, proposed[best])
        yield Factor(pivots, factor[: len(pivots)], True)
    if not len(pivots):
        yield Factor(pivots, factor[:0], not operator.block(rows[:100], rows[:100]).any())


def pivoted_cholesky(
    operator: Operator, rows: Array, rank: int, rng: np.random.Generator
) -> Factor:
    """The last of `growing_factors`."""
    return deque(growing_factors(operator, rows, rank, rng), 1)[0]
