"""A kernel matrix as linear algebra sees it: weighted, centred, and stored only if that pays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import blas

from .._checks import check_memory
from .._core import Array, engine, threads_for
from ..kernels._data import chunks
from ..kernels._operator import READ_COST, Operator
from ..kernels._supplied import StoredOperator

# Costs are in multiply-adds of the dense tile, in float64.
WRITE_COST = 120  # of a value, in memory that is touched for the first time
STORED_COST = 30  # of reading a value back from main memory
COLUMN_COST = 4  # of using a value, twice, for one column of a product


@dataclass(frozen=True)
class Matrix:
    """P S K S P, where K = operator[rows, rows], S = diag(scales) and P projects `null` out."""

    operator: Operator
    rows: Array
    scales: Array | None = None
    null: Array | None = None  # a unit vector
    hollow: bool = False  # whether K's diagonal counts as 0

    @classmethod
    def weighted(cls, operator: Operator, weights: Array | None, centred: bool) -> Matrix:
        """On the rows that have weight. Centring takes their mean out, in feature space."""
        rows = np.arange(operator.shape[0]) if weights is None else weights.nonzero()[0]
        scales = None if weights is None else np.sqrt(weights[rows])
        null = np.ones(len(rows)) if scales is None else scales / scales.max()
        return cls(operator, rows, scales, null / np.sqrt((null * null).sum()) if centred else None)

    def __len__(self) -> int:
        return len(self.rows)

    def scale(self, vectors: Array) -> Array:
        return vectors if self.scales is None else vectors * self.scales[:, None]

    def project(self, vectors: Array) -> Array:
        if self.null is None:
            return vectors
        return vectors - np.outer(self.null, np.einsum("i,ij", self.null, vectors))

    def diagonal(self) -> Array:
        """Of S K S."""
        return self.scale(self.scale(self.operator.diagonal(self.rows)[:, None]))[:, 0]

    def kernel_times(self, vectors: Array) -> Array:
        """K vectors."""
        product = self.operator.hollow_product(self.rows, vectors)
        if not self.hollow:
            product += self.operator.diagonal(self.rows)[:, None] * vectors
        return product

    def times(self, vectors: Array) -> Array:
        return self.project(self.scale(self.kernel_times(self.scale(self.project(vectors)))))

    def _skinny(self, function: Any, left: Array, right: Array, width: int) -> Array:
        out = np.zeros((len(left), width))
        if out.size and right.size:
            threads = threads_for(right.size * (len(left) + READ_COST), self.operator.threads)
            function(np.ascontiguousarray(left), np.ascontiguousarray(right), out, threads)
        return out

    @property
    def _uses_blas(self) -> bool:
        return self.operator.factored or self.operator.source() is None

    def dots(self, some: Array, others: Array) -> Array:
        """some @ othersᵀ, on the same pool of threads as `times`."""
        if self._uses_blas:
            return some @ others.T
        return self._skinny(engine().dots, some, others, len(others))

    def mix(self, weights: Array, rows: Array) -> Array:
        """weights @ rows, likewise."""
        if self._uses_blas:
            return weights @ rows
        return self._skinny(engine().mix, weights, rows, rows.shape[1])

    def product_cost(self, n_columns: int) -> float:
        n, operator = len(self), self.operator
        if operator.factored:
            return 2 * n * operator.cost * (n_columns + READ_COST)
        value = STORED_COST if operator.stored else operator.cost
        return n * n / 2 * (value + COLUMN_COST * n_columns) * operator.dtype.itemsize / 8

    def dense_cost(self) -> float:
        return len(self) ** 2 * (self.operator.cost / 2 + WRITE_COST)

    def stored_if_cheaper(self, products: float, memory: float) -> Matrix:
        """For about this many products, within `memory` bytes."""
        n = len(self)
        saving = products * (self.product_cost(0) - n * n * STORED_COST)
        if saving < self.dense_cost() or 8 * n * n > memory:
            return self
        stored = StoredOperator(self.operator.square(self.rows), self.operator.threads)
        return replace(self, operator=stored, rows=np.arange(n))

    def rough(self) -> Matrix | None:
        """With float32 kernel values, if those are quicker."""
        operator = self.operator.rough()
        return replace(self, operator=operator) if operator else None

    def require_memory(self, copies: float, job: str, advice: str) -> None:
        check_memory(8.0 * copies * len(self) ** 2, f"{job} on {len(self):,} rows", advice)

    def dense(self, dtype: type = np.float64, null_value: float = 0) -> Array:
        """A new Fortran-ordered array, whose lower triangle holds the matrix."""
        n, rows = len(self), self.rows
        out: Array = np.zeros((n, n), dtype)
        for part in chunks(n, 1, max(n // 32, 256)):
            block = self.operator.block(rows[part], rows[part.start :])
            if not self.operator.concurrent or self.hollow:  # the square is checked for symmetry
                block[:, : len(block)] = self.operator.square(rows[part])
            if self.hollow:
                np.fill_diagonal(block, 0)
            if self.scales is not None:
                block *= self.scales[part, None]
                block *= self.scales[part.start :]
            out[part, part.start :] = block
        out = out.T
        if self.null is not None:
            symv, syr2 = blas.get_blas_funcs(("symv", "syr2"), (out,))
            image = symv(1, out, self.null, lower=True)
            image -= self.null * (((self.null * image).sum() + null_value) / 2)
            syr2(-1, self.null, image, a=out, lower=True, overwrite_a=True)
        return out
