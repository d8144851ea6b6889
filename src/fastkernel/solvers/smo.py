"""Solves a batch of problems: small ones side by side in the engine, large ones by the driver."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import TypeAlias

import numpy as np

from .._core import ROW_PADDING, Array, engine, threads_for
from .._core.structures import Term
from ..kernels._operator import Operator
from ..kernels._subset import cache_demand
from .block import STEPS_PER_VARIABLE, row_lengths
from .driver import AIM, Search, solve_one
from .feasibility import feasible
from .limits import Run, Settings
from .optimality import FALLS, RISES, SIDES, ends_of, moves_of, noise_of, slack_of
from .problems import Problems, Solutions, Start, Status
from .schedule import within_time
from .state import RECOMPUTED

# The engine takes a problem whole, on one thread and in float64, up to a size and a number of
# multiply-adds. Both are lower for a lone problem, whose kernel values other threads could share.
SMALL, SMALL_ALONE = (2048, 2e9), (700, 5e7)
WORKSPACE = 48e6  # bytes that small problems may use whatever the cache's size
ALWAYS_STORED = 1024  # rows; below this, finding out whether to store costs as much as storing
STARTER_VISITS = 2_500_000  # of variables by SMO, which take about as long as a starter's set-up
TIGHTENING = 0.02  # of the gap, in a round whose margin is too small to tell
# Of tol. A margin this faint is that of overlapping classes, and a solver that has already taken
# more than a few steps would crawl after it to the end of float64.
FAINT_MARGIN, FEW_STEPS = 0.1, 20_000

# From a lone problem and a deadline to a feasible β, or None.
Starter: TypeAlias = Callable[[Problems, float], Array | None]


@dataclass
class Iterate:
    """Where a batch stands."""

    beta: Array
    residual: Array
    errors: Array
    # One for each problem:
    known: Array  # whether its residuals are those of its β
    steps: Array
    tol: Array
    whole: Array  # whether the engine has had it whole


class Solver:
    """SMO on some rows of an operator, which problems refer to by their position in `rows`."""

    def __init__(
        self, operator: Operator, rows: Array, settings: Settings, starter: Starter | None = None
    ) -> None:
        """Problems that the engine cannot finish alone get a new start from `starter`."""
        self.operator, self.rows, self.settings, self.starter = operator, rows, settings, starter

    @cached_property
    def lengths(self) -> Array:
        """Not sooner than needed, since by then the values may be stored."""
        operator, rows = self.operator, self.rows
        return row_lengths(operator.diagonal(rows), lambda: operator.block(rows[[0, -1]], rows))

    @cached_property
    def search(self) -> Search | None:
        rough = self.operator.rough()
        return Search(rough, *rough.errors()[::2]) if rough else None

    def solve(
        self, problems: Problems, start: Start | None = None, time_share: float = 1.0
    ) -> Solutions:
        """Solve within this share of the time that is left."""
        now, n, k = perf_counter(), len(problems.rows), len(problems)
        deadline = now + (self.settings.deadline - now) * time_share
        beta, residual, errors = start or Start(np.zeros(n))
        at = Iterate(
            beta.copy(),
            (problems.linear if residual is None else residual).copy(),
            np.zeros(n) + errors,
            np.full(k, residual is not None),
            np.zeros(k, np.intp),
            np.full(k, self.settings.tol * np.minimum(problems.unit, 1)),
            np.zeros(k, bool),
        )
        pending, late = np.ones(k, bool), np.zeros(k, bool)
        faint = FAINT_MARGIN * np.minimum(at.tol, 1e-3)
        with np.errstate(all="ignore"):  # an unbounded problem overflows, and is reported so
            while pending.any():
                if (tried := self._solve_small(problems, at, pending, deadline)).any():
                    found = self._summarise(problems, at)
                    # Each step rounds every residual, and the driver knows how to correct that.
                    drifted = found.noise * np.sqrt(at.steps) > at.tol * (1 - AIM)
                    at.known &= ~(tried & drifted)
                    pending &= ~tried | drifted | ~(found.gap + found.noise <= at.tol)
                    if self.settings.progress:
                        self.settings.progress(int((tried & ~pending).sum()), found.gap.max())
                if pending.any():
                    late[self._solve_large(problems, at, pending.nonzero()[0], deadline)] = True
                    found = self._summarise(problems, at)
                # A margin that is part of the solution can call for a smaller tol.
                reached = found.gap + found.noise
                pending = (found.tol < reached) & (reached <= at.tol) & ~late
                pending &= (-found.epsilon > faint) | (at.steps < FEW_STEPS)
                tighter = np.maximum(found.tol * AIM, np.minimum(reached, at.tol) * TIGHTENING)
                at.tol = np.where(pending, tighter, at.tol)
        found.status[late & (found.status != Status.CONVERGED)] = Status.MAX_TIME
        return found

    def _solve_small(
        self, problems: Problems, at: Iterate, pending: Array, deadline: float
    ) -> Array:
        """Give each small problem to the engine whole. Returns which were tried."""
        operator, settings, sizes = self.operator, self.settings, problems.sizes
        work = sizes * sizes * float(operator.cost)
        alone = len(sizes) <= 2 and not (operator.stored and len(self.rows) <= ALWAYS_STORED)
        most_rows, most_work = SMALL_ALONE if alone else SMALL
        small = pending & (sizes <= most_rows) & (work <= most_work)
        source = operator.source()
        if source is None or not small.any() or perf_counter() > deadline:
            return np.zeros(len(sizes), bool)
        if fresh := not at.whole.any():
            own = problems.each(small)
            if at.beta.any() or not problems.zero_is_feasible:
                np.copyto(at.beta, feasible(problems, at.beta), where=own)
            np.copyto(at.residual, problems.linear, where=own)
            at.errors[own] = 0
        largest = int(sizes[small].max())
        row = largest * (largest + ROW_PADDING)
        shared = work[small].sum() if len(sizes) > problems.family else 0
        threads = threads_for(shared, operator.threads)
        workspace = np.empty((min(threads, int(max(settings.memory, WORKSPACE) // (8 * row))), row))
        terms = np.zeros((len(sizes), len(Term)))
        terms[:, Term.EPSILON], terms[:, Term.TOL] = problems.epsilon, at.tol * AIM
        terms[:, Term.SLACK] = self._slack(problems, at)
        patience = (
            STEPS_PER_VARIABLE * sizes + 2000 + (STARTER_VISITS // sizes if self.starter else 0)
        )
        max_steps = np.minimum(patience, settings.max_steps - at.steps)
        rows, steps = self.rows[problems.rows], -small.astype(np.intp)
        while steps.min() < 0 and perf_counter() < deadline and not settings.cancelled.is_set():
            engine().smo(
                source, rows, problems.offsets, problems.family, at.beta, at.residual, fresh,
                problems.lower, problems.upper, terms, max_steps, steps, workspace,
            )  # fmt: skip
        at.known = np.where(small, (steps >= 0) | (not fresh), at.known)
        small &= steps >= 0
        at.steps += steps * small
        at.whole |= small
        return small

    def _solve_large(self, problems: Problems, at: Iterate, queue: Array, deadline: float) -> Array:
        """Run the driver on the queue's problems. Returns those that ran out of time."""
        # What the engine could not finish is ill-conditioned, and float32 would not help it.
        search = None if at.whole[queue].all() else self.search
        stored = search.operator if search and search.operator.stored else self.operator
        workers = self._workers(stored, problems.sizes[queue])
        exact = self.operator.using(self.operator.threads // workers)
        if search:
            search = search._replace(operator=search.operator.using(exact.threads))
        runs = {
            k: Run(self.settings, problems.sizes[k], at.tol[k], steps=at.steps[k]) for k in queue
        }

        def solve(k: int, own_deadline: float) -> bool:
            run, span, problem = runs[k], problems.span(k), problems.one(k)
            run.deadline, run.stopped = own_deadline, None
            lengths, problem = (
                self.lengths[problem.rows],
                replace(problem, rows=self.rows[problem.rows]),
            )
            start = Start(
                at.beta[span], at.residual[span] if at.known[k] else None, at.errors[span]
            )
            beta = self.starter(problem, own_deadline) if self.starter and not run.values else None
            with np.errstate(all="ignore"):
                at.beta[span], at.residual[span], at.errors[span] = solve_one(
                    problem, lengths, start if beta is None else Start(beta), exact,
                    None if at.whole[k] else search, run,
                )  # fmt: skip
            at.steps[k], at.known[k] = run.steps, True
            run.finish()
            return run.stopped != Status.MAX_TIME

        return within_time(solve, queue, problems.sizes, deadline, workers, self.settings.cancelled)

    def _workers(self, operator: Operator, sizes: Array) -> int:
        """How many problems to solve at once. Each gets the cache that it would have had alone."""
        if not self.operator.concurrent:
            return 1
        work = sizes * sizes.astype(float)
        largest = int(sizes.max())
        demand = cache_demand(operator, largest) + 8 * min(largest, sum(RECOMPUTED)) ** 2
        affordable = (self.settings.memory + WORKSPACE) // demand
        return max(1, int(min(self.operator.threads, work.sum() / work.max(), affordable)))

    def _slack(self, problems: Problems, at: Iterate) -> Array:
        return slack_of(problems.budget, problems.sum(np.abs(at.beta)), problems.epsilon)

    def _summarise(self, problems: Problems, at: Iterate) -> Solutions:
        beta, residual, tol = at.beta, at.residual, self.settings.tol
        moves = moves_of(beta, problems.lower, problems.upper)
        top = problems.max(np.where(moves & RISES[:, None], residual, -np.inf))
        bottom = -problems.max(np.where(moves & FALLS[:, None], -residual, -np.inf))
        ends = ends_of(top, bottom, problems.epsilon, self._slack(problems, at) == 0)
        free = moves == SIDES[:, None]
        levels = ends.levels(problems.sum(residual * free), problems.sum(free * 1.0))
        # Only the middles make the gap the same as that of the problem without a budget.
        positive, negative = np.where(ends.spent, ends.middles(), levels)
        lengths = self.lengths[problems.rows] * (beta != 0)
        noise = noise_of(problems.max(lengths), problems.sum(np.abs(beta) * lengths))
        gap, epsilon = np.maximum(ends.gap, 0), (positive - negative) / 2
        tol = tol * np.clip(-epsilon if problems.spends_budget else problems.unit, 0, 1)
        stopped = at.steps >= self.settings.max_steps
        failure = np.where(stopped, Status.MAX_ITER, Status.BEYOND_FLOAT64)
        status = np.where(gap + noise <= tol, Status.CONVERGED, failure)
        rounded = problems.max(at.errors) > tol * 1e-6
        return Solutions(
            beta, residual, at.errors, at.steps, gap, tol, (positive + negative) / 2, epsilon,
            noise, status, rounded,
        )  # fmt: skip
