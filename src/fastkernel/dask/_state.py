"""SMO's state, with its residuals on the workers.

The driver makes every change to β, and so keeps it. The residuals are in one place at a time. They
go out to the shards for a run of steps, each of which is usually one trip. They come back when
the driver reads `residual`: to shrink, to take a part's solution, or to finish. A part is made from
residuals that are here, so at most one state is out at once.
"""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from .._core import Array, engine
from ..kernels._data import Matrix, stacked
from ..kernels._subset import Subset, likeness, subset_of
from ..solvers.block import Block
from ..solvers.optimality import Ends, ends_of
from ..solvers.state import RECOMPUTED, SHRUNK_SHARE, State, largest
from ._cluster import in_order
from ._operator import ShardedOperator
from ._shard import Recipe, Shard

Result = TypeVar("Result")

# A step costs about 500 multiply-adds here for each of a state's rows times the cost of a value.
# Below this product for each worker, and for two more, the trips would take longer.
LOCAL_WORK = 2.5e5
SPARE = 3  # times its even share of the candidates, which is what a shard offers
FEWEST_OFFERED = 32


def new_state(kernel: Subset, *arguments: Any) -> State:
    """A sharded state, or an ordinary one on rows that are brought here, if they are few."""
    operator, size = kernel.operator, len(kernel.rows)
    if not isinstance(operator, ShardedOperator):
        return State(kernel, *arguments)
    if size > sum(RECOMPUTED) and size * operator.cost > LOCAL_WORK * (len(operator.cluster) + 2):
        return ShardedState(kernel, *arguments)
    gathered = operator.gathered(kernel.rows)
    return State(subset_of(gathered, np.arange(size), kernel.memory), *arguments)


class Survey(NamedTuple):
    """What a shard tells after each step."""

    extremes: Array
    free_sums: Array
    n_unsettled: int  # by the last step's levels
    pool: Array  # its worst violators and its part of the last working set, by position
    residuals: Array  # of the pool
    newcomers: Array  # those of the pool that were not in that set
    rows: Matrix  # of the newcomers


class Slice(State):
    """The variables whose rows one shard has."""

    recipe: Recipe

    def own(self, positions: Array) -> tuple[Array, Array]:
        """Which of these positions in the whole state are here, and where."""
        places = self.positions.searchsorted(positions).clip(max=len(self) - 1)
        here = self.positions[places] == positions
        return here, places[here]


def _receive(
    shard: Shard, positions: Array, rows: Array, arrays: list[Array], recipe: Recipe, ends: Ends,
    epsilon: float,
) -> None:  # fmt: skip
    kernel = Subset(shard.operator(recipe), rows, 0)
    beta, residual, lower, upper = arrays
    shard.kept = own = Slice(kernel, beta, residual, lower, upper, beta, epsilon, np.inf, None)  # type: ignore[arg-type]
    own.positions, own.recipe, own.ends = positions, recipe, ends


def _advance(shard: Shard, step: tuple | None, recent: Array, levels: Array, count: int) -> Survey:
    own: Slice = shard.kept
    if step:
        which, beta, delta, guests = step
        here, places = own.own(which)
        own._assign(places, beta[here])
        operator = shard.operator(own.recipe, guests)
        own.residual -= operator.matvec(np.arange(len(which)), delta, own.kernel.rows)
    recent = own.own(recent)[1]
    newcomers = own._worst(count, recent)
    pool = np.append(newcomers, recent)
    return Survey(
        np.array(engine().extremes(own.residual, own.moves)),
        own._free_sums(),
        int(np.count_nonzero(own._distances(levels) <= 0)),
        own.positions[pool],
        own.residual[pool],
        own.positions[newcomers],
        shard.take(own.recipe, own.kernel.rows[newcomers]),
    )


def _likest(shard: Shard, centre: Matrix, levels: Array, count: int) -> tuple[Array, Array]:
    own: Slice = shard.kept
    unsettled = np.flatnonzero(own._distances(levels) <= 0)
    rows = own.kernel.rows[unsettled]
    values = shard.operator(own.recipe, centre).block(np.arange(1), rows)[0]
    scores = likeness(values, own.kernel.operator.diagonal(rows))
    return largest(own.positions[unsettled], scores, count)


def _fetch(shard: Shard, which: Array) -> tuple[Array, Array, Matrix]:
    own: Slice = shard.kept
    here, places = own.own(which)
    return here.nonzero()[0], own.residual[places], shard.take(own.recipe, own.kernel.rows[places])


def _return(shard: Shard) -> tuple[Array, Array]:
    own, shard.kept = shard.kept, None
    return own.positions, own.residual


class Loan(NamedTuple):
    """Residuals that are out on the shards, and what they were those of when they left."""

    kernel: Subset
    beta: Array
    shards: dict[int, tuple]
    generation: int


