"""What a worker holds."""

import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core import Array, Rows, Step, thread_count
from ..kernels._computed import ComputedOperator
from ..kernels._data import Matrix, as_rows, check_rows, shifted, stacked, to_matrix


class Recipe(NamedTuple):
    """A kernel and a precision, with which every machine computes the same values."""

    plan: list[Step]
    dtype: Any
    sparse: bool
    centre: Array | None = None

    def on(self, rows: Rows, threads: int) -> ComputedOperator:
        return ComputedOperator(self.plan, rows, threads, cancellation=0)  # so the plan stands

    def on_matrix(self, matrix: Matrix, threads: int) -> ComputedOperator:
        """For rows that have come from a shard, and so are already centred."""
        return self.on(as_rows(matrix, self.dtype, self.sparse), threads)


class Shard:
    """A Dask actor: some rows, packed once for each precision, and what a solver keeps by them."""

    def __init__(self, pieces: list[Matrix], sparse: bool, threads: int) -> None:
        self.data = as_rows(stacked(pieces), np.float64, sparse)
        check_rows(self.data, "X")
        self.threads = thread_count(threads)
        self.matrices: dict[tuple, tuple[Rows, Matrix]] = {}
        self.kept: Any = None

    def _both(self, recipe: Recipe) -> tuple[Rows, Matrix]:
        if (key := (recipe.dtype, recipe.centre is None)) not in self.matrices:
            rows = shifted(to_matrix(self.data), recipe.centre, recipe.dtype)
            self.matrices[key] = rows, to_matrix(rows)
        return self.matrices[key]

    def packed(self, recipe: Recipe) -> Rows:
        return self._both(recipe)[0]

    def take(self, recipe: Recipe, rows: Array) -> Matrix:
        return self._both(recipe)[1][rows]

    def operator(self, recipe: Recipe, guests: Matrix | None = None) -> ComputedOperator:
        """Rows from elsewhere, or else the shard's own, against the shard's own."""
        own = self.packed(recipe)
        if guests is None:
            return recipe.on(own, self.threads)
        return recipe.on_matrix(guests, self.threads).beside(own)

    def run(self, shared: bytes, own: bytes) -> bytes:
        function: Callable[..., Any]
        function, arguments = pickle.loads(shared)
        with np.errstate(all="ignore"):  # the driver looks for overflow in the results
            return pickle.dumps(function(self, *pickle.loads(own), *arguments), protocol=5)
