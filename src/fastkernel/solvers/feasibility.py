"""From any β to a feasible one, by changing few variables."""

from typing import Any

import numpy as np

from .._core import Array
from .problems import Problems

ROUNDING = 1e-14  # of ‖β‖₁: a sum this near its target is left alone


def _summing_to(
    problems: Problems, wanted: Any, beta: Array, lower: Any, upper: Any, residual: Array | None
) -> Array:
    """Move variables to their bounds in turn: the worst violators first, or else the free."""
    for _ in range(2):  # the second mends the rounding of a cumulative sum over many problems
        lack = wanted - problems.sum(beta)
        lack[np.abs(lack) <= ROUNDING * problems.sum(np.abs(beta))] = 0
        if not lack.any():
            break
        each = problems.each(lack)
        ends = np.where(each > 0, upper, lower)
        which = np.flatnonzero((ends != beta) & (each != 0))
        owners = problems.offsets.searchsorted(which, "right")
        if residual is None:
            held = (beta == 0) | (beta == problems.lower) | (beta == problems.upper)
            which = which[np.argsort(2 * owners + held[which], kind="stable")]
        else:
            which = which[np.lexsort((-np.sign(each[which]) * residual[which], owners))]
        needed, room = np.abs(each[which]), np.abs(ends[which] - beta[which])
        before = np.concatenate([[0], np.minimum(room, needed).cumsum()])
        left = needed - (
            before[:-1] - before[owners.searchsorted(np.arange(len(lack) + 1))][owners]
        )
        moved = beta[which] + np.copysign(np.maximum(left, 0), each[which])
        beta[which] = np.where(left >= room * (1 - 1e-13), ends[which], moved)
    return beta


def feasible(problems: Problems, beta: Array, residual: Array | None = None) -> Array:
    lower, upper, budget = problems.lower, problems.upper, problems.budget
    beta = np.clip(beta, lower, upper)
    if problems.spends_budget:
        positive, negative = np.maximum(beta, 0), np.minimum(beta, 0)
        positive = _summing_to(problems, budget / 2, positive, 0, upper, residual)
        return positive + _summing_to(problems, -budget / 2, negative, lower, 0, residual)
    if not problems.zero_is_feasible:
        return _summing_to(problems, problems.total, beta, lower, upper, residual)
    norms = problems.sum(np.abs(beta))
    if (over := norms > budget * (1 + ROUNDING)).any():
        beta *= problems.each(np.where(over, budget / norms, 1))
    return _summing_to(problems, 0, beta, np.minimum(beta, 0), np.maximum(beta, 0), residual)
