"""How large a kernel's values can be, and how far rounding can move them.

Bounds come one for each row, and a pair's bound is the sum of its two rows'. They cover the
rounding of the data as well as the arithmetic. A sum of d terms is charged √d roundings, which
fails with vanishing probability (Higham and Mary, 2019); everything else is worst case.
"""

from typing import NamedTuple

import numpy as np

from .._core import Array, Function, Metric, Step

SPARSE_CANCELLATION = 16  # the sparse tile lets a distance lose this much before it recomputes


# Those that are analysed here. Any other is taken to be at most 1 in size, and runs in float64.
ANALYSED = {Function.ADD, Function.MULTIPLY, Function.SCALE}
ANALYSED |= {Function.POWER, Function.TANH, Function.EXP, Function.MATERN}


class Bounds(NamedTuple):
    size: Array
    error: Array  # in roundings: multiply by half the machine epsilon


def _of_metric(step: Step, norms: Array, terms: int, sparse: bool) -> Bounds:
    function, metric, a, b, c = step
    a, b, roundings = abs(a), abs(b), terms**0.5 + 2
    half = np.full_like(norms, 0.5)
    if metric == Metric.EXPANDED_SQUARED:
        if not b:
            return Bounds(half, 1.5 + 2 * roundings * a * norms)
        # Beyond 4b, a row's values with those under b decay faster than their errors grow.
        direct = (norms > b) * (2 + roundings / 4 + np.sqrt(a * norms))
        return Bounds(half, 1.5 + 2 * roundings * a * np.minimum(norms, 4 * b) + direct)
    if sparse and metric not in (Metric.DOT, Metric.COSINE):
        roundings *= SPARSE_CANCELLATION
    # |t| <= reach(x) + reach(y), except for squared distances, which are only ever decayed.
    if metric in (Metric.DOT, Metric.COSINE):
        reach = norms / 2 if metric == Metric.DOT else half
    else:
        reach = np.sqrt(terms * norms)
    if function == Function.POWER:
        size = (2 * a * reach + b) ** c / 2
        return Bounds(size, c * 2 * (roundings + 2) * size)
    if function == Function.TANH:
        return Bounds(half, 2 + b + 2 * roundings * a * reach)
    # Decays have |t k'(t)| < 1/2, and a rounded x moves them by at most their steepest slope.
    moved = np.sqrt(a * norms) if metric == Metric.SQUARED else 3 * a * reach
    return Bounds(half, 3 + roundings / 4 + moved)


def bounds(steps: list[Step], norms: Array, terms: int, sparse: bool) -> Bounds:
    """Bounds for rows with these squared lengths and at most `terms` values each."""
    stack: list[Bounds] = []
    norms = norms.astype(np.float64, copy=False)
    with np.errstate(all="ignore"):  # callers look for overflow in the result
        for step in steps:
            if step.function == Function.SCALE:
                size, error = (step.a * bound for bound in stack.pop())
            elif step.function == Function.ADD:
                size, error = np.add(stack.pop(), stack.pop())
            elif step.function == Function.MULTIPLY:
                one, other = stack.pop(), stack.pop()
                size = 2 * one.size * other.size.max()
                error = 2 * (one.error * other.size.max() + other.error * one.size.max())
            else:
                stack.append(_of_metric(step, norms, terms, sparse))
                continue
            stack.append(Bounds(size, error + size))
    return stack[-1]
