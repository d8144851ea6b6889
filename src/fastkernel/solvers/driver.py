"""SMO on one large problem: decomposition, shrinking, and the float64 finish."""

import math
from typing import NamedTuple

import numpy as np

from .._core import Array
from ..kernels._operator import Operator
from ..kernels._subset import Subset, subset_of
from .limits import Run
from .state import State

BLOCK_REDUCTION = 0.05  # of the gap, by one working set
SHRUNK_REDUCTION = 0.03  # of the gap, before the variables set aside are looked at again
SAMPLE_GAP = 0.5  # of the first gap, when a sample's solution is carried over
AIM = 0.9  # of tol: the rest is left for rounding
ROUGH_AIM = 0.8  # float32 goes further, so that float64 usually has nothing left to do
UPDATE_ROUNDINGS = 32  # an update errs by this many epsilons times ‖Δβ‖₂: over ten sigmas
EPSILON = float(np.finfo(np.float64).eps)


class Problem(NamedTuple):
    rows: Array  # of the operator
    linear: Array
    lower: Array
    upper: Array
    lengths: Array  # √K[i, i]


class Search(NamedTuple):
    """A float32 operator, whose K[i, j] is within errors[i] + errors[j] and at most `size`."""

    operator: Operator
    errors: Array
    size: float

    def residual_errors(self, state: State) -> Array:
        errors, weights = self.errors[state.kernel.rows], np.abs(state.beta)
        updates = UPDATE_ROUNDINGS * float(np.finfo(np.float32).eps) * self.size * state.travel**0.5
        return errors * weights.sum() + ((errors * weights).sum() + updates)


def grow(state: State, target: float) -> None:
    """Start from the loose solution of a sample, which starts from a sample of its own."""
    if (sample := state.sample()) is not None:
        grow(sample, target)
        descend(sample, target)
        state.absorb(sample)


def descend(state: State, target: float) -> None:
    """Reduce the gap to the target, or to what rounding allows, or until a limit is reached."""
    run, first = state.run, None
    while (gap := state.gap()) > max(target, run.floor):
        if run.must_stop(len(state), state.n_support):
            return
        first = first or gap
        whole = len(state) == run.size
        run.report(0.9 * math.log(first / gap) / math.log(first / target) if whole else 0, gap)
        if run.settings.shrinking and (part := state.shrink()) is not None:
            descend(part, max(target, gap * SHRUNK_REDUCTION))
            state.absorb(part)
            continue
        block = state.select()
        alone = len(block.beta) == len(state)
        tol = max(target * AIM, run.floor, 0 if alone else gap * BLOCK_REDUCTION)
        run.steps += block.solve(tol, (state.top + state.bottom) / 2, run.steps_left)
        run.floor = block.floor() if state.update(block) else gap


def _finish(state: State, exact: Subset, linear: Array, search: Search) -> None:
    """Turn a float32 solution into one whose float64 gap is certainly within tol.

    Residuals that rounding could have put at either end of the gap are recomputed in float64.
    The others stay approximate, and too far away to matter. If the gap is then too wide, float32
    first tries to find the small correction, and after that float64 solves the recomputed part.
    """
    run, tol = state.run, state.run.settings.tol
    known, corrected, trusted = np.zeros(len(state), bool), False, True
    while True:
        errors = np.where(known, 0, search.residual_errors(state))
        fresh = np.flatnonzero(~known & (state.doubtful(errors, tol) | (not trusted)))
        if len(fresh):
            before = state.residual[fresh]
            state.recompute(exact, linear, fresh)
            trusted &= bool((np.abs(state.residual[fresh] - before) <= errors[fresh]).all())
            known[fresh] = True
            continue
        if not state.gap() > max(tol * (1 + AIM) / 2, run.floor * corrected) or run.stopped:
            return
        which, run.floor = known.nonzero()[0], 0
        if corrected:
            part = state.part(which, exact.subset(which))
            descend(part, tol * AIM)
            state.absorb(part)
            continue
        before, changes = state.residual[which], state.corrections()
        descend(changes, tol * ROUGH_AIM)
        state.correct(changes)
        if search.residual_errors(changes)[which].max() > tol * (1 - AIM) / 4:
            moved = changes.beta.nonzero()[0]
            state.residual[which] = before - exact.matvec(moved, changes.beta[moved], which)
        corrected, run.floor = True, 0
        del changes


def _polish(state: State, problem: Problem) -> None:
    """Where float64's own rounding matters, recompute the residuals and leave room for it."""
    tol = state.run.settings.tol
    for _ in range(3):
        drift = UPDATE_ROUNDINGS * EPSILON * problem.lengths.max() ** 2 * state.travel**0.5
        lengths = problem.lengths * (state.beta != 0)
        noise = EPSILON * lengths.max() * (np.abs(state.beta) * lengths).sum()
        room = (tol - noise) * AIM if noise < tol else tol * AIM
        if drift > tol * (1 - AIM) / 4:
            state.recompute(state.kernel, problem.linear, np.arange(len(state)))
            state.travel = 0
        elif noise < tol * (1 - AIM) / 4 or not state.gap() > room:
            return
        descend(state, room)


def solve_one(
    problem: Problem, beta: Array, exact: Operator, search: Search | None, run: Run
) -> Array:
    """Solve from `beta`, in place, and return the residuals."""
    rows, linear, lower, upper, _ = problem
    tol, memory = run.settings.tol, run.settings.memory
    operator = search.operator if search else exact
    state = State(subset_of(operator, rows, memory), beta, linear.copy(), lower, upper, run)
    if beta.any():
        state.recompute(state.kernel, linear, np.arange(len(state)))
        state.travel = float((beta * beta).sum())
    grow(state, max(state.gap() * SAMPLE_GAP, tol))
    descend(state, tol * (ROUGH_AIM if search else AIM))
    if search:
        reference = Subset(exact, rows, memory)
        _finish(state, reference, linear, search)
        state.kernel = reference
    _polish(state, problem)
    return state.residual
