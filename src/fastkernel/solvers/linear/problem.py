"""The linear SVM and its dual. With residuals r = targets − Xw − b,

    min ½‖w‖² + Σ loss(r),   loss(r) = max over lower ≤ β ≤ upper of βr − ε|β| − ½ ridge β²

The hinge has finite bounds and no ridge. Its square has infinite bounds and a ridge of 1 / 2C.
A classifier's row has a bound of 0 on one side. A free intercept makes Σβ = 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._core import Array, Rows, engine
from ...kernels._data import Matrix, chunks, is_sparse, to_matrix

GATHERED_SHARE = 0.1  # of the rows; for more, a pass over all is quicker than copying them


class Design:
    """The data matrix, and the products with it that solvers need."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.matrix = rows, to_matrix(rows)
        self.n, self.d = self.matrix.shape

    @cached_property
    def transposed(self) -> Matrix:
        return self.matrix.T

    def combine(self, beta: Array) -> Array:
        """Xᵀβ."""
        used = beta != 0
        if self.rows.values.size < 1 << 16 or np.count_nonzero(used) > GATHERED_SHARE * self.n:
            return self.transposed @ beta
        which = used.nonzero()[0]
        return self.matrix[which].T @ beta[which]

    def moments(self, which: Array, weights: Array) -> Array:
        """Σ weight (x, 1)(x, 1)ᵀ over these rows, for positive weights."""
        total = np.zeros((self.d + 1, self.d + 1))
        for part in chunks(len(which), self.d, max(1 << 17, 512 * self.d)):
            rows, roots = self.matrix[which[part]], np.sqrt(weights[part])
            rows = rows.toarray() if is_sparse(rows) else rows
            if roots.min() == roots.max():
                total[:-1, :-1] += roots[0] ** 2 * (rows.T @ rows)
                total[-1, :-1] += weights[part] @ rows
            else:
                rows *= roots[:, None]
                total[:-1, :-1] += rows.T @ rows
                total[-1, :-1] += roots @ rows
        total[:-1, -1], total[-1, -1] = total[-1, :-1], weights.sum()
        return total


class LinearSolution(NamedTuple):
    w: Array
    b: float
    beta: Array
    objective: float
    bound: float  # the dual objective at β
    steps: int = 0

    def merged(self, other: LinearSolution) -> LinearSolution:
        """The lower objective of the two, with the higher bound on it."""
        primal = other if other.objective <= self.objective * (1 + 1e-15) else self
        dual = other if other.bound > self.bound else self
        return primal._replace(beta=dual.beta, bound=dual.bound)

    @property
    def gap(self) -> float:
        return max(self.objective - self.bound, 0)

    def within(self, tol: float) -> bool:
        return bool(self.gap <= tol * self.objective < np.inf)


@dataclass
class LinearProblem:
    targets: Array
    prices: Array  # each row's C: positive, and all finite or all infinite
    sides: Array | None  # a classifier's ±1, or None if errors count both ways
    squared: bool
    epsilon: float = 0.0
    intercept: bool = True
    l1: bool = False  # the penalty is ‖w‖₁; for a squared loss only

    def __post_init__(self) -> None:
        self.hard = bool(np.isinf(self.prices[0]))
        self.squared &= not self.hard
        self.lower, self.upper = self._bounds(np.inf if self.squared else self.prices)

    @property
    def ridge(self) -> Any:
        return 0.5 / self.prices if self.squared else 0.0

    def _bounds(self, size: Any) -> tuple[Array, Array]:
        size = np.broadcast_to(size, len(self.targets))
        if self.sides is None:
            return -size, size.copy()
        return np.where(self.sides < 0, -size, 0.0), np.where(self.sides > 0, size, 0.0)

    @cached_property
    def scale(self) -> float:
        """The size of a typical residual before anything is fitted."""
        if self.sides is not None:
            return 1.0
        return float(np.abs(self.targets).mean()) or 1.0

    def take(self, which: Array, factor: float) -> LinearProblem:
        sides = None if self.sides is None else self.sides[which]
        targets, prices = self.targets[which], self.prices[which] * factor
        return LinearProblem(targets, prices, sides, self.squared, self.epsilon, self.intercept)

    def respond(
        self, residual: Array, change: Array, length: float, gain: Array, beta: Array
    ) -> tuple[float, float]:
        return engine().respond(
            residual, change, length, gain, self.lower, self.upper, self.epsilon, beta
        )

    def excess(self, residual: Array) -> Array:
        """By how much each row misses its margin or its tube."""
        size = np.abs(residual) if self.sides is None else residual * self.sides
        size -= self.epsilon
        return np.maximum(size, 0, out=size)

    def primal(self, w: Array, residual: Array) -> float:
        excess = self.excess(residual)
        penalty = np.abs(w).sum() if self.l1 else np.einsum("i,i", w, w) / 2
        if not self.hard:
            weighted = self.prices * excess if self.squared else self.prices
            return float(penalty + np.einsum("i,i", weighted, excess))
        return float(penalty / (1 - excess.max()) ** 2) if excess.max() < 1 else np.inf

    def balanced(self, beta: Array) -> Array:
        """A copy of β that sums to 0, within its bounds. Free variables move, if they suffice."""
        surplus = beta.sum() if self.intercept else 0
        if surplus == 0:
            return beta.copy()
        heavy = beta * surplus > 0
        movable = beta * (heavy & (beta > self.lower) & (beta < self.upper))
        if abs(movable.sum()) < abs(surplus):
            movable = beta * heavy
        movable *= -min(surplus / movable.sum(), 1)
        return np.add(beta, movable, out=movable)

    def certify(
        self, design: Design, w: Array, b: float, residual: Array, beta: Array
    ) -> LinearSolution:
        """The objective at (w, b), and its distance from the dual's at a feasible β."""
        objective, beta = self.primal(w, residual), self.balanced(beta)
        combined = design.combine(beta)
        scaled = beta / max(np.abs(combined).max(), 1) if self.l1 else beta
        dual = np.einsum("i,i", self.targets, scaled)
        if self.epsilon:
            dual -= self.epsilon * np.abs(scaled).sum()
        if self.squared:
            dual -= np.einsum("i,i,i", self.ridge, scaled, scaled) / 2
        if not self.l1:
            dual -= np.einsum("i,i", combined, combined) / 2
        if self.hard and objective < np.inf:  # stretch w until no row is inside the margin
            stretch = 1 / (1 - self.excess(residual).max())
            w, b = w * stretch, b * stretch
        return LinearSolution(w, b, beta, objective, float(dual))
