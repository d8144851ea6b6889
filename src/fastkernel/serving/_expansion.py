"""Scores that are weighted sums of kernel values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Array, Weights
from ..kernels._computed import within_single_range
from ..kernels._gram import batches
from ..kernels._linear import LinearOperator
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

    def scores(self, X: Any, threads: int, name: str = "X") -> Array:
        """In float64, and the same for a row whatever the rows beside it."""
        return self._apply(self.basis.using(threads).against(X, name))

    def all_scores(self, X: Any, threads: int, name: str = "X") -> Array:
        out = np.empty((count(X), len(self.intercept)))
        for part, batch in self.batches(X) if out.size else ():
            out[part] = self.scores(batch, threads, name)
        return out

    def squared_norm(self, output: int, threads: int) -> float:
        """‖w‖² of one output, in the kernel's feature space."""
        column = self.weights.as_matrix() @ (np.arange(len(self.intercept)) == output)
        rows = column.nonzero()[0]
        product = self.basis.using(threads).matvec(rows, column[rows], rows)
        return float((product * column[rows]).sum())

    def rough_scores(self, X: Any, threads: int) -> tuple[Array, Array, Array] | None:
        """(scores, r, s) in float32, with errors within r[row] s[output], if that is worthwhile."""
        n = count(X)
        if n < ROUGH_ROWS or n * self.basis.shape[0] * self.basis.cost < ROUGH_WORK:
            return None
        rough = self.basis.rough() if within_single_range(self.weights.values) else None
        operator = rough and rough.using(threads).against(X)
        if operator is None or not operator.in_range():
            return None
        basis_errors, row_errors, size = operator.errors()
        sizes = abs(self.weights.as_matrix()).T
        total = sizes @ np.ones(len(basis_errors))
        basis_error = ((sizes @ basis_errors)[total > 0] / total[total > 0]).max()
        row_errors += basis_error + SUM_ROUNDINGS * float(np.finfo(np.float32).eps) * size
        return self._apply(operator), row_errors, total


def expansion_of(
    operator: Operator, support: Array, weights: Weights, intercept: Array
) -> Expansion:
    """The model that these weights on some of the operator's rows make."""
    k = weights.n_outputs
    if isinstance(operator, LinearOperator) and k and operator.collapses(support, weights):
        basis, at_origin = operator.collapsed(support, weights)
        identity = Weights(
            np.ones(k), np.arange(k, dtype=np.int32), np.arange(k + 1, dtype=np.int64), k
        )
        return Expansion(basis, identity, intercept + at_origin)
    return Expansion(operator.restrict(support), weights, intercept)
