"""The variables of one problem, and every pass over all of them that the driver needs."""

from __future__ import annotations

from time import perf_counter
from typing import NamedTuple

import numpy as np

from .._core import CAN_FALL, CAN_RISE, ROW_PADDING, Array, engine
from ..kernels._subset import Subset
from .block import Block
from .limits import Run


class Sizes(NamedTuple):
    """A working set. A state no larger than the two together is its own."""

    newcomers: int  # violators that join
    kept: int  # free variables that stay


# Tuned on the suite in benchmarks/, where the time is flat for some way around each.
RECOMPUTED = Sizes(512, 768)
CACHED = Sizes(192, 384)  # few, since each newcomer that moves costs a dear row
SMALLEST_SAMPLE = 512
SHRUNK_SHARE = 0.6  # a larger part is not worth solving alone
SHRUNK_RESERVE = 1.3  # a part's size over the number of its free or violating variables

FREE = CAN_RISE | CAN_FALL
# By a variable's moves: the sign of a residual that holds it at its bound.
_AWAY = np.array([0.0, -1.0, 1.0, 0.0])


def _moves(beta: Array, lower: Array, upper: Array) -> Array:
    return (beta < upper) * np.uint8(CAN_RISE) | (beta > lower) * np.uint8(CAN_FALL)


