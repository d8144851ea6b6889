"""SMO on one large problem: decomposition, shrinking, and the float64 finish."""

import math

import numpy as np

from .._core import Array
from ..kernels._operator import Operator
from ..kernels._subset import Subset, subset_of
from .limits import Run
from .state import State, T

BLOCK_REDUCTION = T("BRED", 0.1)  # of the gap, by one working set
SHRUNK_REDUCTION = T("SRED", 0.1)  # of the gap, before the variables set aside are looked at again
SAMPLE_GAP = T("SGAP", 0.25)  # of the first gap, when a sample's solution is carried over
AIM = 0.9  # of tol: the rest is left for rounding
UPDATE_ROUNDINGS = 32  # an update errs by this many epsilons times ‖Δβ‖₂: over ten sigmas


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


def _finish(state: State, exact: Operator, linear: Array, row_errors: Array, size: float) -> None:
    """Turn a float32 solution into one whose float64 gap is certainly within tol.

    Residuals that rounding could have put at either end of the gap are recomputed in float64, and
    that part is solved in float64. The others stay approximate, and too far away to matter.
    """
    run, rows = state.run, state.kernel.rows
    known = np.zeros(len(state), bool)
    reference = Subset(exact, rows, run.settings.memory)
    state.kernel = Subset(state.kernel.operator, rows, 0)  # frees the cache
    while True:
        weights = np.abs(state.beta)
        errors = row_errors * weights.sum() + (row_errors * weights).sum()
        errors += UPDATE_ROUNDINGS * float(np.finfo(np.float32).eps) * size * state.travel**0.5
        errors[known] = 0
        fresh = np.flatnonzero(state.doubtful(errors, run.settings.tol) & ~known)
        if not len(fresh):
            return
        before = state.residual[fresh]
        state.recompute(reference, linear, fresh)
        if (np.abs(state.residual[fresh] - before) > errors[fresh]).any():
            row_errors = row_errors + size  # the bound is probabilistic: stop trusting it
        known[fresh], run.floor = True, 0
        which = known.nonzero()[0]
        part = state.part(which, reference.subset(which))
        if part.gap() > run.settings.tol * (1 + AIM) / 2:
            descend(part, run.settings.tol * AIM)
            state.absorb(part)


def _polish(state: State, linear: Array, lengths: Array) -> None:
    """Recompute float64 residuals whose updates may have drifted, and solve on from there."""
    tol = state.run.settings.tol
    for _ in range(3):
        drift = UPDATE_ROUNDINGS * np.finfo(float).eps * lengths.max() ** 2 * state.travel**0.5
        if not drift > tol * (1 - AIM) / 4:
            return
        state.recompute(state.kernel, linear, np.arange(len(state)))
        state.travel = 0
        descend(state, tol * AIM)


def solve_one(
    exact: Operator, rough: Operator | None, rows: Array, linear: Array, lower: Array,
    upper: Array, beta: Array, lengths: Array, errors: tuple[Array, float] | None, run: Run,
) -> Array:  # fmt: skip
    """Solve from `beta`, in place, and return the residuals."""
    settings = run.settings
    kernel = subset_of(rough or exact, rows, settings.memory)
    state = State(kernel, beta, linear.copy(), lower, upper, run)
    if beta.any():
        state.recompute(kernel, linear, np.arange(len(state)))
        state.travel = float((beta * beta).sum())
    del kernel
    grow(state, max(state.gap() * SAMPLE_GAP, settings.tol))
    descend(state, settings.tol * AIM)
    if errors is not None:
        _finish(state, exact, linear, errors[0][rows], errors[1])
        state.kernel = Subset(exact, rows, settings.memory)
    _polish(state, linear, lengths[rows])
    return state.residual
