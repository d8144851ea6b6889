"""Solves a batch of problems: small ones side by side in the engine, large ones by the driver."""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from time import perf_counter
from typing import NamedTuple, TypeAlias

import numpy as np

from .._core import ROW_PADDING, Array, engine, threads_for
from ..kernels._operator import Operator
from ..kernels._subset import cache_demand
from ..kernels._supplied import StoredOperator
from .block import STEPS_PER_VARIABLE, row_lengths
from .driver import AIM, EPSILON, Problem, Search, solve_one
from .limits import Run, Settings
from .problems import Problems, Solutions, Status
from .schedule import within_time
from .state import RECOMPUTED

# The engine takes a problem whole, on one thread and in float64, up to a size and a number of
# multiply-adds. Both are lower for a lone problem, whose kernel values other threads could share.
SMALL, SMALL_ALONE = (2048, 2e9), (700, 5e7)
WORKSPACE = 48e6  # bytes that small problems may use whatever the cache's size
STORE_COST = 100  # multiply-adds that it takes to store a value and fetch it again
ALWAYS_STORED = 1024  # rows; below this, finding out whether to store costs as much as storing
PILOT_SIZE = 256


Starter: TypeAlias = Callable[[Problem, float], Array | None]  # the float is a deadline


class Iterate(NamedTuple):
    """Where a batch stands."""

    beta: Array
    residual: Array
    steps: Array


