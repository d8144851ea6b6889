"""A start for SMO on the linear kernel, from the solvers that work in the space of the features."""

from time import perf_counter

import numpy as np

from .._core import Array
from ..kernels._data import as_rows
from ..kernels._linear import LinearOperator
from ..solvers.driver import Problem
from ..solvers.limits import UNLIMITED_STEPS, Settings
from ..solvers.linear import Design, LinearProblem, LinearSolution, Options, solve

# A relative duality gap at which few rows are on the wrong side of their bound, and SMO has
# little left to do.
START_GAP = 1e-5


def linear_start(
    operator: LinearOperator, settings: Settings, problem: Problem, deadline: float
) -> Array | None:
    """A feasible β. The linear solvers clip theirs, so most of it is exactly at its bounds."""
    if settings.max_steps < UNLIMITED_STEPS:  # max_iter counts SMO's steps, so they do the work
        return None
    design = Design(as_rows(operator.matrix[problem.rows], np.float64, operator.sparse))
    y, latest = problem.linear, [np.zeros(design.n)]

    def watch(found: LinearSolution) -> None:
        latest[0] = found.beta
        if settings.cancelled.is_set() or perf_counter() > deadline:
            raise InterruptedError

    posed = LinearProblem(y, problem.upper - problem.lower, y, squared=False)
    try:
        return solve(design, posed, Options(START_GAP, report=watch)).beta
    except InterruptedError:
        return latest[0]
