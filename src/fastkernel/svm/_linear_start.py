"""A start for SMO on the linear kernel, from the solvers that work in the space of the features."""

import math
from contextlib import suppress
from time import perf_counter

import numpy as np

from .._core import Array
from ..kernels._data import as_rows
from ..kernels._linear import LinearOperator
from ..solvers.limits import UNLIMITED_STEPS, Settings
from ..solvers.linear import Design, LinearProblem, LinearSolution, Options, solve
from ..solvers.problems import Problems

# A relative duality gap at which few rows are on the wrong side of their bound, and SMO has
# little left to do.
START_GAP = 1e-5


def linear_start(
    operator: LinearOperator, settings: Settings, problem: Problems, deadline: float
) -> Array | None:
    """A feasible β. The linear solvers clip theirs, so most of it is exactly at its bounds."""
    if settings.max_steps < UNLIMITED_STEPS:  # max_iter counts SMO's steps, so they do the work
        return None
    if problem.budget < math.inf or not problem.zero_is_feasible:
        return None
    used, beta = problem.lower < problem.upper, np.zeros(len(problem.rows))
    design = Design(as_rows(operator.matrix[problem.rows[used]], np.float64, operator.sparse))
    y, lower, upper = problem.linear[used], problem.lower[used], problem.upper[used]

    def watch(found: LinearSolution) -> None:
        beta[used] = found.beta
        if settings.cancelled.is_set() or perf_counter() > deadline:
            raise InterruptedError

    if lower[0] == -upper[0]:
        posed = LinearProblem(y - np.median(y), upper, None, False, problem.epsilon)
    else:
        posed = LinearProblem(y, upper - lower, y, squared=False)
    with suppress(InterruptedError):
        beta[used] = solve(design, posed, Options(START_GAP, report=watch)).beta
    return beta
