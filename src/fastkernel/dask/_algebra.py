"""Ridge regression's two passes over landmarks, each worker on its own rows."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.linalg import blas

from .._core import Array
from ..kernels import Linear
from ..kernels._data import Matrix as Rows
from ..kernels._linear import LinearOperator
from ..kernels._operator import Operator
from ..solvers.landmarks import MOST_AXES, Landmarks
from ..solvers.limits import Progress
from ..solvers.matrix import Matrix
from ..solvers.preconditioning import FACTOR_BYTES, LowRank, low_rank
from ._cluster import in_order
from ._operator import ShardedOperator
from ._shard import Recipe, Shard

SAMPLE = 16_000  # rows, from which a preconditioner's pivots are chosen
SAMPLE_VALUES = 1 << 23
ROWS_PER_PIVOT = 4


def _landmarks_on(shard: Shard, recipe: Recipe, guests: Rows, root: Array) -> Landmarks:
    return Landmarks(shard.operator(recipe, guests), np.arange(len(root)), root)


def _factorise(shard: Shard, rows: Array, scales: Array, null: Array, *landmarks: Any) -> None:
    centres = _landmarks_on(shard, *landmarks)
    values = np.empty((len(centres.rows), len(rows)))
    centres.features(rows, values)
    values *= scales
    shard.kept = LowRank(Matrix(centres.operator, rows, null=null), centres.rows, values, 0, True)


def _gram(shard: Shard) -> tuple[Array, Array]:
    factor: LowRank = shard.kept
    return factor.gram(), factor.down(cast(Array, factor.matrix.null)[:, None])[0]


def _down(shard: Shard, vectors: Array) -> Array:
    return shard.kept.down(vectors)


def _up(shard: Shard, weights: Array) -> Array:
    return shard.kept.up(weights)


@dataclass
class ShardedLowRank(LowRank):
    """Here, `values` is only the root of the pivots' block. Each shard has its columns of F.

    Those are not projected, which changes nothing for vectors that are.
    """

    generation: int = -1

    def _lent(self, job: Callable[[Any, dict[int, Array]], Array]) -> Array:
        """job(cluster, each shard's positions in the rows), once the shards have their columns."""
        matrix, operator = self.matrix, cast(ShardedOperator, self.matrix.operator)
        cluster, ones = operator.cluster, np.ones(len(self.matrix))

        def attempt() -> Array:
            if self.generation != cluster.generation:
                guests = operator.take(matrix.rows[self.pivots])
                places, scales = cluster.split(matrix.rows), matrix.scale(ones[:, None])[:, 0]
                null = 0 * ones if matrix.null is None else matrix.null
                own = {k: (rows, scales[at], null[at]) for k, (at, rows) in places.items()}
                cluster.trip(_factorise, own, operator.recipe, guests, self.values)
                self.places = {k: at for k, (at, _) in places.items()}
                self.generation = cluster.generation
            return job(cluster, self.places)

        return cluster.retrying(attempt)

    def gram(self) -> Array:
        def job(cluster: Any, places: dict[int, Array]) -> Array:
            total, along = np.zeros(self.values.shape, order="F"), np.zeros(len(self.values))
            for k in places:  # in turn, since each reply is as large as the total
                ((gram, image),) = cluster.trip(_gram, {k: ()})
                total += gram
                along += image
            return blas.dsyr(-1, along, lower=True, a=total, overwrite_a=True)

        return self._lent(job)

    def down(self, vectors: Array) -> Array:
        def job(cluster: Any, places: dict[int, Array]) -> Array:
            return np.sum(cluster.trip(_down, {k: (vectors[at],) for k, at in places.items()}), 0)

        return self._lent(job)

    def up(self, weights: Array) -> Array:
        return self._lent(
            lambda cluster, places: in_order(
                list(places.values()), cluster.trip(_up, dict.fromkeys(places, ()), weights)
            )
        )


def sharded_low_rank(
    matrix: Matrix, most: int, rng: np.random.Generator, enough: Callable[[int, float], bool]
) -> LowRank:
    """`low_rank` picks pivots here, from a sample whose weights stand for all the rows."""
    operator, n = cast(ShardedOperator, matrix.operator), len(matrix)
    size = int(min(n, SAMPLE, SAMPLE_VALUES / operator.cost))
    drawn = np.sort(rng.choice(n, size, replace=False))
    scales = matrix.scale(np.full((n, 1), (n / size) ** 0.5))[drawn, 0]
    sample = Matrix(operator.gathered(matrix.rows[drawn]), np.arange(size), scales)
    room = int(FACTOR_BYTES / 8 / n * len(operator.cluster))
    found = low_rank(sample, min(most, size // ROWS_PER_PIVOT, room), rng, enough)
    root = np.triu(found.values[:, found.pivots] / scales[found.pivots])
    return ShardedLowRank(matrix, drawn[found.pivots], root, found.error, found.definite)


def _moments(
    shard: Shard, rows: Array, columns: Array, weights: Array, whitened: bool, centred: bool,
    landmarks: tuple | None,
) -> Array:  # fmt: skip
    """The shard keeps the sums, and tells the mean."""
    if landmarks:
        centres, origin = _landmarks_on(shard, *landmarks), None
    else:
        linear = LinearOperator(shard.data, shard.threads, centred)
        centres, origin = cast(Landmarks, Landmarks.axes(linear, MOST_AXES)), linear.origin
    spread = np.zeros((len(shard.data.norms), columns.shape[1] + 1))
    spread[rows] = np.column_stack([columns, weights])
    shard.kept, mean = centres.moments_with(spread[:, :-1], whitened, rows, spread[:, -1], centred)
    mean[: len(centres.rows)] += 0 if origin is None else origin
    return mean


def _kept(shard: Shard) -> Array:
    return shard.kept


class ShardedLandmarks(Landmarks):
    @classmethod
    def axes(cls, operator: Operator, most: int) -> Landmarks | None:
        assert isinstance(operator, ShardedOperator)
        if operator.steps != Linear().steps() or (d := operator.n_features) > min(most, MOST_AXES):
            return None
        return ShardedAxes(copy(operator), np.arange(d), np.eye(d))

    def _guests(self) -> tuple | None:
        operator = cast(ShardedOperator, self.operator)
        return operator.recipe, operator.take(self.rows), self.root

    def moments_with(
        self, columns: Array, whitened: bool, rows: Array, weights: Array | None, centred: bool,
        progress: Progress = None,
    ) -> tuple[Array, Array]:  # fmt: skip
        cluster, guests = cast(ShardedOperator, self.operator).cluster, self._guests()
        columns, weights = columns[rows], np.ones(len(rows)) if weights is None else weights[rows]

        def job() -> tuple[Array, Array]:
            places = cluster.split(rows)
            own = {k: (some, columns[at], weights[at]) for k, (at, some) in places.items()}
            means = np.array(cluster.trip(_moments, own, whitened, centred, guests))
            shares = np.array([weights[at].sum() for at, _ in places.values()])
            mean = means[0] + np.average(means - means[0], 0, shares)
            sums = sum(cluster.trip(_kept, {k: ()})[0] for k in places)
            return sums + centred * (shares * (means - mean).T) @ (means - mean), mean

        return cluster.retrying(job)


class ShardedAxes(ShardedLandmarks):
    """The features themselves, for the linear kernel."""

    def _guests(self) -> None:
        return None
