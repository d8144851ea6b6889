"""Solves a batch of problems: small ones side by side in the engine, large ones by the driver."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from time import perf_counter

import numpy as np

from .._core import ROW_PADDING, Array, engine, threads_for
from ..kernels._operator import Operator
from ..kernels._subset import cache_demand
from ..kernels._supplied import StoredOperator
from .block import STEPS_PER_VARIABLE
from .driver import AIM, solve_one
from .limits import Run, Settings
from .problems import Problems, Solutions, Status
from .state import RECOMPUTED

SMALL_SIZE = 2048  # the engine takes a problem whole up to here: 32 MB of kernel values
# ... and up to this many multiply-adds, on one thread and in float64. Alone, a problem has no
# others to keep the remaining threads busy.
SMALL_WORK, LONE_WORK = 2e9, 1.5e8
WORKSPACE = 48e6  # bytes that small problems may use whatever the cache's size
STORE_COST = 100  # multiply-adds that it takes to store a value and fetch it again
ALWAYS_STORED = 1024  # rows; below this, finding out whether to store costs as much as storing
PILOT_SIZE = 256
EPSILON = float(np.finfo(np.float64).eps)


class Solver:
    """SMO on some rows of an operator, which problems refer to by their position in `rows`."""

    def __init__(self, operator: Operator, rows: Array, settings: Settings) -> None:
        self.operator, self.rows, self.settings = operator, rows, settings
        self.lengths = np.sqrt(np.abs(operator.diagonal(rows)))

    def store_if_cheaper(self, sizes: Array, problems_of: Callable[[Array], Problems]) -> None:
        """Compute the whole matrix now, if problems of these sizes would need more than half.

        It is symmetric, problems share it, and it needs no float64 finish. That pays when most
        rows become support vectors, as with text, and a small pilot problem tells if they will.
        """
        n, cost, settings = len(self.rows), self.operator.cost, self.settings
        if cost < STORE_COST or 8 * n * n > settings.memory:
            return
        if n > ALWAYS_STORED:
            if settings.deadline < math.inf:  # it could use up all the time
                return
            pilot = problems_of(np.argsort(sizes, kind="stable")[[len(sizes) // 2]])
            pilot = pilot.sample(PILOT_SIZE)
            trial = copy(self)
            trial.settings = Settings(0.1, settings.memory, max_steps=4 * PILOT_SIZE)
            beta = trial.solve(pilot).beta
            # Support vectors thin out as rows are added, unless nearly all rows are ones.
            thinning = 1 if sizes.max() <= PILOT_SIZE else 2
            support = np.mean(beta != 0) ** thinning
            free = np.mean((beta > pilot.lower) & (beta < pilot.upper)) ** thinning
            # Rows in float32 at half price, then the free variables' again in float64.
            needed = support * (0.6 + free) * np.square(sizes, dtype=float).sum()
            if needed * cost < n * n * (cost + STORE_COST) / 2:
                return
        self.operator = StoredOperator(self.operator.square(self.rows), self.operator.threads)
        self.rows = np.arange(n)
        settings.memory -= 8 * n * n

    def solve(self, problems: Problems, time_share: float = 1.0) -> Solutions:
        """Solve from β = 0, within this share of the time that is left."""
        now = perf_counter()
        deadline = now + (self.settings.deadline - now) * time_share
        beta, residual = np.zeros(len(problems.rows)), problems.linear.copy()
        steps = np.zeros(len(problems), np.intp)
        with np.errstate(all="ignore"):  # an unbounded problem overflows, and is reported so
            tried = self._solve_small(problems, beta, residual, steps, deadline)
            left = ~tried
            if tried.any():
                solutions = self._summarise(problems, beta, residual, steps)
                # Each step rounds every residual, and the driver knows how to correct that.
                drifted = solutions.noise * np.sqrt(steps) > self.settings.tol * (1 - AIM)
                left |= (solutions.status != Status.CONVERGED) | drifted
                if self.settings.progress:
                    self.settings.progress(int((~left).sum()), solutions.gap.max())
                if not left.any():
                    return solutions
            late = self._solve_large(problems, beta, residual, steps, left, tried, deadline)
            solutions = self._summarise(problems, beta, residual, steps)
        solutions.status[late & (solutions.status != Status.CONVERGED)] = Status.MAX_TIME
        return solutions

    def _solve_small(
        self, problems: Problems, beta: Array, residual: Array, steps: Array, deadline: float
    ) -> Array:
        """Give each small problem to the engine whole. Returns which were tried."""
        operator, settings, sizes = self.operator, self.settings, problems.sizes
        work = sizes * sizes * float(operator.cost)
        small = (sizes <= SMALL_SIZE) & (work <= (SMALL_WORK if len(sizes) > 2 else LONE_WORK))
        source = operator.source()
        if source is None or not small.any():
            return np.zeros(len(sizes), bool)
        largest = int(sizes[small].max())
        row = largest * (largest + ROW_PADDING)
        threads = threads_for(work[small].sum() if len(sizes) > 1 else 0, operator.threads)
        threads = min(threads, len(sizes), int(max(settings.memory, WORKSPACE) // (8 * row)))
        workspace = np.empty((threads, row))
        max_steps = np.minimum(STEPS_PER_VARIABLE * sizes + 2000, settings.max_steps)
        rows, steps[small] = self.rows[problems.rows], -1
        while steps.min() < 0 and perf_counter() < deadline:
            engine().smo(
                source, rows, problems.offsets, beta, residual, problems.lower,
                problems.upper, 0.0, settings.tol * AIM, max_steps, steps, workspace,
            )  # fmt: skip
        small &= steps >= 0
        np.maximum(steps, 0, out=steps)
        return small

    def _solve_large(
        self, problems: Problems, beta: Array, residual: Array, steps: Array, left: Array,
        tried: Array, deadline: float,
    ) -> Array:  # fmt: skip
        """Run the driver on the problems that are left. Returns which ran out of time."""
        settings, sizes = self.settings, problems.sizes
        queue = sorted(np.flatnonzero(left), key=lambda k: -sizes[k])
        rough = self.operator.rough() if (left & ~tried).any() else None
        errors = rough and rough.errors()[::2]
        workers = self._workers(sizes[left])
        threads = self.operator.threads // workers
        exact, rough = self.operator.using(threads), rough and rough.using(threads)
        runs = {k: Run(settings, int(sizes[k]), deadline, int(steps[k])) for k in queue}

        def work(k: int, share: float) -> None:
            run, span, now = runs[k], problems.span(k), perf_counter()
            if now >= deadline and run.stopped:
                return
            run.deadline, run.stopped = now + (deadline - now) * min(share * workers, 1), None
            with np.errstate(all="ignore"):
                residual[span] = solve_one(
                    exact, None if tried[k] else rough, self.rows[problems.rows[span]],
                    problems.linear[span], problems.lower[span], problems.upper[span], beta[span],
                    self.lengths[problems.rows[span]], None if tried[k] else errors, run,
                )  # fmt: skip
            steps[k], run.buffer = run.steps, run.buffer[:0].copy()
            run.report(0 if run.stopped else 1, settings.tol)

        # Problems share the time by their size. Those cut short then share what the rest saved.
        for _ in range(2 if len(queue) > 1 else 1):
            shares = sizes[queue] / np.cumsum(sizes[queue][::-1])[::-1]
            if workers == 1:
                list(map(work, queue, shares))
            else:
                pool = ThreadPoolExecutor(workers)
                try:
                    list(pool.map(work, queue, shares))
                except BaseException:
                    settings.cancelled = True
                    raise
                finally:
                    pool.shutdown(wait=not settings.cancelled, cancel_futures=True)
            queue = [k for k in queue if runs[k].stopped == Status.MAX_TIME]
            if not queue:
                break
        return np.isin(np.arange(len(sizes)), queue)

    def _workers(self, sizes: Array) -> int:
        """How many problems to solve at once. Each gets the cache that it would have had alone."""
        if not self.operator.concurrent:
            return 1
        work = sizes * sizes.astype(float)
        largest = int(sizes.max())
        demand = cache_demand(self.operator, largest) + 8 * min(largest, sum(RECOMPUTED)) ** 2
        affordable = (self.settings.memory + WORKSPACE) // demand
        return max(1, int(min(self.operator.threads, work.sum() / work.max(), affordable)))

    def _summarise(
        self, problems: Problems, beta: Array, residual: Array, steps: Array
    ) -> Solutions:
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
        return Solutions(beta, residual, steps, gap, intercept, noise, status)
