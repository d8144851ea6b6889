"""SMO's state, with its residuals on the workers.

The driver makes every change to β, and so keeps it. The residuals are in one place at a time. They
go out to the shards for a run of steps, each of which is one trip. They come back when the driver
reads `residual`: to shrink, to take a part's solution, or to finish. A part is made from residuals
that are here, so at most one state is out at once.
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
from ..solvers.optimality import Ends
from ..solvers.state import FEW_WORST, RECOMPUTED, SHRUNK_SHARE, State, largest
from ._cluster import in_order
from ._operator import ShardedOperator
from ._shard import Recipe, Shard

Result = TypeVar("Result")

# A step here takes time in proportion to a state's rows times the cost of a value, and a trip to
# the workers plus two. Below this ratio the trip takes longer (benchmarks/test_cluster.py).
LOCAL_WORK = 5e5
SPARE = 3  # standard deviations above its even share of the candidates, that a shard offers
NO_RUN: Any = None  # a slice takes no decisions, and so keeps no account


def new_state(kernel: Subset, *arguments: Any) -> State:
    """A sharded state, or an ordinary one on rows that are brought here, if they are few."""
    operator, size = kernel.operator, len(kernel.rows)
    if not isinstance(operator, ShardedOperator):
        return State(kernel, *arguments)
    most = min(LOCAL_WORK * (len(operator.cluster) + 2), kernel.memory / operator.dtype.itemsize)
    if size > sum(RECOMPUTED) and size * operator.cost > most:
        return ShardedState(kernel, *arguments)
    gathered = operator.gathered(kernel.rows)
    return State(subset_of(gathered, np.arange(size), kernel.memory), *arguments)


class Offer(NamedTuple):
    """Variables for the next working set, by their positions in the whole state."""

    positions: Array
    residuals: Array
    rows: Matrix


class Survey(NamedTuple):
    """What a shard tells after a step."""

    extremes: Any
    n_unsettled: int
    recent: tuple[Array, Array]  # which of the last working set it has, and their residuals
    worst: Offer
    likest: Any  # an offer and its likeness, if a neighbourhood was asked for


class Slice(State):
    """The variables whose rows one shard has."""

    recipe: Recipe

    def own(self, positions: Array) -> tuple[Array, Array]:
        """Which of these positions in the whole state are here, and where."""
        places = self.positions.searchsorted(positions).clip(max=len(self) - 1)
        here = self.positions[places] == positions
        return here, places[here]

    def offer(self, shard: Shard, which: Array) -> Offer:
        rows = shard.take(self.recipe, self.kernel.rows[which])
        return Offer(self.positions[which], self.residual[which], rows)


def _receive(
    shard: Shard, positions: Array, rows: Array, arrays: list[Array], recipe: Recipe, ends: Ends,
    epsilon: float,
) -> None:  # fmt: skip
    kernel, (beta, residual, lower, upper) = Subset(shard.operator(recipe), rows, 0), arrays
    own = shard.kept = Slice(kernel, beta, residual, lower, upper, beta, epsilon, np.inf, NO_RUN)
    own.positions, own.recipe, own.ends = positions, recipe, ends


def _advance(
    shard: Shard, step: tuple | None, recent: Array, levels: Array, count: int, near: tuple | None
) -> Survey:
    own: Slice = shard.kept
    if step:
        which, beta, delta, guests = step
        here, places = own.own(which)
        own._assign(places, beta[here])
        operator = shard.operator(own.recipe, guests)
        own.residual -= operator.matvec(np.arange(len(which)), delta, own.kernel.rows)
    here, places = own.own(recent)
    distances, n_unsettled = own._distances(levels)  # the last step's levels are near enough
    return Survey(
        engine().extremes(own.residual, own.moves),
        n_unsettled,
        (here.nonzero()[0], own.residual[places]),
        own.offer(shard, own._worst(count, places)),
        near and _likest(shard, np.flatnonzero(distances <= 0), *near),
    )


def _likest(shard: Shard, unsettled: Array, centre: Matrix, count: int) -> tuple[Offer, Array]:
    own: Slice = shard.kept
    rows = own.kernel.rows[unsettled]
    values = shard.operator(own.recipe, centre).block(np.arange(1), rows)[0]
    which, scores = largest(unsettled, likeness(values, own.kernel.operator.diagonal(rows)), count)
    return own.offer(shard, which), scores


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
        recent_rows = self.operator.take(self.kernel.rows[self.recent])
        super().gap()
        places = self.cluster.split(self.kernel.rows)
        arrays = self.beta, self._residual, self.lower, self.upper
        own = {k: (at, rows, [x[at] for x in arrays]) for k, (at, rows) in places.items()}
        self.cluster.trip(_receive, own, self.operator.recipe, self.ends, self.epsilon)
        shards = dict.fromkeys(places, ())
        self.loan = Loan(self.kernel, self.beta.copy(), shards, self.cluster.generation)
        self._survey(None, self.recent, recent_rows, None)

    def _trip(self, function: Callable[..., Result], *shared: Any) -> list[Result]:
        assert self.loan
        return self.cluster.trip(function, self.loan.shards, *shared)

    def _share(self, count: int) -> int:
        assert self.loan
        even = count / len(self.loan.shards)
        return min(count, int(even + SPARE * even**0.5) + 2)

    def _centre(self, excluded: Array) -> Matrix | None:
        """If a neighbourhood is due, its centre. Choosing it before the step saves a trip."""
        if self.n_free.sum() <= sum(RECOMPUTED):
            return None
        distances = self.pool._distances(self._levels())[0]
        distances[self.offered.positions.searchsorted(excluded)] = np.inf
        return self.offered.rows[[distances.argmin()]]

    def _survey(self, step: tuple | None, recent: Array, rows: Matrix, centre: Matrix) -> None:
        """Have the shards take a step. The last working set and their offers make a pool."""
        near = None if centre is None else (centre, self._share(sum(RECOMPUTED)))
        count = self._share(FEW_WORST if near else RECOMPUTED.newcomers)
        replies = self._trip(_advance, step, recent, self._levels(), count, near)
        extremes, unsettled, residuals, worst, likest = zip(*replies, strict=True)
        tops, bottoms, sums, counts = np.transpose(extremes, (1, 0, 2))
        self._note(np.array([tops.max(0), bottoms.min(0), sums.sum(0), counts.sum(0)]))
        self.n_unsettled, self.near = sum(unsettled), [found for found in likest if found]
        places, values = zip(*residuals, strict=True)
        last = Offer(recent, in_order(places, values), rows)
        self._fill_pool([last, *worst, *(offer for offer, _ in self.near)])

    def _fill_pool(self, offers: list[Offer]) -> None:
        positions, residuals, rows = (stacked(field) for field in zip(*offers, strict=True))
        positions, firsts = np.unique(positions, return_index=True)
        self.offered = Offer(positions, residuals[firsts], rows[firsts])
        self.operator.hold(self.kernel.rows[positions], self.offered.rows)
        arrays = self._take(positions, self.offered.residuals)
        self.pool = State(self.kernel, *arrays, self.epsilon, np.inf, self.run)
        self.pool.ends = self.ends

    def gap(self) -> float:
        return float(self.ends.gap) if self.loan else super().gap()

    def _worst(self, count: int, excluded: Array) -> Array:
        positions = self.offered.positions
        return positions[self.pool._worst(count, positions.searchsorted(excluded))]

    def _likest(self, count: int) -> tuple[Array, Array]:
        if not self.near:  # the first since the residuals went out
            self._survey(
                None, self.offered.positions, self.offered.rows, self._centre(self.recent[:0])
            )
        offers, scores = zip(*self.near, strict=True)
        return largest(stacked([offer.positions for offer in offers]), stacked(scores), count)

    def _selected(self) -> Block:
        self._lend()
        which = self._working_set(RECOMPUTED)
        places = self.offered.positions.searchsorted(which)
        return self._block(which, self.offered.residuals[places])

    def select(self) -> Block:
        return self.cluster.retrying(self._selected)

    def update(self, block: Block) -> bool:
        (which, delta), started = self._assign(block.which, block.beta), perf_counter()
        if not len(which):
            return False
        moved, rows = (self.operator.take(self.kernel.rows[some]) for some in (which, block.which))
        generation, centre = self.loan and self.loan.generation, self._centre(block.which)

        def job() -> None:  # residuals that are recovered have had this step already
            if generation == self.cluster.generation:
                self._survey((which, self.beta[which], delta, moved), block.which, rows, centre)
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