class Solver:
    """SMO on some rows of an operator, which problems refer to by their position in `rows`."""

    def __init__(self, operator: Operator, rows: Array, settings: Settings) -> None:
        self.operator, self.rows, self.settings = operator, rows, settings
        ends = rows[[0, -1]]
        self.lengths = row_lengths(operator.diagonal(rows), lambda: operator.block(ends, rows))

    @cached_property
    def search(self) -> Search | None:
        rough = self.operator.rough()
        return Search(rough, *rough.errors()[::2]) if rough else None

    def store_if_cheaper(self, sizes: Array, problems_of: Callable[[Array], Problems]) -> None:
        """Compute the whole matrix now, if problems of these sizes would need more than half.

        It is symmetric, and problems share it. That pays when most rows become support vectors,
        as with text, and a small pilot problem tells if they will.
        """
        n, cost, settings = len(self.rows), self.operator.cost, self.settings
        whole = self.operator.shape[0]
        # The engine's small problems need float64. The driver searches in half the memory.
        single = sizes.max() > SMALL[0]
        memory = 4 * whole * whole if single else 8 * n * n
        if cost < STORE_COST or memory > settings.memory:
            return
        if n > ALWAYS_STORED:
            if settings.deadline < math.inf:  # it could use up all the time
                return
            pilot = problems_of(np.argsort(sizes, kind="stable")[[len(sizes) // 2]])
            trial = copy(self)
            trial.settings = Settings(0.1, settings.memory, max_steps=4 * PILOT_SIZE)
            support = np.mean(trial.solve(pilot.sample(PILOT_SIZE)).beta != 0)
            if sizes.max() > PILOT_SIZE:
                support **= 2  # they thin out as rows are added, unless nearly all rows are ones
            needed = support * np.square(sizes, dtype=float).sum() * cost
            if needed < (whole if single else n) ** 2 * (cost + STORE_COST) / 2:
                return
        threads = self.operator.threads
        if not single:
            self.operator = StoredOperator(self.operator.square(self.rows), threads)
            self.rows = np.arange(n)
        elif search := self.search:
            matrix = search.operator.square(np.arange(whole))
            self.search = search._replace(operator=StoredOperator(matrix, threads))
        else:
            return
        settings.memory -= memory

    def solve(
        self, problems: Problems, time_share: float = 1.0, starter: Starter | None = None
    ) -> Solutions:
        """Solve within this share of the time that is left.

        Problems start from β = 0. Those that the engine cannot finish alone get a new start from
        `starter`, if there is one and it has one.
        """
        now, settings = perf_counter(), self.settings
        deadline = now + (settings.deadline - now) * time_share
        at = Iterate(
            np.zeros(len(problems.rows)), problems.linear.copy(), np.zeros(len(problems), np.intp)
        )
        with np.errstate(all="ignore"):  # an unbounded problem overflows, and is reported so
            tried = self._solve_small(problems, at, deadline)
            left = ~tried
            if tried.any():
                solutions = self._summarise(problems, at)
                # Each step rounds every residual, and the driver knows how to correct that.
                drifted = solutions.noise * np.sqrt(at.steps) > settings.tol * (1 - AIM)
                left |= (solutions.status != Status.CONVERGED) | drifted
                if settings.progress:
                    settings.progress(int((~left).sum()), solutions.gap.max())
                if not left.any():
                    return solutions
            late = self._solve_large(problems, at, left.nonzero()[0], tried, deadline, starter)
            solutions = self._summarise(problems, at)
            solutions.rounded[~tried] = not tried.all() and self.search is not None
        solutions.status[late[solutions.status[late] != Status.CONVERGED]] = Status.MAX_TIME
        return solutions

    def _solve_small(self, problems: Problems, at: Iterate, deadline: float) -> Array:
        """Give each small problem to the engine whole. Returns which were tried."""
        operator, settings, sizes = self.operator, self.settings, problems.sizes
        work = sizes * sizes * float(operator.cost)
        alone = len(sizes) <= 2 and not (operator.stored and len(self.rows) <= ALWAYS_STORED)
        most_rows, most_work = SMALL_ALONE if alone else SMALL
        small = (sizes <= most_rows) & (work <= most_work)
        source = operator.source()
        if source is None or not small.any():
            return np.zeros(len(sizes), bool)
        largest = int(sizes[small].max())
        row = largest * (largest + ROW_PADDING)
        threads = threads_for(work[small].sum() if len(sizes) > 1 else 0, operator.threads)
        threads = min(threads, int(max(settings.memory, WORKSPACE) // (8 * row)))
        workspace = np.empty((threads, row))
        max_steps = np.minimum(STEPS_PER_VARIABLE * sizes + 2000, settings.max_steps)
        rows, at.steps[small] = self.rows[problems.rows], -1
        while at.steps.min() < 0 and perf_counter() < deadline:
            engine().smo(
                source, rows, problems.offsets, at.beta, at.residual, problems.lower,
                problems.upper, 0.0, settings.tol * AIM, max_steps, at.steps, workspace,
            )  # fmt: skip
        small &= at.steps >= 0
        np.maximum(at.steps, 0, out=at.steps)
        return small

    def _solve_large(
        self,
        problems: Problems,
        at: Iterate,
        queue: Array,
        tried: Array,
        deadline: float,
        starter: Starter | None,
    ) -> Array:
        """Run the driver on the queue's problems. Returns those that ran out of time."""
        workers = self._workers(problems.sizes[queue])
        exact = self.operator.using(self.operator.threads // workers)
        # What the engine could not finish is ill-conditioned, and float32 would not help it.
        search = None if tried[queue].all() else self.search
        if search:
            search = search._replace(operator=search.operator.using(exact.threads))
        runs = {k: Run(self.settings, problems.sizes[k], steps=at.steps[k]) for k in queue}

        def solve(k: int, own_deadline: float) -> bool:
            run, span = runs[k], problems.span(k)
            run.deadline, run.stopped, positions = own_deadline, None, problems.rows[span]
            problem = Problem(
                self.rows[positions],
                problems.linear[span],
                problems.lower[span],
                problems.upper[span],
                self.lengths[positions],
            )
            if starter and not run.values and (start := starter(problem, own_deadline)) is not None:
                at.beta[span] = start
            with np.errstate(all="ignore"):
                at.residual[span] = solve_one(
                    problem, at.beta[span], exact, None if tried[k] else search, run
                )
            at.steps[k] = run.steps
            run.finish()
            return run.stopped != Status.MAX_TIME

        return within_time(solve, queue, problems.sizes, deadline, workers, self.settings.cancelled)

    def _workers(self, sizes: Array) -> int:
        """How many problems to solve at once. Each gets the cache that it would have had alone."""
        if not self.operator.concurrent:
            return 1
        work = sizes * sizes.astype(float)
        largest = int(sizes.max())
        demand = cache_demand(self.operator, largest) + 8 * min(largest, sum(RECOMPUTED)) ** 2
        affordable = (self.settings.memory + WORKSPACE) // demand
        return max(1, int(min(self.operator.threads, work.sum() / work.max(), affordable)))

    def _summarise(self, problems: Problems, at: Iterate) -> Solutions:
        beta, residual, steps = at
        rising, falling = beta < problems.upper, beta > problems.lower
        top = problems.max(np.where(rising, residual, -np.inf))
        bottom = -problems.max(np.where(falling, -residual, -np.inf))
        free = rising & falling
        n_free = problems.sum(free.astype(np.intp))
        intercept = np.where(n_free, problems.sum(residual * free) / n_free, (top + bottom) / 2)
        lengths = self.lengths[problems.rows] * (beta != 0)
        noise = EPSILON * problems.max(lengths) * problems.sum(np.abs(beta) * lengths)
        gap = np.maximum(top - bottom, 0)
        failure = np.where(steps >= self.settings.max_steps, Status.MAX_ITER, Status.BEYOND_FLOAT64)
        status = np.where(gap + noise <= self.settings.tol, Status.CONVERGED, failure)
        return Solutions(
            beta, residual, steps, gap, intercept, noise, status, np.zeros(len(gap), bool)
        )
