"""Scores that are weighted sums of kernel values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Array, Weights
from ..kernels._gram import batches
from ..kernels._operator import Operator
from ..kernels._supplied import count

# Multiply-adds from which float32 repays converting the rows and bounding its error.
ROUGH_WORK = 3e7
ROUGH_ROWS = 64
SUM_ROUNDINGS = 8  # epsilons that rounding the weights and adding a strip in float32 can cost


@dataclass
class Expansion:
    """f(x) = Σ weights[i] k(basis[i], x) + intercept, with one column for each output."""

    basis: Operator
    weights: Weights
    intercept: Array

    def batches(self, X: Any) -> Iterator[tuple[slice, Any]]:
        return batches(self.basis, X, len(self.intercept))

    def _apply(self, operator: Operator) -> Array:
        n_basis, n = operator.shape
        scores = operator.matmat(np.arange(n_basis), self.weights, np.arange(n))
        scores += self.intercept
        return scores

    def scores(self, X: Any, threads: int) -> Array:
        """In float64, and the same for a row whatever the rows beside it."""
        return self._apply(self.basis.using(threads).against(X))

    def rough_scores(self, X: Any, threads: int) -> tuple[Array, Array, Array] | None:
        """(scores, r, s) in float32, with errors within r[row] s[output], if that is worthwhile."""
        n = count(X)
        if n < ROUGH_ROWS or n * self.basis.shape[0] * self.basis.cost < ROUGH_WORK:
            return None
        rough = self.basis.rough()
        operator = rough and rough.using(threads).against(X)
        if operator is None or not operator.in_range():
            return None
        basis_errors, row_errors, size = operator.errors()
        sizes = abs(self.weights.as_matrix()).T
        total = sizes @ np.ones(len(basis_errors))
        basis_error = ((sizes @ basis_errors)[total > 0] / total[total > 0]).max()
        row_errors += basis_error + SUM_ROUNDINGS * float(np.finfo(np.float32).eps) * size
        return self._apply(operator), row_errors, total
