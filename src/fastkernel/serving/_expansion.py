"""Scores that are weighted sums of kernel values."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from .._core import Array, Weights, thread_count
from ..kernels._computed import ComputedOperator, within_single_range
from ..kernels._gram import batches
from ..kernels._linear import LinearOperator
from ..kernels._operator import Operator
from ..kernels._supplied import count

# Multiply-adds from which float32 repays converting the rows and bounding its error.
ROUGH_WORK = 3e7
ROUGH_ROWS = 64
# Rows that are scored one at a time: these, and as many as a batch's set-up would cost.
FEW_ROWS, CALL_COST = 2, 1.2e6
SCATTER_COST = 30  # of a weight, for one row
THREADED_WORK = 2e7  # in a server threads have gone to sleep, and less than this ends sooner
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

    @cached_property
    def _scorer(self) -> Callable[[Array, Array], bool] | None:
        assert isinstance(self.basis, ComputedOperator)
        return self.basis.scorer(self.weights, self.intercept)

    @property
    def _work(self) -> float:
        """Multiply-adds for each row of a batch."""
        return self.basis.shape[0] * self.basis.cost + 2 * len(self.weights.values)

    @cached_property
    def _few(self) -> tuple[int, int]:
        """The most rows that are quicker one at a time, and their width."""
        if not isinstance(basis := self.basis, ComputedOperator):
            return 0, 0
        work = self._work + SCATTER_COST * len(self.weights.values)
        return int(min(FEW_ROWS + CALL_COST // (work + 1), 256)), basis.left.n_features

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def quick_scores(self, X: Any) -> Array | None:
        """For a few rows, unless anything is unusual."""
        most, width = self._few
        if most and X.shape[0] <= most and X.shape[1] == width and (scorer := self._scorer):
            out = np.empty((X.shape[0], len(self.intercept)))
            rows = X if type(X) is np.ndarray else X.toarray()
            rows = np.ascontiguousarray(rows, np.float64)
            return out if rows.flags.aligned and scorer(rows, out) else None
        return None

    def scores(self, X: Any, n_jobs: int | None, name: str = "X") -> Array:
        """In float64, and the same for a row whatever the rows beside it."""
        if (out := self.quick_scores(X)) is not None:
            return out
        out = np.empty((count(X), len(self.intercept)))
        brief = len(out) * self._work < THREADED_WORK
        basis = self.basis.using(1 if brief else thread_count(n_jobs))
        for part, batch in self.batches(X) if out.size else ():
            out[part] = self._apply(basis.against(batch, name))
        return out

    def mapped(self, X: Any, n_jobs: int | None, function: Callable[[Array], Array]) -> Array:
        """A function of the scores, which are never all held at once."""
        if (scores := self.quick_scores(X)) is not None:
            return function(scores)
        return np.concatenate([function(self.scores(some, n_jobs)) for _, some in self.batches(X)])

    def squared_norm(self, output: int, threads: int) -> float:
        """‖w‖² of one output, in the kernel's feature space."""
        column = self.weights.as_matrix() @ (np.arange(len(self.intercept)) == output)
        rows = column.nonzero()[0]
        product = self.basis.using(threads).matvec(rows, column[rows], rows)
        return float((product * column[rows]).sum())

    def rough_scores(self, X: Any, n_jobs: int | None) -> tuple[Array, Array, Array] | None:
        """(scores, r, s) in float32, with errors within r[row] s[output], if that is worthwhile."""
        n = count(X)
        if n < ROUGH_ROWS or n * self.basis.shape[0] * self.basis.cost < ROUGH_WORK:
            return None
        rough = self.basis.rough() if within_single_range(self.weights.values) else None
        operator = rough and rough.using(thread_count(n_jobs)).against(X)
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
    if isinstance(operator, LinearOperator) and operator.collapses(support, weights):
        return _one_for_each(*operator.collapsed(support, weights), intercept)
    basis = operator.restrict(support)
    if isinstance(basis, LinearOperator):  # rows from a cluster, which may now collapse
        return expansion_of(basis, np.arange(len(support)), weights, intercept)
    return Expansion(basis, weights, intercept)


def primal_expansion(operator: LinearOperator, w: Array, intercept: Array) -> Expansion:
    """From a column of w for each output."""
    return _one_for_each(*operator.holding(w.T.copy()), intercept)


def _one_for_each(basis: Operator, at_origin: Array, intercept: Array) -> Expansion:
    k = len(intercept)
    outputs, starts = np.arange(k, dtype=np.int32), np.arange(k + 1, dtype=np.int64)
    return Expansion(basis, Weights(np.ones(k), outputs, starts, k), intercept + at_origin)
