"""An operator is a kernel bound to data: K[i, j] = k(left[i], right[j]), never stored whole."""

from __future__ import annotations

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np

from .._core import Array, Source, Weights, engine
from ._data import chunks

BLOCK_SIDE = 512  # of the blocks that a product is cut into when it cannot be fused
READ_COST = 8  # of a stored value, in multiply-adds


class Operator(ABC):
    """Rows and columns are given as `intp` arrays, so subsets cost nothing."""

    shape: tuple[int, int]
    cost: float  # of one value, in multiply-adds of the dense tile
    dtype: np.dtype[Any] = np.dtype(np.float64)
    threads: int = 1
    rows_at_once: int = 1  # fewer whole rows than this take as long as this many
    factored: bool = False  # whether a product costs far less than its kernel values
    stored: bool = False  # whether the values are already in memory
    concurrent: bool = True  # whether several threads may use it at once
    remote: bool = False  # whether its rows are on other machines, and too many to bring here

    @abstractmethod
    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        """out = K[rows, columns]."""

    @abstractmethod
    def diagonal(self, rows: Array) -> Array:
        """K[i, i] for each of the rows, where both sides are the same data."""

    @abstractmethod
    def restrict(self, rows: Array) -> Operator:
        """What a model keeps: an operator that holds only these rows, for `against`."""

    @abstractmethod
    def against(self, data: Any, name: str = "X") -> Operator:
        """The same left side, with new data on the right."""

    def fingerprints(self, rows: Array) -> Array | None:
        """Numbers that are equal for identical rows of data, if rows can be compared."""
        return None

    def digest(self, n: int) -> bytes | None:
        """Equal only for the same kernel values among the first n rows, if that can be told."""
        return None

    def identical(self, rows: Array, others: Array) -> Array:
        """Whether each row of data is known to equal the other at its position."""
        return np.zeros(len(rows), bool)

    def source(self) -> Source | Array | None:
        """What the engine can read kernel values from by itself, if anything."""
        return None

    def rough(self) -> Operator | None:
        """The same operator in float32, if that is faster and its error can be bounded."""
        return None

    def in_range(self) -> bool:
        """Whether float32 can hold these data and every step towards their kernel values."""
        return False

    def errors(self) -> tuple[Array, Array, float]:
        """(e, f, m), where K[i, j] is within e[i] + f[j] of the truth and at most m in size."""
        return np.full(self.shape[0], np.inf), np.full(self.shape[1], np.inf), np.inf

    def using(self, threads: int) -> Self:
        twin = copy(self)
        twin.threads = threads
        return twin

    def block(self, rows: Array, columns: Array) -> Array:
        out = np.empty((len(rows), len(columns)), self.dtype)
        self.fill(rows, columns, out)
        return out

    def fill_square(self, rows: Array, out: Array) -> None:
        """out = K[rows, rows], where both sides are the same data."""
        self.fill(rows, rows, out)

    def square(self, rows: Array) -> Array:
        out = np.empty((len(rows), len(rows)), self.dtype)
        self.fill_square(rows, out)
        return out

    def matvec(self, rows: Array, weights: Array, columns: Array) -> Array:
        """weights @ K[rows, columns], in float64."""
        return self.matmat(rows, Weights(weights), columns)[:, 0]

    def hollow_product(self, rows: Array, weights: Array) -> Array:
        """K[rows, rows] weights without K's diagonal, computing each value once for both uses."""
        out = np.zeros(weights.shape)
        for down in chunks(len(rows), 1, BLOCK_SIDE):
            square = self.square(rows[down])
            np.fill_diagonal(square, 0)
            out[down] += square @ weights[down]
            for left in range(down.stop, len(rows), BLOCK_SIDE):
                across = slice(left, left + BLOCK_SIDE)
                block = self.block(rows[down], rows[across])
                out[down] += block @ weights[across]
                out[across] += block.T @ weights[down]
        return out

    def matmat(self, rows: Array, weights: Weights, columns: Array) -> Array:
        """K[rows, columns]ᵀ weights, in float64, with a column for each output."""
        out = np.zeros((len(columns), weights.n_outputs))
        matrix = weights.as_matrix()
        for down in chunks(len(rows), 1, BLOCK_SIDE):
            some = matrix[down]
            for across in chunks(len(columns), some.shape[0], BLOCK_SIDE**2):
                block = self.block(rows[down], columns[across])
                if weights.starts is None and weights.n_outputs == 1:
                    # BLAS would tie the bits to its thread count.
                    part = np.empty(block.shape[1])
                    engine(self.dtype).combine(block, np.arange(len(block)), some[:, 0], part, 1)
                    out[across, 0] += part
                else:
                    out[across] += (some.T @ block).T
        return out
