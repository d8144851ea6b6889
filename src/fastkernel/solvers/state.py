"""The variables of one problem, and every pass over all of them that the driver needs."""

from __future__ import annotations

import math
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from .._core import ROW_PADDING, Array, engine
from ..kernels._subset import Subset
from .block import Block
from .feasibility import feasible
from .limits import Run
from .optimality import SIDES, Ends, ends_of, moves_of, slack_of
from .problems import Problems


class Sizes(NamedTuple):
    """A working set. A state no larger than the two together is its own."""

    newcomers: int  # violators that join
    kept: int  # free variables that stay


# Tuned on the suite in benchmarks/, where the time is flat for some way around each.
RECOMPUTED = Sizes(512, 768)
CACHED = Sizes(192, 384)  # few, since each newcomer that moves costs a dear row
FEW_WORST = 256  # in a neighbourhood; narrow kernels slow down with fewer
SMALLEST_SAMPLE = 512
SHRUNK_SHARE = 0.6  # a larger part is not worth solving alone
SHRUNK_RESERVE = 1.3  # a part's size over the number of its free or violating variables


def largest(which: Array, scores: Array, count: int) -> tuple[Array, Array]:
    """Those with the highest scores, in no order."""
    best = np.argpartition(scores, -count)[-count:] if len(which) > count else slice(None)
    return which[best], scores[best]


def state_of(*arguments: Any) -> State:
    """A state of the kind that the run's settings ask for. The run is the last argument."""
    return (arguments[-1].settings.new_state or State)(*arguments)


