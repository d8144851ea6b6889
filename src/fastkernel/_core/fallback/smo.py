"""Working-set selection, and SMO with second-order selection (Fan, Chen and Lin, 2005)."""

import math

import numpy as np

from ..structures import (
    FALL_NEGATIVE,
    FALL_POSITIVE,
    RISE_NEGATIVE,
    RISE_POSITIVE,
    Array,
    Source,
    Term,
)
from .products import block

HAIR = 3e-14  # of the longest step so far
RISES, FALLS = (RISE_POSITIVE, RISE_NEGATIVE), (FALL_POSITIVE, FALL_NEGATIVE)


def extremes(residual: Array, moves: Array) -> tuple[tuple[float, ...], ...]:
    free = [residual[moves == rise | fall] for rise, fall in zip(RISES, FALLS, strict=True)]
    return (
        tuple(np.where(moves & move, residual, -np.inf).max() for move in RISES),
        tuple(np.where(moves & move, residual, np.inf).min() for move in FALLS),
        tuple(some.sum() for some in free),
        tuple(map(len, free)),
    )


def distances(residual: Array, moves: Array, positive: float, negative: float, out: Array) -> int:
    rise = np.array([np.inf, positive, negative]).take(moves & 3)
    fall = np.array([-np.inf, positive, negative]).take(moves >> 2)
    return int(np.count_nonzero(np.minimum(rise - residual, residual - fall, out=out) <= 0))


def select(residual: Array, moves: Array, epsilon: float, chosen: Array, count: int) -> None:
    for (positive, negative), sign in ((RISES, -1), (FALLS, 1)):
        candidates = np.flatnonzero((moves & (positive | negative) != 0) & (chosen == 0))
        if len(candidates) > count:
            net = residual[candidates] - np.where(moves[candidates] & positive, epsilon, -epsilon)
            candidates = candidates[np.argpartition(sign * net, count)[:count]]
        chosen[candidates] = 1


def _solve(
    kernel: Array, beta: Array, g: Array, lower: Array, upper: Array, terms: Array, max_steps: int
) -> int:
    epsilon, slack, tol = terms[Term.EPSILON :].tolist()
    diagonal = kernel.diagonal().astype(np.float64)
    # A smaller curvature is rounding, or an indefinite kernel.
    flattest = np.maximum(np.abs(diagonal) * 2 * np.finfo(kernel.dtype).eps, 1e-200)
    # [view][rising, falling][positive side, negative side]. The first view has every pair, and the
    # other two have those that need none of the budget.
    prices: list[list[tuple[float, float]]] = [
        [(epsilon, -epsilon), (-epsilon, epsilon)],
        [(0, -2 * epsilon), (0, math.inf)],
        [(math.inf, 0), (-2 * epsilon, 0)],
    ]
    prices = prices[: 1 if slack == math.inf else 3]
    costs = np.array(
        [
            [
                np.where(beta < upper, np.where(beta < 0, rise[1], rise[0]), np.inf),
                np.where(beta > lower, np.where(beta > 0, fall[0], fall[1]), np.inf),
            ]
            for rise, fall in prices
        ]
    )
    steps, idle, view, hair = 0, False, 1, 0.0
    while steps < max_steps:
        view = 3 - view
        rise_costs, fall_costs = costs[0 if slack else view]
        rising = g - rise_costs
        i = rising.argmax()
        slope = np.maximum(rising[i] - (g + fall_costs), 0)  # exactly 0 for i itself
        if not slope[slope.argmax()] > tol:  # quicker than max
            if slack or idle:
                break
            idle = True
            continue
        curvature = np.maximum(diagonal[i] + diagonal - 2 * kernel[i], flattest[i])
        j = (slope * slope / curvature).argmax()
        up, down = float(beta[i]), float(beta[j])
        high = min(upper[i], 0) if up < 0 else upper[i]
        low = max(lower[j], 0) if down > 0 else lower[j]
        growth = 2 * ((up >= 0) - (down > 0))  # of ‖β‖₁, for a unit step
        step = min(slope[j] / curvature[j], high - up, down - low)
        step = min(step, slack / 2) if growth > 0 else step
        if not (0 < step < 1e150 and step * flattest[i] < 1e6):  # unbounded, or g is swamped
            break
        # A variable that rounding leaves a hair from its bound would count as free.
        hair = max(hair, HAIR * step)
        up = high if high - up <= step + hair else up + step
        down = low if down - low <= step + hair else down - step
        for k, value in ((i, float(up)), (j, float(down))):
            beta[k] = value
            for number, (rise, fall) in enumerate(prices):
                costs[number, 0, k] = rise[value < 0] if value < upper[k] else math.inf
                costs[number, 1, k] = fall[value <= 0] if value > lower[k] else math.inf
        g -= step * (kernel[i] - kernel[j])
        steps, idle, slack = steps + 1, False, slack - growth * step
    terms[Term.SLACK] = slack
    return steps


def smo(
    source: Source | Array,
    rows: Array | None,
    offsets: Array,
    family: int,
    beta: Array,
    residual: Array,
    fresh: bool,
    lower: Array,
    upper: Array,
    terms: Array,
    max_steps: Array,
    steps: Array,
    workspace: Array,
) -> None:
    first = int(np.argmax(steps < 0))
    size = offsets[first + 1] - offsets[first]
    kernel = workspace[0, : size * size].reshape(size, size)
    chosen = np.arange(size) if rows is None else rows[offsets[first] :][:size]
    if isinstance(source, Source):
        block(source, chosen, chosen, kernel, True, 1)
    else:
        kernel = source if rows is None else source[np.ix_(chosen, chosen)]
    for k in first + np.flatnonzero(steps[first : first - first % family + family] < 0):
        part = slice(offsets[k], offsets[k + 1])
        with np.errstate(all="ignore"):
            if fresh and beta[part].any():
                residual[part] -= np.einsum("ij,j", kernel, beta[part])
            steps[k] = _solve(
                kernel, beta[part], residual[part], lower[part], upper[part], terms[k], max_steps[k]
            )
