"""Operators for kernel values that the user supplies: a matrix, or a function."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from .._core import Array, engine, threads_for
from ._data import as_matrix, check_finite, chunks, dense, is_sparse, stacked
from ._operator import BLOCK_SIDE, READ_COST, Operator

# Relative to the largest value, and well above what computing a kernel in float32 leaves.
ASYMMETRY = 1e-4
SYMMETRY_SIDE = 128  # a block and its mirror image fit in the L2 cache
PROBED_SIZE = 1500
DIAGONAL_CALLS = 40  # each computes a square for its diagonal, so 1/40 of the matrix in all
SMALLEST_SIDE, LARGEST_SIDE = 32, 128
VALUES_PER_LINE = 8


def _check_symmetric(matrix: Array, what: str) -> None:
    allowed = ASYMMETRY * np.abs(matrix.diagonal()).max()
    if len(matrix) > PROBED_SIZE:  # K v = Kᵀ v for a random v is one quick pass, and usually holds
        probe = np.random.default_rng(0).uniform(1, 2, len(matrix))
        difference = np.zeros(len(matrix))
        with np.errstate(all="ignore"):
            for part in chunks(len(matrix), len(matrix), 1 << 20):
                difference[part] += matrix[part] @ probe
                difference -= probe[part] @ matrix[part]
            if np.abs(difference).max() < allowed < np.inf:
                return
    parts = chunks(len(matrix), 1, SYMMETRY_SIDE)
    for number, down in enumerate(parts):
        for across in parts[number:]:
            block = matrix[down, across]
            with np.errstate(invalid="ignore"):
                worst = np.abs(block - matrix[across, down].T).max()
            if not (worst <= allowed and np.isfinite(worst)):
                check_finite(np.r_[block, matrix[across, down].T], what)
                if worst > ASYMMETRY * np.abs(block).max():
                    raise ValueError(
                        f"{what} is not symmetric: K[i, j] and K[j, i] differ by {worst:.3g}"
                    )


def _dense(values: Any) -> Array:
    return np.require(dense(values), np.float64, ["C", "A"])


class StoredOperator(Operator):
    """A precomputed, symmetric matrix of kernel values between the training rows."""

    cost = 24
    stored = True
    symmetric = True  # exactly; a user's is so only to rounding, if at all

    def __init__(self, matrix: Array, threads: int) -> None:
        self.matrix, self.shape, self.threads = matrix, (len(matrix), len(matrix)), threads
        self.dtype = matrix.dtype

    @classmethod
    def from_user(cls, matrix: Any, threads: int, symmetric: bool = True) -> StoredOperator:
        if is_sparse(matrix):
            raise TypeError("Sparse precomputed kernels are not supported")
        matrix = _dense(matrix)
        if matrix.shape[0] != matrix.shape[1]:
            check_finite(matrix, "X")
            raise ValueError(f"A precomputed kernel must be a square matrix, got {matrix.shape}")
        if not symmetric:  # a row of the user's holds one item's values against all the others
            check_finite(matrix, "X")
            matrix = np.ascontiguousarray(matrix.T)
        else:
            _check_symmetric(matrix, "The precomputed kernel X")
        operator = cls(matrix, threads)
        operator.symmetric = False
        return operator

    def matvec(self, rows: Array, weights: Array, columns: Array) -> Array:
        if len(columns) * VALUES_PER_LINE < len(self.matrix):
            return super().matvec(rows, weights, columns)
        out = np.empty(len(self.matrix))  # picking columns would touch every cache line anyway
        threads = threads_for(len(rows) * len(out) * READ_COST, self.threads)
        engine(self.dtype).combine(self.matrix, rows, weights, out, threads)
        return out[columns]

    def source(self) -> Array:
        return self.matrix

    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        threads = threads_for(out.size * self.cost, self.threads)
        engine(self.dtype).gather(self.matrix, rows, columns, out, threads)

    def fill_square(self, rows: Array, out: Array) -> None:
        gather = engine(self.dtype).gather_square if self.symmetric else engine(self.dtype).gather
        gather(self.matrix, rows, rows, out, threads_for(out.size * self.cost, self.threads))

    def hollow_product(self, rows: Array, weights: Array) -> Array:
        spread, out = np.zeros((2, weights.shape[1], len(self.matrix)))
        spread[:, rows] = weights.T
        threads = threads_for(self.matrix.size * READ_COST, self.threads)
        engine().dots(spread, self.matrix, out, threads, hollow=True)
        return out.T[rows]

    def diagonal(self, rows: Array) -> Array:
        return self.matrix[rows, rows]

    def restrict(self, rows: Array) -> Operator:
        return StoredColumns(rows, self.shape[0])

    def against(self, data: Any, name: str = "X") -> Operator:
        return self.restrict(np.arange(self.shape[0])).against(data, name)


class StoredColumns(Operator):
    """Precomputed values of new rows against the training rows, of which some are kept."""

    cost = StoredOperator.cost

    def __init__(self, kept: Array, n_training: int, values: Array | None = None) -> None:
        self.kept, self.n_training = kept, n_training
        self.values = np.empty((0, n_training)) if values is None else values
        self.shape = (len(kept), len(self.values))

    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        transposed = np.empty(out.shape[::-1])
        engine().gather(self.values, columns, self.kept[rows], transposed, 1)
        out[:] = transposed.T

    def diagonal(self, rows: Array) -> Array:
        raise NotImplementedError("values among the training rows are not kept")

    def restrict(self, rows: Array) -> Operator:
        return StoredColumns(self.kept[rows], self.n_training)

    def against(self, data: Any, name: str = "X") -> Operator:
        if data.shape[1] != self.n_training:
            raise ValueError(
                f"{name} must have a column of precomputed kernel values for each of the "
                f"{self.n_training} training rows, got {data.shape[1]}"
            )
        values = _dense(data)
        check_finite(values, name)
        return StoredColumns(self.kept, self.n_training, values)


def as_items(items: Any) -> Any:
    """Any collection, in a form that `take` can index. Its type is kept where possible."""
    if is_sparse(items):
        return items.tocsr()
    if isinstance(items, (np.ndarray, list)) or hasattr(items, "iloc"):
        return items
    if isinstance(items, (str, bytes)):
        raise ValueError("Expected a collection of items, got a single string")
    return np.asarray(items) if hasattr(items, "__array__") else list(items)


def count(items: Any) -> int:
    return int(items.shape[0]) if is_sparse(items) else len(items)


def take(items: Any, rows: Array | slice) -> Any:
    if isinstance(items, list) and not isinstance(rows, slice):
        return [items[row] for row in rows]
    return getattr(items, "iloc", items)[rows]


def joined(first: Any, second: Any) -> Any:
    """Two collections end to end, in the container of the first."""
    if is_sparse(first) or is_sparse(second):
        from scipy.sparse import csr_array

        both = stacked([csr_array(first), second])
        return type(first)(both) if is_sparse(first) else both
    if hasattr(first, "iloc"):
        return import_module("pandas").concat([first, second])
    return [*first, *second] if isinstance(first, list) else np.concatenate([first, second])


class CallableOperator(Operator):
    """A function k(A, B) of two collections of anything, which is asked for one block at a time."""

    cost = 2000  # unknown, so always worth caching
    concurrent = False

    def __init__(self, function: Callable[[Any, Any], Any], left: Any, right: Any = None) -> None:
        self.function, self.left, self.right = function, left, left if right is None else right
        self.shape = (count(self.left), count(self.right))

    def _strips(self, rows: Array) -> list[slice]:
        """It is never asked for the whole matrix, however small."""
        return chunks(len(rows), 1, min(BLOCK_SIDE, (self.shape[0] + 1) // 2))

    def _call(self, rows: Array, columns: Array) -> Array:
        try:
            block = self.function(take(self.left, rows), take(self.right, columns))
        except Exception as error:
            error.add_note("A kernel function gets two blocks of rows, and returns their matrix.")
            raise
        if np.shape(block) != (len(rows), len(columns)):
            raise ValueError(
                "The kernel function k(A, B) must return a matrix of shape (len(A), len(B)) = "
                f"{len(rows), len(columns)}, got {np.shape(block)}"
            )
        block = _dense(as_matrix(block, "The kernel function's result"))
        check_finite(block, "The kernel function's result")
        return block

    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        for down in self._strips(rows):
            for across in chunks(len(columns), len(rows[down]), BLOCK_SIDE**2):
                out[down, across] = self._call(rows[down], columns[across])

    def fill_square(self, rows: Array, out: Array) -> None:
        """The blocks on the diagonal are checked for symmetry, and the others rely on it."""
        for part in self._strips(rows):
            self.fill(rows[part], rows[part.start :], out[part, part.start :])
            _check_symmetric(out[part, part], "The kernel function")
            out[part.stop :, part] = out[part, part.stop :].T

    def diagonal(self, rows: Array) -> Array:
        parts = chunks(
            len(rows), 1, np.clip(len(rows) // DIAGONAL_CALLS, SMALLEST_SIDE, LARGEST_SIDE)
        )
        return np.concatenate([[], *(self.square(rows[part]).diagonal() for part in parts)])

    def restrict(self, rows: Array) -> Operator:
        return CallableOperator(self.function, take(self.left, rows))

    def against(self, data: Any, name: str = "X") -> Operator:
        return CallableOperator(self.function, self.left, data)
