"""A kernel on rows that stay on the workers. Products go to the rows, a batch at a time."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from .._binding import SMALL_W, Remote
from .._core import Array, Rows, Step, Weights
from ..kernels import Kernel, Linear
from ..kernels._computed import ComputedOperator, bind_steps
from ..kernels._data import (
    OFFSET_ROWS,
    Matrix,
    chunks,
    dense,
    equal_rows,
    is_sparse,
    offsets_of,
    stacked,
)
from ..kernels._linear import LinearOperator
from ..kernels._operator import Operator
from ..kernels._spread import Spread, pooled, spread_of
from ._blocks import header_of
from ._cluster import Cluster, in_order
from ._shard import Recipe, Shard

BATCH_VALUES = 1 << 20  # of the rows that one trip brings
SENT_VALUES = 1 << 25  # and of those that it sends, to all workers together
FEWEST_VISITS = 8  # batches in a symmetric product, each of which computes its own square whole
TRIP_WORK = 1e11  # multiply-adds for one worker: a few seconds, so that Ctrl-C is soon obeyed


def _take(shard: Shard, rows: Array, recipe: Recipe) -> Matrix:
    return shard.take(recipe, rows)


def _spread(shard: Shard, weights: Array) -> Spread | None:
    return spread_of(shard.data, weights) if weights.any() else None


def _describe(shard: Shard, steps: list[Step]) -> tuple[int, float, bool, Array | None]:
    operator = ComputedOperator(steps, shard.data)
    operator.check("X")
    sums = np.einsum("ij->j", shard.data.values) if operator.centrable else None
    return shard.data.longest, operator.cost, operator.in_range(), sums


def _norms(shard: Shard, rows: Array, recipe: Recipe) -> Array:
    return shard.packed(recipe).norms[rows]


def _diagonal(shard: Shard, rows: Array, recipe: Recipe) -> Array:
    return shard.operator(recipe).diagonal(rows)


def _values(shard: Shard, columns: Array, recipe: Recipe, guests: Matrix) -> Array:
    return shard.operator(recipe, guests).block(np.arange(guests.shape[0]), columns).T


def _product(shard: Shard, columns: Array, recipe: Recipe, guests: Matrix, w: Weights) -> Array:
    return shard.operator(recipe, guests).matmat(np.arange(guests.shape[0]), w, columns)


def _both_ways(
    shard: Shard, columns: Array, weights: Array, n_shared: int, recipe: Recipe, guests: Matrix,
    guest_weights: Array,
) -> Array:  # fmt: skip
    """Products for the guests, and then for the columns, whose first few are guests too."""
    operator, rows = shard.operator(recipe, guests), np.arange(n := guests.shape[0])
    shared = operator.matmat(rows, Weights.dense(guest_weights), columns[:n_shared])
    both = np.append(rows, columns[n_shared:]), np.vstack([guest_weights, weights[n_shared:]])
    return np.insert(operator.both_ways(*both, n), n, shared, axis=0)


class ShardedRows(Remote):
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.header = cluster, header_of(cluster.X)
        self.n_features = self.header.shape[1]
        self.shape = (cluster.n, self.n_features)

    def __getitem__(self, rows: Array) -> Matrix:
        cluster = self.cluster
        matrix = cluster.over(rows, _take, Recipe([], np.dtype(np.float64), cluster.sparse))
        if not cluster.sparse_input:
            return dense(matrix)
        from scipy.sparse import csr_array

        return matrix if is_sparse(matrix) else csr_array(matrix)

    def spread(self, weights: Array) -> Spread:
        def job() -> list[Spread | None]:
            places = self.cluster.split(np.arange(len(self)))
            return self.cluster.trip(_spread, {k: (weights[at],) for k, (at, _) in places.items()})

        return pooled([part for part in self.cluster.retrying(job) if part])

    def operator(self, kernel: Kernel, threads: int, shiftable: bool) -> ShardedOperator:
        sample, origin = np.arange(0, len(self), max(1, len(self) // OFFSET_ROWS)), None
        if shiftable and kernel == Linear() and self.n_features <= SMALL_W:
            origin = offsets_of(self[sample])
        return ShardedOperator(self.cluster, kernel.steps(), self.n_features, threads, origin)


class ShardedOperator(Operator):
    concurrent = False
    remote = True

    def __init__(
        self,
        cluster: Cluster,
        steps: list[Step],
        n_features: int,
        threads: int,
        origin: Array | None,
    ) -> None:
        """`threads` are for what is computed here. A linear kernel's rows can lose an `origin`."""
        self.cluster, self.steps, self.threads = cluster, steps, threads
        self.shape, self.n_features = (cluster.n, cluster.n), n_features
        longest, costs, in_range, sums = zip(*cluster.everywhere(_describe, steps), strict=True)
        self.longest, self.cost, self._in_range = max(longest), float(np.mean(costs)), all(in_range)
        self._centre = origin if sums[0] is None else np.sum(sums, axis=0) / cluster.n
        self._adopt(Recipe(steps, np.dtype(np.float64), cluster.sparse, origin))

    def _adopt(self, recipe: Recipe) -> None:
        """The rows' lengths alone decide the plan and bound the errors."""
        norms = self.cluster.over(np.arange(self.shape[0]), _norms, recipe)
        pointers = np.empty(0) if recipe.sparse else None
        hollow = Rows(norms[:0], pointers, pointers, norms, self.n_features, self.longest)
        self._outline = ComputedOperator(self.steps, hollow)
        self.recipe, self.dtype = recipe._replace(plan=self._outline.plan), recipe.dtype
        self._diagonal = self.cluster.over(np.arange(self.shape[0]), _diagonal, self.recipe)
        self._held: tuple[Array, Matrix] = (np.empty(0, np.intp), None)

    def rough(self) -> ShardedOperator | None:
        if not self._in_range:
            return None
        twin = copy(self)
        twin._adopt(self.recipe._replace(dtype=np.dtype(np.float32), centre=self._centre))
        return twin

    def errors(self) -> tuple[Array, Array, float]:
        return self._outline.errors()

    def hold(self, rows: Array, matrix: Matrix) -> None:
        """Rows that came here with something else, and will be asked for next."""
        self._held = rows, matrix

    def take(self, rows: Array) -> Matrix:
        held, matrix = self._held
        if matrix is not None and len(rows) <= len(held):
            order = held.argsort()
            places = order.take(held.searchsorted(rows, sorter=order), mode="clip")
            if (held[places] == rows).all():
                return matrix[places]
        return self.cluster.over(rows, _take, self.recipe)

    def gathered(self, rows: Array) -> ComputedOperator:
        """An ordinary operator on these rows, with the same values."""
        return self.recipe.on_matrix(self.take(rows), self.threads)

    def _batches(self, n_rows: int, n_columns: int, most: float = np.inf) -> list[slice]:
        """Of rows, to send out against this many columns."""
        workers = len(self.cluster)
        values = min(BATCH_VALUES, SENT_VALUES / workers) / self.cost
        return chunks(
            n_rows, 1, int(min(values, most, TRIP_WORK * workers / n_columns / self.cost))
        )

    def fill(self, rows: Array, columns: Array, out: Array) -> None:
        for part in self._batches(len(rows), len(columns)) if out.size else ():
            out[part] = self.cluster.over(columns, _values, self.recipe, self.take(rows[part])).T

    def fill_square(self, rows: Array, out: Array) -> None:
        # Threads would go on spinning after so brief a job, against any worker on this machine.
        self.gathered(rows).using(1).fill_square(np.arange(len(rows)), out)

    def diagonal(self, rows: Array) -> Array:
        return self._diagonal[rows]

    def matmat(self, rows: Array, weights: Weights, columns: Array) -> Array:
        out, matrix = np.zeros((len(columns), weights.n_outputs)), dense(weights.as_matrix())
        for part in self._batches(len(rows), len(columns)) if out.size else ():
            guests, some = self.take(rows[part]), Weights.dense(matrix[part])
            out += self.cluster.over(columns, _product, self.recipe, guests, some)
        return out

    def hollow_product(self, rows: Array, weights: Array) -> Array:
        """Each batch goes out to meet itself and the rows after it."""
        out = -self._diagonal[rows, None] * weights
        for part in self._batches(len(rows), len(rows), len(rows) // FEWEST_VISITS + 512):
            guests, rest = self.take(rows[part]), slice(part.start, None)
            trip = partial(self._visit, guests, rows[rest], weights[rest])
            out[rest] += self.cluster.retrying(trip)
        return out

    def _visit(self, guests: Matrix, rows: Array, weights: Array) -> Array:
        """The guests are the first of these rows."""
        n, places = guests.shape[0], self.cluster.split(rows)
        own = {k: (some, weights[at], at.searchsorted(n)) for k, (at, some) in places.items()}
        replies = self.cluster.trip(_both_ways, own, self.recipe, guests, weights[:n])
        out = in_order([at for at, _ in places.values()], [reply[n:] for reply in replies])
        out[:n] += sum(reply[:n] for reply in replies)
        return out

    def fingerprints(self, rows: Array) -> Array:
        return self.cluster.fingerprints[rows]

    def identical(self, rows: Array, others: Array) -> Array:
        same = np.empty(len(rows), bool)
        for part in chunks(len(rows), self.longest, BATCH_VALUES):
            same[part] = equal_rows(self.take(rows[part]), self.take(others[part]))
        return same

    def restrict(self, rows: Array) -> Operator:
        parts = chunks(len(rows), int(self.cost), 8 * BATCH_VALUES) or [slice(0)]
        basis = bind_steps(self.steps, stacked([self.take(rows[part]) for part in parts]))
        if self.steps != Linear().steps() or not len(rows) or self.n_features > SMALL_W:
            return basis
        linear = LinearOperator(basis.left, 1, shiftable=False)
        linear.origin = self.recipe.centre
        return linear

    def against(self, data: Any, name: str = "X") -> Operator:
        return self.restrict(np.arange(self.shape[0])).against(data, name)