class State:
    """β and its residual, for a whole problem or for some variables while the rest stand still."""

    def __init__(
        self, kernel: Subset, beta: Array, residual: Array, lower: Array, upper: Array,
        origin: Array, epsilon: float, budget: float, run: Run,
    ) -> None:  # fmt: skip
        self.kernel, self.run, self.epsilon, self.budget = kernel, run, epsilon, budget
        self.beta, self.residual, self.lower, self.upper = beta, residual, lower, upper
        self.origin = origin  # the β from which this kernel has carried the residuals
        self.moves = moves_of(beta, lower, upper)
        self.recent = np.empty(0, np.intp)  # the last working set, newest first
        self.travel = 0.0  # Σ (Δβ)² over all updates, which bounds their rounding
        self.positions = self.recent  # in the state that this one is part of

    def __len__(self) -> int:
        return len(self.beta)

    def n_support(self) -> int:
        return int(np.count_nonzero(self.beta))

    def _slack(self) -> float:
        if self.budget == math.inf:
            return math.inf
        return float(slack_of(self.budget, np.abs(self.beta).sum(), self.epsilon))

    def _ends(self, extremes: Any) -> Ends:
        top, bottom = np.asarray(extremes)[:2]
        return ends_of(top, bottom, self.epsilon, not self._slack())

    def _note(self, extremes: Array) -> None:
        """What the engine's pass found: the ends, and the free residuals' sums and counts."""
        self.ends, (self.free_sums, self.n_free) = self._ends(extremes), extremes[2:]

    def gap(self) -> float:
        self._note(np.array(engine().extremes(self.residual, self.moves)))
        return float(self.ends.gap)

    def select(self) -> Block:
        """The worst violators, and the last working set's newest free variables."""
        which = self._working_set(CACHED if self.kernel.cached else RECOMPUTED)
        return self._block(which, self.residual[which])

    def _block(self, which: Array, residual: Array) -> Block:
        kernel = self.run.matrix(len(which), self.kernel.operator.dtype)
        self.kernel.square(which, kernel)
        return Block(which, kernel, *self._take(which, residual), self.epsilon, self._slack())

    def _take(self, which: Array, residual: Array) -> tuple[Array, Array, Array, Array, Array]:
        return self.beta[which], residual, self.lower[which], self.upper[which], self.origin[which]

    def _levels(self) -> Array:
        return self.ends.levels(self.free_sums, self.n_free)

    def _distances(self, levels: Array) -> tuple[Array, int]:
        """How far each variable is from wanting to move, and how many do or are free."""
        out = np.empty(len(self))
        return out, engine().distances(self.residual, self.moves, levels[0], levels[1], out)

    def _worst(self, count: int, excluded: Array) -> Array:
        """About this many of the worst violators."""
        chosen = np.zeros(len(self), np.uint8)
        chosen[excluded] = 1
        if self.ends.spent:
            for side in SIDES:
                engine().select(self.residual, self.moves & side, 0, chosen, (count + 3) // 4)
        else:
            engine().select(self.residual, self.moves, self.epsilon, chosen, (count + 1) // 2)
        chosen[excluded] = 0
        return chosen.view(bool).nonzero()[0]

    def _likest(self, count: int) -> tuple[Array, Array]:
        """The unsettled variables most like the very worst, and their likeness."""
        distances = self._distances(self._levels())[0]
        unsettled = np.flatnonzero(distances <= 0)
        likeness = self.kernel.likeness(np.array([distances.argmin()]), unsettled)
        return largest(unsettled, likeness, count)

    def _neighbourhood(self, size: int) -> Array:
        """The few worst violators, and the unsettled variables most like the very worst.

        What converges slowly among many free variables is neighbours that cancel each other, and
        a block settles those only if it holds them together. On kin40k this needs a third of
        the kernel values that scattered violators do.
        """
        worst, (near, likeness) = self._worst(FEW_WORST, self.recent[:0]), self._likest(size)
        new = worst.take(worst.searchsorted(near), mode="clip") != near
        return np.sort(np.append(worst, largest(near[new], likeness[new], size - len(worst))[0]))

    def _working_set(self, sizes: Sizes) -> Array:
        if len(self) <= sum(sizes):
            return np.arange(len(self))
        if not self.kernel.cached and self.n_free.sum() > sum(sizes):
            self.recent = self._neighbourhood(sum(sizes))
            return self.recent
        moves = self.moves[self.recent]
        kept = self.recent[(moves == SIDES[0]) | (moves == SIDES[1])][: sizes.kept]
        # The engine reads rows of whole vectors in place, and must copy any others.
        newcomers = (sizes.newcomers + len(kept)) // ROW_PADDING * ROW_PADDING - len(kept)
        self.recent = np.concatenate([self._worst(newcomers, kept), kept])
        if len(kept) > ROW_PADDING:
            self.recent = self.recent[: len(self.recent) // ROW_PADDING * ROW_PADDING]
        return np.sort(self.recent)

    def update(self, block: Block) -> bool:
        """Take a block's new β. False if none of it changed."""
        return self._move(block.which, block.beta, None)

    def make_feasible(self, problem: Problems) -> None:
        self.gap()  # a cache asks where the levels are
        self._move(np.arange(len(self)), feasible(problem, self.beta, self.residual), None)

    def _assign(self, which: Array, beta: Array) -> tuple[Array, Array]:
        """Set these β, but no residual. Returns the variables that changed, and by how much."""
        delta = beta - self.beta[which]
        changed = delta.nonzero()[0]
        which, beta, delta = which[changed], beta[changed], delta[changed]
        self.beta[which] = beta
        self.moves[which] = moves_of(beta, self.lower[which], self.upper[which])
        self.travel += float((delta * delta).sum())
        return which, delta

    def _move(self, which: Array, beta: Array, stale: Array | None) -> bool:
        (which, delta), started = self._assign(which, beta), perf_counter()
        self.kernel.expect(which, lambda: self._distances(self._levels())[0])
        change = self.kernel.matvec(which, delta, stale)
        self.residual[slice(None) if stale is None else stale] -= change
        self.run.count(len(which) * len(change), started)
        return len(which) > 0

    def part(self, which: Array, kernel: Subset | None = None) -> State:
        budget = np.abs(self.beta[which]).sum() + self._slack()
        kernel = kernel or self.kernel.subset(which)
        arrays = self._take(which, self.residual[which])
        part = state_of(kernel, *arrays, self.epsilon, budget, self.run)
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

    def _part_size(self, n_unsettled: int) -> int:
        return int(n_unsettled * SHRUNK_RESERVE) + len(self) // 200 + 64

    def shrink(self) -> State | None:
        """The variables near the margin, if they are few enough to be worth solving alone."""
        if len(self) <= sum(RECOMPUTED) or self.kernel.holds_enough():
            return None
        distances, n_unsettled = self._distances(self._levels())
        wanted, most = self._part_size(n_unsettled), SHRUNK_SHARE * len(self)
        if wanted > most:
            return None
        near = np.flatnonzero(distances <= np.partition(distances, wanted)[wanted])
        if not 0 < len(near) <= most:
            return None
        self.kernel = self.kernel.without_cache()  # the part makes better use of the memory
        return self.part(near)

    def recompute(self, kernel: Subset, linear: Array, which: Array) -> None:
        """Set these residuals afresh from β."""
        self.residual[which] = linear[which] - kernel.product(self.beta, which)

    def doubtful(self, errors: Array, width: float) -> Array:
        """Which residuals, given their errors, may be within `width` of an extreme."""
        most, least = self.residual + errors, self.residual - errors
        low, high = (self._ends(engine().extremes(x, self.moves)) for x in (least, most))
        tops = np.append(np.inf, low.top).take(self.moves & 3)
        bottoms = np.append(-np.inf, high.bottom).take(self.moves >> 2)
        return (most >= tops - width) | (least <= bottoms + width)