class State:
    """β and its residual, for a whole problem or for some variables while the rest stand still."""

    def __init__(
        self, kernel: Subset, beta: Array, residual: Array, lower: Array, upper: Array, run: Run
    ) -> None:
        self.kernel, self.run = kernel, run
        self.beta, self.residual, self.lower, self.upper = beta, residual, lower, upper
        self.moves = _moves(beta, lower, upper)
        self.recent = np.empty(0, np.intp)  # the last working set, newest first
        self.travel = 0.0  # Σ (Δβ)² over all updates, which bounds their rounding
        self.top = self.bottom = np.nan
        self.positions = self.recent  # in the state that this one is part of

    def __len__(self) -> int:
        return len(self.beta)

    def n_support(self) -> int:
        return int(np.count_nonzero(self.beta))

    def gap(self) -> float:
        self.top, self.bottom = engine().extremes(self.residual, self.moves)
        return self.top - self.bottom

    def select(self) -> Block:
        """The worst violators on both sides, and the last working set's newest free variables."""
        which = self._working_set(CACHED if self.kernel.cached else RECOMPUTED)
        kernel = self.run.matrix(len(which), self.kernel.operator.dtype)
        self.kernel.square(which, kernel)
        return Block(which, kernel, *self._take(which))

    def _take(self, which: Array) -> tuple[Array, Array, Array, Array]:
        return self.beta[which], self.residual[which], self.lower[which], self.upper[which]

    def _distances(self) -> Array:
        """How far each variable is from wanting to move: 0 if free, and negative if it does."""
        free = self.residual[self.moves == FREE]
        middle = free.mean() if len(free) else (self.top + self.bottom) / 2
        return (self.residual - middle) * _AWAY[self.moves]

    def _working_set(self, sizes: Sizes) -> Array:
        if len(self) <= sum(sizes):
            return np.arange(len(self))
        kept = self.recent[self.moves[self.recent] == FREE][: sizes.kept]
        chosen = np.zeros(len(self), np.uint8)
        chosen[kept] = 1
        # The engine reads rows of whole vectors in place, and must copy any others.
        size = (sizes.newcomers + len(kept)) // ROW_PADDING * ROW_PADDING
        engine().select(self.residual, self.moves, chosen, (size - len(kept) + 1) // 2)
        chosen[kept] = 0
        self.recent = np.concatenate([chosen.view(bool).nonzero()[0], kept])
        if len(kept) > ROW_PADDING:
            self.recent = self.recent[: len(self.recent) // ROW_PADDING * ROW_PADDING]
        return np.sort(self.recent)

    def update(self, block: Block) -> bool:
        """Take a block's new β. False if none of it changed."""
        return self._move(block.which, block.beta, None)

    def _move(self, which: Array, beta: Array, stale: Array | None) -> bool:
        delta = beta - self.beta[which]
        changed = delta.nonzero()[0]
        which, beta, delta = which[changed], beta[changed], delta[changed]
        self.beta[which] = beta
        self.moves[which] = _moves(beta, self.lower[which], self.upper[which])
        self.travel += float((delta * delta).sum())
        started = perf_counter()
        self.kernel.expect(which, self._distances)
        change = self.kernel.matvec(which, delta, stale)
        self.residual[slice(None) if stale is None else stale] -= change
        self.run.seconds += perf_counter() - started
        self.run.values += len(which) * len(change)
        return len(changed) > 0

    def part(self, which: Array, kernel: Subset | None = None) -> State:
        part = State(kernel or self.kernel.subset(which), *self._take(which), self.run)
        part.positions = which
        return part

    def absorb(self, part: State) -> None:
        """Take a part's new β, and bring the other residuals up to date with one product."""
        outside = np.ones(len(self), bool)
        outside[part.positions] = False
        part.kernel = self.kernel  # its cache must go before ours grows
        self._move(part.positions, part.beta, outside.nonzero()[0])
        self.residual[part.positions] = part.residual
        self.travel += part.travel
        self.recent = part.positions[part.recent]

    def sample(self) -> State | None:
        """A random half to solve first. It costs a quarter, and its solution is nearly right."""
        if len(self) <= 2 * SMALLEST_SAMPLE or self.kernel.cached or self.beta.any():
            return None
        # A fixed seed, and not the first rows, because files are often sorted by class.
        return self.part(np.flatnonzero(np.random.default_rng(len(self)).random(len(self)) < 0.5))

    def shrink(self) -> State | None:
        """The variables near the margin, if they are few enough to be worth solving alone."""
        if len(self) <= sum(RECOMPUTED) or self.kernel.holds_enough():
            return None
        distances, most = self._distances(), SHRUNK_SHARE * len(self)
        wanted = int(np.count_nonzero(distances <= 0) * SHRUNK_RESERVE) + len(self) // 200 + 64
        if wanted > most:
            return None
        near = np.flatnonzero(distances <= np.partition(distances, wanted)[wanted])
        if len(near) > most:
            return None
        self.kernel = self.kernel.without_cache()  # the part makes better use of the memory
        return self.part(near)

    def corrections(self) -> State:
        """The same problem in the change from today's β, whose rounding is as small as it is."""
        lower, upper = self.lower - self.beta, self.upper - self.beta
        changes = State(self.kernel, np.zeros(len(self)), self.residual, lower, upper, self.run)
        self.kernel = self.kernel.without_cache()  # or shrinking could not free it
        return changes

    def correct(self, changes: State) -> None:
        beta = np.where(changes.moves & CAN_RISE, self.beta + changes.beta, self.upper)
        beta = np.where(changes.moves & CAN_FALL, beta, self.lower)
        np.clip(beta, self.lower, self.upper, out=self.beta)
        self.moves = _moves(self.beta, self.lower, self.upper)
        self.travel += changes.travel

    def recompute(self, kernel: Subset, linear: Array, which: Array) -> None:
        """Set these residuals afresh from β."""
        self.residual[which] = linear[which] - kernel.product(self.beta, which)

    def doubtful(self, errors: Array, width: float) -> Array:
        """Which residuals, given their errors, may be within `width` of an extreme."""
        most, least = self.residual + errors, self.residual - errors
        top, _ = engine().extremes(least, self.moves)
        _, bottom = engine().extremes(most, self.moves)
        near_top = (self.moves & CAN_RISE != 0) & (most >= top - width)
        return near_top | (self.moves & CAN_FALL != 0) & (least <= bottom + width)
