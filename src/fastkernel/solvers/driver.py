"""SMO on one large problem: decomposition, shrinking, and the float64 finish."""

import math
from typing import NamedTuple

import numpy as np

from .._core import Array
from ..kernels._operator import Operator
from ..kernels._subset import Subset, subset_of
from .feasibility import feasible
from .limits import Run
from .optimality import EPSILON, noise_of
from .problems import Problems, Start
from .state import State, state_of

BLOCK_REDUCTION = 0.05  # of the gap, by one working set
SHRUNK_REDUCTION = 0.03  # of the gap, before the variables set aside are looked at again
# When a sample's solution is carried over: of the spread of p or, where β cannot start at zero, of
# the gap at which it does start.
SAMPLE_GAP, FILLED_GAP = 1.0, 0.1
AIM = 0.9  # of tol: the rest is left for rounding
ROUGH_AIM = 0.8  # float32 goes further, so that float64 usually has nothing left to do
UPDATE_ROUNDINGS = 32  # an update errs by this many epsilons times ‖Δβ‖₂: over ten sigmas
NEGLIGIBLE = (1 - AIM) / 4  # of tol, as the error of a residual


class Search(NamedTuple):
    """A float32 operator, whose K[i, j] is within errors[i] + errors[j] and at most `size`."""

    operator: Operator
    errors: Array
    size: float

    def drift(self, state: State) -> Array:
        """Bounds on what it has added to the residuals' errors. The account then starts anew.

        Here `errors` has one for each variable.
        """
        errors, weights = self.errors, np.abs(state.beta - state.origin)
        updates = UPDATE_ROUNDINGS * float(np.finfo(np.float32).eps) * self.size * state.travel**0.5
        state.origin, state.travel = state.beta.copy(), 0
        return errors * weights.sum() + ((errors * weights).sum() + updates)


def grow(state: State, problem: Problems, target: float) -> None:
    """Start from the loose solution of a sample, which starts from a sample of its own."""
    if (sample := state.sample()) is not None:
        smaller = problem.sample(sample.positions)
        sample.budget = smaller.budget
        grow(sample, smaller, target)
        descend(sample, max(target or sample.gap() * FILLED_GAP, state.run.tol))
        state.absorb(sample)
    if not problem.zero_is_feasible:
        state.make_feasible(problem)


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
        run.steps += block.solve(tol, state.ends.middles(), run.steps_left)
        run.floor = block.floor() if state.update(block) else gap


def _finish(state: State, exact: Subset, linear: Array, search: Search, errors: Array) -> None:
    """Turn a float32 solution into one whose float64 gap is certainly within tol.

    Residuals that rounding could have put at either end of the gap are recomputed in float64.
    The others stay approximate, within `errors`, and too far away to matter. If the gap is then
    too wide, float32 first tries to find the small correction, and after that float64 solves the
    recomputed part.
    """
    run, tol = state.run, state.run.tol
    corrected, trusted = False, True
    errors += search.drift(state)
    while True:
        known = errors <= tol * NEGLIGIBLE * trusted
        fresh = np.flatnonzero(~known & (state.doubtful(errors, tol) | (not trusted)))
        if len(fresh):
            before = state.residual[fresh]
            state.recompute(exact, linear, fresh)
            trusted &= bool((np.abs(state.residual[fresh] - before) <= errors[fresh]).all())
            errors[fresh] = 0
            continue
        if not state.gap() > max(tol * (1 + AIM) / 2, run.floor * corrected) or run.stopped:
            return
        which, run.floor = known.nonzero()[0], 0
        if corrected:
            part = state.part(which, exact.subset(which))
            part.origin[:] = 0
            descend(part, tol * AIM)
            state.absorb(part)
            errors[~known] += search.drift(state)[~known]
            state.travel = part.travel  # float64's own
            continue
        before, origin = state.residual[which], state.origin
        descend(state, tol * ROUGH_AIM)
        drift = search.drift(state)
        if (errors + drift)[which].max() > tol * NEGLIGIBLE:
            moved = np.flatnonzero(state.beta != origin)
            state.residual[which] = before - exact.matvec(
                moved, (state.beta - origin)[moved], which
            )
            drift[which] = 0
        errors += drift
        corrected, run.floor = True, 0


def _polish(state: State, linear: Array, lengths: Array, errors: Array) -> None:
    """Where float64's own rounding matters, recompute the residuals and leave room for it."""
    tol = state.run.tol
    for _ in range(3):
        drift = UPDATE_ROUNDINGS * EPSILON * lengths.max() ** 2 * state.travel**0.5
        used = lengths * (state.beta != 0)
        noise = noise_of(used.max(), (np.abs(state.beta) * used).sum())
        room = (tol - noise) * AIM if noise < tol else tol * AIM
        if drift > tol * NEGLIGIBLE:
            state.recompute(state.kernel, linear, np.arange(len(state)))
            state.travel = errors[:] = 0
        elif noise < tol * NEGLIGIBLE or not state.gap() > room:
            errors += drift
            return
        descend(state, room)


def solve_one(
    problem: Problems,
    lengths: Array,
    start: Start,
    exact: Operator,
    search: Search | None,
    run: Run,
) -> Start:
    """Solve a lone problem, whose `rows` are the operators' and have these `lengths`, √K[i, i]."""
    linear, memory, n = problem.linear, run.settings.memory, len(lengths)
    kernel = subset_of(search.operator if search else exact, problem.rows, memory)
    reference = Subset(exact, problem.rows, memory)
    cold, errors = not start.beta.any(), np.zeros(n)
    beta, residual, origin = start.beta.copy(), linear.copy(), np.zeros(n)
    if carried := not cold and start.residual is not None:
        residual[:], errors[:], origin[:] = start.residual, start.errors, beta if search else 0
    elif not cold:
        beta = feasible(problem, beta)
    state = state_of(
        kernel, beta, residual, problem.lower, problem.upper, origin, problem.epsilon,
        problem.budget, run,
    )  # fmt: skip
    del kernel  # the state drops its cache when a part can use the memory better
    if cold:
        grow(state, problem, SAMPLE_GAP * _spread(problem))
    elif carried:
        usable = errors < np.inf if search else errors <= run.tol * NEGLIGIBLE
        if len(stale := np.flatnonzero(~usable)):
            state.recompute(reference, linear, stale)
            errors[stale] = 0
        state.make_feasible(problem)
    else:
        state.recompute(state.kernel, linear, np.arange(n))
        state.travel = float((beta * beta).sum())
    descend(state, run.tol * (ROUGH_AIM if search else AIM))
    if search:
        _finish(
            state, reference, linear, search._replace(errors=search.errors[problem.rows]), errors
        )
        state.kernel, state.origin = reference, np.zeros(n)
    _polish(state, linear, lengths, errors)
    return Start(state.beta, state.residual, errors)


def _spread(problem: Problems) -> float:
    """Half the distance between the means of p above and below its mean. It is 1 for C-SVC."""
    p = problem.linear[problem.lower < problem.upper]
    above = p > p.sum() / max(len(p), 1)
    return float(p[above].mean() - p[~above].mean()) / 2 if above.any() and not above.all() else 0