class ShardedState(State):
    loan: Loan | None = None

    def __init__(self, kernel: Subset, *arguments: Any) -> None:
        super().__init__(kernel, *arguments)
        self.cluster = cast(ShardedOperator, kernel.operator).cluster

    @property
    def operator(self) -> ShardedOperator:
        return cast(ShardedOperator, self.kernel.operator)

    @property
    def residual(self) -> Array:
        self.cluster.retrying(self._recall)
        return self._residual

    @residual.setter
    def residual(self, values: Array) -> None:
        self._residual = values

    def _recall(self) -> None:
        self._recover()
        if self.loan:
            positions, residuals = zip(*self._trip(_return), strict=True)
            self._residual = in_order(positions, residuals)
            self.loan = None

    def _recover(self) -> None:
        """If the shards have been rebuilt, bring the residuals that left up to date here."""
        if (loan := self.loan) and loan.generation != self.cluster.generation:
            moved = np.flatnonzero(self.beta != loan.beta)
            delta = (self.beta - loan.beta)[moved]
            self._residual -= loan.kernel.matvec(moved, delta)
            self.travel += float((delta * delta).sum())
            self.loan = None

    def _lend(self) -> None:
        """Make sure that the shards have the residuals, and have surveyed them."""
        self._recover()
        if self.loan:
            return
        recent = self.kernel.rows[self.recent]
        self.operator.hold(recent, self.operator.take(recent))
        super().gap()
        self.free_sums, places = super()._free_sums(), self.cluster.split(self.kernel.rows)
        arrays = self.beta, self._residual, self.lower, self.upper
        own = {k: (at, rows, [x[at] for x in arrays]) for k, (at, rows) in places.items()}
        self.cluster.trip(_receive, own, self.operator.recipe, self.ends, self.epsilon)
        shards = dict.fromkeys(places, ())
        self.loan = Loan(self.kernel, self.beta.copy(), shards, self.cluster.generation)
        self._survey(None, self.recent)

    def _trip(self, function: Callable[..., Result], *shared: Any) -> list[Result]:
        assert self.loan
        return self.cluster.trip(function, self.loan.shards, *shared)

    def _share(self, count: int) -> int:
        assert self.loan
        return min(count, max(SPARE * count // len(self.loan.shards), FEWEST_OFFERED))

    def _survey(self, step: tuple | None, recent: Array) -> None:
        """Have the shards take a step. The next working set is chosen from the pool they offer."""
        count = self._share(RECOMPUTED.newcomers)
        surveys = self._trip(_advance, step, recent, self._levels(), count)
        found: Any = Survey._make(zip(*surveys, strict=True))  # each field has all the shards'
        extremes = np.array(found.extremes)
        top, bottom = extremes[:, 0].max(axis=0), extremes[:, 1].min(axis=0)
        self.ends = ends_of(top, bottom, self.epsilon, not self._slack())
        self.free_sums, self.n_unsettled = np.sum(found.free_sums, 0), sum(found.n_unsettled)
        order = (pool := np.concatenate(found.pool)).argsort()
        arrays = self._take(pool[order], np.concatenate(found.residuals)[order])
        self.pool = State(self.kernel, *arrays, self.epsilon, np.inf, self.run)
        self.pool.positions, self.pool.ends = pool[order], self.ends
        rows = [*found.rows, self.operator.take(self.kernel.rows[recent])]
        self.operator.hold(
            self.kernel.rows[np.concatenate([*found.newcomers, recent])], stacked(rows)
        )

    def gap(self) -> float:
        return float(self.ends.gap) if self.loan else super().gap()

    def _free_sums(self) -> Array:
        return self.free_sums if self.loan else super()._free_sums()

    def _n_free(self) -> int:
        return int(self.free_sums[1].sum())

    def _worst(self, count: int, excluded: Array) -> Array:
        pool = self.pool
        return pool.positions[pool._worst(count, np.isin(pool.positions, excluded).nonzero()[0])]

    def _likest(self, count: int) -> tuple[Array, Array]:
        pool, levels = self.pool, self._levels()
        centre = pool.positions[[pool._distances(levels).argmin()]]
        row = self.operator.take(self.kernel.rows[centre])  # it is held, so this takes no trip
        which, scores = zip(*self._trip(_likest, row, levels, self._share(count)), strict=True)
        return largest(np.concatenate(which), np.concatenate(scores), count)

    def _selected(self) -> Block:
        self._lend()
        which, pool = self._working_set(RECOMPUTED), self.pool
        if np.isin(which, pool.positions).all():
            return self._block(which, pool.residual[pool.positions.searchsorted(which)])
        positions, residuals, rows = zip(*self._trip(_fetch, which), strict=True)
        self.operator.hold(self.kernel.rows[which], in_order(positions, rows))
        return self._block(which, in_order(positions, residuals))

    def select(self) -> Block:
        return self.cluster.retrying(self._selected)

    def update(self, block: Block) -> bool:
        (which, delta), started = self._assign(block.which, block.beta), perf_counter()
        if not len(which):
            return False
        step = which, self.beta[which], delta, self.operator.take(self.kernel.rows[which])
        generation = self.cluster.generation

        def job() -> None:  # residuals that are recovered have had this step already
            if generation == self.cluster.generation:
                self._survey(step, block.which)
            self._lend()

        self.cluster.retrying(job)
        self.run.count(len(which) * len(self), started)
        return True

    def shrink(self) -> State | None:
        if self.loan and self._part_size(self.n_unsettled) > SHRUNK_SHARE * len(self):
            return None
        self.cluster.retrying(self._recall)
        self.gap()
        return super().shrink()
