"""The operator of a built-in kernel, which the engine computes tile by tile."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._core import Array, Function, Metric, Rows, Source, Step, Weights, engine, threads_for
from .._core.threads import crowding
from ._data import (
    MAX_NORM,
    Matrix,
    as_rows,
    check_rows,
    chunks,
    equal_rows,
    fingerprints_of,
    prefers_sparse,
    to_matrix,
)
from ._operator import Operator
from ._rounding import ANALYSED, Bounds, bounds

FUNCTION_COST = 16  # a scalar function, in multiply-adds
SPARSE_ENTRY_COST = 2.5
MIRROR_COST = 64  # above this, writing a value twice beats computing it twice
# An RBF exponent may come from ‖x‖² + ‖y‖² − 2 x·y while gamma ‖x‖² is under this, which is
# roughly the number of ulps that the kernel value loses.
CANCELLATION = 64.0
LONG_SHARE = 0.1  # of the rows, which may be longer; their pairs are then summed one by one
SINGLE_RANGE = 1e20  # float32 squares and sums stay normal for sizes within this factor of 1

BLAS_COLUMNS = 128  # for more, multiplying is most of a product's work
SCORER_VALUES = 1 << 22  # 32 MB
SCORER_NORM = 1e24  # longer rows take the path that checks for overflow

_SUMMED = (Metric.SQUARED, Metric.ABSOLUTE, Metric.CHI_SQUARED)
_SHIFT_INVARIANT = (Metric.SQUARED, Metric.ABSOLUTE)


def within_single_range(values: Any) -> bool:
    sizes = np.abs(values)
    return bool(((sizes < SINGLE_RANGE) & ((sizes > 1 / SINGLE_RANGE) | (sizes == 0))).all())


def _planned(step: Step, data: Rows, cancellation: float) -> Step:
    """Only the left side's norms matter: a far longer row on the right is too distant to cancel."""
    if step[:2] != (Function.EXP, Metric.SQUARED) or not cancellation:
        return step
    limit = cancellation / -step.a if step.a else np.inf
    n_long = len(data.norms) - np.count_nonzero(data.norms <= np.float64(limit))
    # On few features, differences cost little beside the function, and have a tighter bound.
    if n_long > LONG_SHARE * len(data.norms) * (data.n_features > FUNCTION_COST):
        return step
    return step._replace(metric=Metric.EXPANDED_SQUARED, b=limit if n_long else 0.0)


