"""The variables of one problem, and every pass over all of them that the driver needs."""

from __future__ import annotations

from time import perf_counter

import numpy as np

from .._core import CAN_FALL, CAN_RISE, ROW_PADDING, Array, engine
from ..kernels._subset import Subset
from .block import Block
from .limits import Run
import os
T = lambda k, v: float(os.environ.get(k, v))

WHOLE = int(T("WHOLE", 1024))  # a state of at most this size is its own working set
NEWCOMERS = int(T("NEW", 384))
KEPT = int(T("KEPT", 384))
CNEW = int(T("CNEW", 128))
CWHOLE = int(T("CWHOLE", 256))
SHRINK_SHARE = T("SHARE", 0.7)
CACHED_SHRINK_SHARE = T("CSHARE", 0.3)
SLACK = T("SLACK", 0.25)
GROW = T("GROW", 0.5)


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
        which = np.arange(len(self)) if len(self) <= (CWHOLE if self.kernel.cached else WHOLE) else self._working_set()
        parts = (values[which] for values in (self.beta, self.residual, self.lower, self.upper))
        return Block(which, self.kernel.square(which), *parts)

    def _working_set(self) -> Array:
        kept = self.recent[self.moves[self.recent] == CAN_RISE | CAN_FALL][:KEPT]
        chosen = np.zeros(len(self), np.uint8)
        chosen[kept] = 1
        new = CNEW if self.kernel.cached else NEWCOMERS
        engine().select(self.residual, self.moves, chosen, new // 2)
        which = chosen.view(bool).nonzero()[0]
        chosen[kept] = 0
        self.recent = np.concatenate([which[chosen[which].view(bool)], kept])
        if extra := len(which) % ROW_PADDING if len(kept) > ROW_PADDING else 0:
            # The engine reads whole vectors in place, and must copy rows of any other length.
            self.recent = self.recent[:-extra]
            which = np.sort(self.recent)
        return which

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
        change = self.kernel.matvec(which, delta, stale)
        self.residual[slice(None) if stale is None else stale] -= change
        self.run.seconds += perf_counter() - started
        self.run.values += len(which) * len(change)
        return len(changed) > 0

    def part(self, which: Array, kernel: Subset | None = None) -> State:
        parts = (values[which] for values in (self.beta, self.residual, self.lower, self.upper))
        part = State(kernel or self.kernel.subset(which), *parts, self.run)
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
        if len(self) <= 2 * WHOLE or self.kernel.cached or self.beta.any():
            return None
        # A fixed seed, and not the first rows, because files are often sorted by class.
        return self.part(np.flatnonzero(np.random.default_rng(len(self)).random(len(self)) < GROW))

    def shrink(self) -> State | None:
        """The variables near the margin, if they are few enough to be worth solving alone."""
        if len(self) <= WHOLE:
            return None
        middle, slack = (self.top + self.bottom) / 2, (self.top - self.bottom) * SLACK
        idle = (self.moves == CAN_RISE) & (self.residual < middle - slack)
        idle |= (self.moves == CAN_FALL) & (self.residual > middle + slack)
        share = CACHED_SHRINK_SHARE if self.kernel.cached else SHRINK_SHARE
        if len(self) - np.count_nonzero(idle) > share * len(self):
            return None
        return self.part((~idle).nonzero()[0])

    def recompute(self, kernel: Subset, linear: Array, which: Array) -> None:
        """Set these residuals afresh from β."""
        support = self.beta.nonzero()[0]
        self.residual[which] = linear[which] - kernel.matvec(support, self.beta[support], which)

    def doubtful(self, errors: Array, width: float) -> Array:
        """Which residuals, given their errors, may be within `width` of an extreme."""
        most, least = self.residual + errors, self.residual - errors
        top, bottom = engine().extremes(least, self.moves)[0], engine().extremes(most, self.moves)[1]
        return (self.moves & CAN_RISE != 0) & (most >= top - width) | (
            (self.moves & CAN_FALL != 0) & (least <= bottom + width)
        )
