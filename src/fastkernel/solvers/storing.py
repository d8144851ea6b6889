"""Whether to compute the whole kernel matrix before solving."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from .._core import Array
from ..kernels._supplied import StoredOperator
from .limits import Settings
from .problems import Problems
from .smo import ALWAYS_STORED, SMALL, Solver

STORE_COST = 100  # multiply-adds that it takes to store a value and fetch it again
PILOT_SIZE = 256


def _support_share(solver: Solver, sizes: Array, problem_of: Callable[[int], Problems]) -> float:
    """About how many of the rows will be support vectors, from a sample of the median problem."""
    problem = problem_of(int(np.argsort(sizes, kind="stable")[len(sizes) // 2])).one(0)
    size = len(problem.rows)
    pilot = problem.sample(np.linspace(0, size - 1, min(PILOT_SIZE, size)).astype(np.intp))
    trial = copy(solver)
    trial.settings = Settings(0.1, solver.settings.memory, max_steps=4 * PILOT_SIZE)
    share = float(np.mean(trial.solve(pilot).beta != 0))
    # They thin out as rows are added, unless nearly all rows are ones.
    return share**2 if sizes.max() > PILOT_SIZE else share


def store_if_cheaper(
    solver: Solver, sizes: Array, problem_of: Callable[[int], Problems], repeats: float
) -> None:
    """Store the matrix if problems of these sizes, solved `repeats` times, would need over half.

    It is symmetric, and problems share it. That pays when most rows become support vectors, as
    with text, and when there are folds.
    """
    operator, settings = solver.operator, solver.settings
    if operator.cost < STORE_COST or operator.remote:
        return
    # The engine's small problems need float64. The driver can search in half the memory, but it
    # must then compute float64 values again for each repeat.
    fits = 8 * len(solver.rows) ** 2 <= settings.memory
    search = solver.search if sizes.max() > SMALL[0] and not (repeats > 1 and fits) else None
    n = operator.shape[0] if search else len(solver.rows)
    memory = (4 if search else 8) * n * n
    if memory > settings.memory:
        return
    if len(solver.rows) > ALWAYS_STORED:
        if settings.deadline < math.inf:  # it could use up all the time
            return
        values = _support_share(solver, sizes, problem_of) * np.square(sizes, dtype=float).sum()
        if repeats * values * operator.cost < n * n * (operator.cost + STORE_COST) / 2:
            return
    if search:
        matrix = search.operator.square(np.arange(n))
        solver.search = search._replace(operator=StoredOperator(matrix, operator.threads))
    else:
        solver.operator = StoredOperator(operator.square(solver.rows), operator.threads)
        if starter := solver.starter:  # it needs the data's rows, and not the matrix's
            rows = solver.rows
            solver.starter = lambda one, end: starter(replace(one, rows=rows[one.rows]), end)
        solver.rows = np.arange(n)
        vars(solver).pop("search", None)
    settings.memory -= memory