class ComputedOperator(Operator):
    def __init__(
        self, steps: list[Step], data: Rows, threads: int = 1, cancellation: float = CANCELLATION
    ) -> None:
        self.steps, self.threads, self.dtype = steps, threads, data.values.dtype
        self.left = self.right = data
        self.shape = (len(data.norms),) * 2
        self.sparse = data.indptr is not None
        self.rows_at_once = 256 // self.dtype.itemsize  # a whole panel, on most machines
        self.centre: Array | None = None  # already subtracted from both sides
        self.metrics = [step.metric for step in steps if step.function >= Function.POWER]
        self.plan = [_planned(step, data, cancellation) for step in steps]
        self.program = np.array(self.plan, np.float64)
        stored = data.values.size / max(self.shape[0], 1)
        self.cost = len(self.metrics) * (
            FUNCTION_COST + stored * (SPARSE_ENTRY_COST if self.sparse else 1)
        )
        self._single: ComputedOperator | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_single": None}

    def __copy__(self) -> ComputedOperator:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def check(self, name: str) -> None:
        """Raise ValueError unless every kernel value with the right side will be finite."""
        check_rows(self.right, name)
        if Metric.CHI_SQUARED in self.metrics and self.right.values.min(initial=0) < 0:
            raise ValueError(f"{name} contains negative values, which chi-squared kernels forbid")
        bounded = len(self.plan) == 1 and self.plan[0].function != Function.POWER
        if not (bounded or self._bounds(self.right.norms.max(keepdims=True)).size[0] < MAX_NORM):
            raise ValueError(
                f"The kernel's values on {name} overflow float64; rescale {name}, or lower gamma "
                "or degree"
            )

    def in_range(self) -> bool:
        norms = np.concatenate([self.left.norms, self.right.norms])
        largest = norms.max(keepdims=True)
        if Metric.CHI_SQUARED in self.metrics and self.right.values.min(initial=0) < 0:
            return False
        if Metric.COSINE in self.metrics:  # it magnifies the shortest rows, even underflowed ones
            vanished = (to_matrix(side)[side.norms == 0] for side in (self.left, self.right))
            if not within_single_range(norms) or any(abs(rows).sum() for rows in vanished):
                return False
        return (
            all(step.function in ANALYSED for step in self.steps)
            and within_single_range(largest)
            and within_single_range(self.program)
            and all(  # every intermediate result, too
                within_single_range(self._bounds(largest, end + 1).size)
                for end in range(len(self.plan))
            )
        )

    def _bounds(self, norms: Array, end: int | None = None) -> Bounds:
        terms = max(self.left.longest, self.right.longest)
        return bounds(self.plan[:end], norms, terms, self.sparse)

    def errors(self) -> tuple[Array, Array, float]:
        size, error = self._bounds(np.concatenate([self.left.norms, self.right.norms]))
        error = error * float(np.finfo(self.dtype).eps / 2)
        return error[: self.shape[0]], error[self.shape[0] :], 2 * float(size.max())

    @property
    def centrable(self) -> bool:
        """Whether centring keeps the values and the layout. It spends float32's digits well."""
        return not self.sparse and all(metric in _SHIFT_INVARIANT for metric in self.metrics)

    def rough(self) -> ComputedOperator | None:
        if self._single is None and self.shape[0] and self.in_range():
            data = to_matrix(self.left)
            centre = np.einsum("ij->j", data) / len(data) if self.centrable else None
            single = ComputedOperator(self.steps, as_rows(data, np.float32, self.sparse, centre))
            single.centre = centre
            self._single = single
        return self._single and self._single.using(self.threads)

    def restrict(self, rows: Array) -> ComputedOperator:
        return bind_steps(self.steps, to_matrix(self.left)[rows], self.dtype)

    def beside(self, right: Rows) -> ComputedOperator:
        """`against`, for rows that are packed and checked."""
        twin = copy(self)
        twin.right, twin.shape, twin._single = right, (self.shape[0], len(right.norms)), None
        return twin

    def against(self, data: Matrix, name: str = "X") -> ComputedOperator:
        if data.shape[1] != self.left.n_features:
            raise ValueError(
                f"{name} has {data.shape[1]} features, but {self.left.n_features} are expected"
            )
        twin = self.beside(as_rows(data, self.dtype, self.sparse, self.centre))
        if self.dtype == np.float64:  # float32 answers to in_range instead
            twin.check(name)
        return twin

    def fingerprints(self, rows: Array) -> Array:
        return fingerprints_of(self.left)[rows]

    def digest(self, n: int) -> bytes | None:
        values, indices, indptr, _, width, _ = self.left
        parts = [np.array([n, width]), np.array(self.steps, float), values[:n]]
        if indices is not None and indptr is not None:
            parts[2:] = indptr[: n + 1], values[: indptr[n]], indices[: indptr[n]]
        digest = hashlib.sha256()
        for part in parts:
            digest.update(part.reshape(-1).data)
        return digest.digest()

    def identical(self, rows: Array, others: Array) -> Array:
        data, same = to_matrix(self.left), np.empty(len(rows), bool)
        for part in chunks(len(rows), self.left.longest):
            same[part] = equal_rows(data[rows[part]], data[others[part]])
        return same

    def source(self) -> Source:
        return Source(self.program, self.left, self.right)

    def scorer(self, weights: Weights, intercept: Array) -> Callable[[Array, Array], bool] | None:
        """The engine's, unless it would need much memory or give other bits than `matmat`."""
        distances = (
            step.function >= Function.POWER and step.metric in _SUMMED for step in self.plan
        )
        if self.shape[0] * self.left.n_features > SCORER_VALUES or (self.sparse and any(distances)):
            return None
        safe = self._bounds(np.array([SCORER_NORM])).size[0] < MAX_NORM
        least = 0 if Metric.CHI_SQUARED in self.metrics else -np.inf
        limits = [step.b for step in self.plan if step.metric == Metric.EXPANDED_SQUARED and step.b]
        longest = min([SCORER_NORM * safe, *limits])
        return engine().scorer(self.source(), weights, intercept, longest, least)

    def _threads(self, rows: Array, columns: Array) -> int:
        return threads_for(len(rows) * len(columns) * self.cost, self.threads)

    def _defined(self, result: Array) -> Array:
        fractional = any(step.c % 1 and step.function == Function.POWER for step in self.steps)
        if fractional and np.isnan(result).any():
            raise ValueError(
                "A fractional degree needs gamma x·y + coef0 >= 0 for every pair of rows"
            )
        return result

    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        mirror = rows is columns and self.left is self.right and self.cost > MIRROR_COST
        threads = self._threads(rows, columns)
        crowding.note(engine(self.dtype).block(self.source(), rows, columns, out, mirror, threads))
        self._defined(out)

    def diagonal(self, rows: Array) -> Array:
        out = np.empty(len(rows), self.dtype)
        engine(self.dtype).diagonal(self.source(), rows, out)
        return out

    def matmat(self, rows: Array, weights: Weights, columns: Array) -> Array:
        out = np.empty((len(columns), weights.n_outputs))
        threads = self._threads(rows, columns)
        crowding.note(
            engine(self.dtype).matvec(self.source(), rows, weights, columns, out, threads)
        )
        return self._defined(out)

    def hollow_product(self, rows: Array, weights: Array) -> Array:
        if weights.shape[1] > BLAS_COLUMNS:
            return super().hollow_product(rows, weights)
        return self.both_ways(rows, weights, 0)

    def both_ways(self, rows: Array, weights: Array, n_left: int) -> Array:
        """The product with [[0, K], [Kᵀ, 0]], where K = self[rows[:n_left], rows[n_left:]].

        With no left rows, it is the hollow product.
        """
        out, weights = np.zeros(weights.shape), np.ascontiguousarray(weights)
        core, threads = engine(self.dtype), self._threads(rows, rows)
        crowding.note(core.hollow_product(self.source(), rows, weights, out, threads, n_left))
        return self._defined(out)


def bind_steps(steps: list[Step], data: Matrix, dtype: DTypeLike = np.float64) -> ComputedOperator:
    return ComputedOperator(steps, as_rows(data, dtype, prefers_sparse(data)))
