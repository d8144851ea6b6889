"""Picks a method from the shape of the data, and moves on to the next if it stalls."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple

import numpy as np

from ...kernels._data import as_rows
from ..schedule import side_by_side
from .coordinate import VISIT_VALUES, dual_descent, sparse_weights
from .newton import can_factorise, newton
from .problem import Design, LinearProblem, LinearSolution

NEWTON_AIM = 0.01  # of tol: the last digits cost Newton's method little
SMALLEST_DESCENT_TOL = 1e-10  # a gap this small no longer shows how near w is, so Newton finishes
SAMPLE_SHARE = 1 / 8
WIDE_PASSES = 800  # before conjugate gradients take over
NARROW_PASSES = 500  # at most, before a factorised Hessian does
EASY_HARDNESS = 10  # of C ‖x‖²
# For the squared hinge and the hinge: Newton's usual steps, and the fewest passes that ever do.
TYPICAL = {True: (7, 30), False: (40, 6)}


class Options(NamedTuple):
    tol: float  # of the duality gap, relative to the objective
    max_steps: int = 1000
    dual: bool | None = None  # whether to start with coordinate descent; None decides
    seed: int = 0
    report: Callable[[LinearSolution], None] = lambda _: None


def descent_passes(design: Design, problem: LinearProblem) -> float:
    """The passes of coordinate descent that are worth trying before Newton's method."""
    if not can_factorise(design):
        return WIDE_PASSES
    n, d, values = design.n, design.d, design.rows.values.size
    # It needs more passes as C ‖x‖² grows, unless there are features enough to fit every row.
    hardness = np.einsum("i,i", problem.prices, design.rows.norms) / n / problem.scale
    if not hardness < EASY_HARDNESS and n > 2 * d:
        return 0
    # Nanoseconds, fitted to the linear benchmarks: Python, row passes, products, factorisation.
    step = 1e5 + 15 * n + 0.5 * values + d**3 / 50
    first_hessian = n * d * d / 40
    typical_steps, fewest_passes = TYPICAL[problem.squared]
    passes = (typical_steps * step + first_hessian) / (values + VISIT_VALUES * n) / 2
    return min(passes, NARROW_PASSES) if passes > fewest_passes else 0


def _sample_start(design: Design, problem: LinearProblem, start: LinearSolution) -> LinearSolution:
    """The loose solution of a random sample that stands in for all rows."""
    if problem.hard or design.n * SAMPLE_SHARE < max(2000, 20 * design.d):
        return start
    which = np.flatnonzero(np.random.default_rng(design.n).random(design.n) < SAMPLE_SHARE)
    sample = Design(as_rows(design.matrix[which], np.float64, design.rows.indptr is not None))
    part = problem.take(which, 1 / SAMPLE_SHARE)
    first = _sample_start(sample, part, start._replace(beta=np.zeros(sample.n)))
    found = newton(sample, part, first, 0.03, 30, lambda _: None)
    return start._replace(w=found.w, b=found.b)


def solve(design: Design, problem: LinearProblem, options: Options) -> LinearSolution:
    tol, max_steps, dual, seed, report = options
    start = LinearSolution(np.zeros(design.d), 0.0, np.zeros(design.n), np.inf, 0.0)
    with np.errstate(all="ignore"):  # failure shows in the certificate
        if problem.l1:
            rng = np.random.default_rng(seed)
            return sparse_weights(design, problem, tol, max_steps, rng, report)
        passes = descent_passes(design, problem) if dual is None else WIDE_PASSES * dual
        if passes := min(passes, max_steps * 4 // 5):
            rng = np.random.default_rng(seed)
            found = dual_descent(design, problem, tol, passes, rng, report)
            if found.within(tol) and tol > SMALLEST_DESCENT_TOL:
                return found
            start = found if found.within(0.3) else start._replace(steps=found.steps)
        if start.gap == np.inf:
            start = _sample_start(design, problem, start)
        steps = max(max_steps - start.steps, 1)
        return newton(design, problem, start, tol * NEWTON_AIM, steps, report)


def solve_many(
    design: Design,
    pose: Callable[[int], LinearProblem],
    n_problems: int,
    options: Options,
    threads: int,
    progress: Callable[[float, float], None] | None,
) -> list[LinearSolution]:
    """Solve pose(k) for each k. The solutions come without their β."""
    cancelled = Event()

    def report(found: LinearSolution) -> None:
        if cancelled.is_set():
            raise InterruptedError
        if progress:
            progress(0, found.gap / found.objective if found.objective else 0)

    def work(k: int) -> LinearSolution:
        found = solve(design, pose(k), options._replace(report=report))
        if progress:
            progress(1, found.gap / found.objective if found.objective else 0)
        return found._replace(beta=np.empty(0))

    # Newton's method has BLAS's threads, and small problems would only queue for the GIL.
    alone = can_factorise(design) or design.rows.values.size < 1e5
    workers = 1 if alone else min(threads, n_problems)
    return side_by_side(work, range(n_problems), workers=workers, cancelled=cancelled)
