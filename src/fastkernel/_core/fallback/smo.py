"""Working-set selection, and SMO with second-order selection (Fan, Chen and Lin, 2005)."""

import numpy as np

from ..structures import CAN_FALL, CAN_RISE, Array, Source
from .products import block


def extremes(residual: Array, moves: Array) -> tuple[float, float]:
    top = np.where(moves & CAN_RISE, residual, -np.inf).max()
    bottom = np.where(moves & CAN_FALL, residual, np.inf).min()
    return float(top), float(bottom)


def select(residual: Array, moves: Array, chosen: Array, count: int) -> None:
    for move, sign in ((CAN_RISE, -1), (CAN_FALL, 1)):
        candidates = np.flatnonzero((moves & move != 0) & (chosen == 0))
        if len(candidates) > count:
            candidates = candidates[np.argpartition(sign * residual[candidates], count)[:count]]
        chosen[candidates] = 1


def _solve(
    kernel: Array, beta: Array, g: Array, lower: Array, upper: Array, tol: float, max_steps: int
) -> int:
    diagonal = kernel.diagonal().astype(np.float64)
    # A smaller curvature is rounding, or an indefinite kernel.
    flattest = np.maximum(np.abs(diagonal) * 2 * np.finfo(kernel.dtype).eps, 1e-200)
    cannot_rise = np.where(beta < upper, 0, np.inf)
    cannot_fall = np.where(beta > lower, 0, np.inf)
    for steps in range(max_steps):
        rising = g - cannot_rise
        i = rising.argmax()
        slope = np.maximum(rising[i] - g - cannot_fall, 0)
        if not slope.max() > tol:
            return steps
        curvature = np.maximum(diagonal[i] + diagonal - 2 * kernel[i], flattest[i])
        j = (slope * slope / curvature).argmax()
        rise, fall = upper[i] - beta[i], beta[j] - lower[j]
        step = min(slope[j] / curvature[j], rise, fall)
        if not (step < 1e150 and step * flattest[i] < 1e6):  # unbounded; rounding has swamped g
            return steps
        # A variable that rounding leaves a hair from its bound would count as free.
        beta[i] = upper[i] if rise <= step * (1 + 1e-13) else beta[i] + step
        beta[j] = lower[j] if fall <= step * (1 + 1e-13) else beta[j] - step
        for k in (i, j):
            cannot_rise[k] = 0 if beta[k] < upper[k] else np.inf
            cannot_fall[k] = 0 if beta[k] > lower[k] else np.inf
        g -= step * (kernel[i] - kernel[j])
    return max_steps


def smo(
    source: Source | Array,
    rows: Array | None,
    offsets: Array,
    beta: Array,
    residual: Array,
    lower: Array,
    upper: Array,
    shift: float,
    tol: float,
    max_steps: Array,
    steps: Array,
    workspace: Array,
) -> None:
    problem = np.argmax(steps < 0)
    part = slice(offsets[problem], offsets[problem + 1])
    size = part.stop - part.start
    kernel = workspace[0, : size * size].reshape(size, size)
    chosen = np.arange(size) if rows is None else rows[part]
    if isinstance(source, Source):
        block(source, chosen, chosen, kernel, True, 1)
    else:
        kernel = source if rows is None else source[np.ix_(chosen, chosen)]
    with np.errstate(all="ignore"):
        steps[problem] = _solve(
            kernel, beta[part], residual[part], lower[part], upper[part], tol, max_steps[problem]
        )
