"""The inner loops of the linear SVM solvers."""

import math

import numpy as np

from ..structures import Array, Column, Rows

SHRINKING_SHARE = 0.2  # of the worst residual: a variable held more firmly is set aside


def row_of(data: Rows, i: int) -> tuple[Array | slice, Array]:
    """A row's features and their values."""
    if data.indptr is None or data.indices is None:
        return slice(None), data.values[i]
    entries = slice(data.indptr[i], data.indptr[i + 1])
    return data.indices[entries], data.values[entries]


def row_norms(values: Array, indptr: Array | None, out: Array) -> None:
    if indptr is None:
        rows = values.reshape(len(out), len(values) // max(len(out), 1))
        np.einsum("ij,ij->i", rows, rows, out=out)
        return
    filled, out[:] = np.flatnonzero(np.diff(indptr)), 0
    out[filled] = np.add.reduceat(values * values, indptr[filled])


def shrunk(values: Array, epsilon: float) -> Array:
    return values - np.clip(values, -epsilon, epsilon)


def respond(
    residual: Array,
    change: Array,
    length: float,
    gain: Array,
    lower: Array,
    upper: Array,
    epsilon: float,
    beta: Array,
) -> tuple[float, float]:
    wanted = gain * shrunk(residual - length * change, epsilon)
    np.clip(wanted, lower, upper, out=beta)
    inside = (wanted > lower) & (wanted < upper) & (wanted != 0)
    return float(beta @ change), float((gain * inside * change) @ change)


def shuffle(order: Array, seed: int) -> None:
    items = order.tolist()
    for k in range(len(items) - 1, 0, -1):
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        other = (seed >> 32) * (k + 1) >> 32
        items[k], items[other] = items[other], items[k]
    order[:] = items


def _best_value(pull: float, epsilon: float, curvature: float, low: float, high: float) -> float:
    return min(max((max(pull - epsilon, 0) + min(pull + epsilon, 0)) / curvature, low), high)


def _gain(pull: float, epsilon: float, curvature: float, old: float, new: float) -> float:
    return (new - old) * (pull - curvature * (new + old) / 2) - epsilon * (abs(new) - abs(old))


def coordinate_descent(
    rows: Rows,
    table: Array,
    epsilon: float,
    weights: Array,
    coupling: Array,
    tol: float,
    share: float,
    max_visits: int,
    seed: int,
) -> tuple[int, bool]:
    rng, (total, bias, stiffness, gained) = np.random.default_rng(seed), coupling.tolist()
    visits, converged, slack = 0, False, math.inf
    active: list[int] = []
    while visits < max_visits and not converged:
        order = rng.permutation(len(table) if slack == math.inf else active).tolist()
        active, worst, gap = [], 0.0, 0.0
        for i in order:
            beta, linear, ridge, low, high, extra, curvature, _ = table[i].tolist()
            features, x = row_of(rows, i)
            pull = beta * (curvature - ridge) + linear - float(x @ weights[features])
            pull -= extra * (bias + stiffness * total)
            limits = epsilon, curvature, low, high
            value = _best_value(pull, *limits)
            if step := value - beta:
                worst = max(worst, abs(step) * curvature)
                gained += _gain(pull, epsilon, curvature, beta, value)
                alone = pull - beta * (curvature - ridge)  # if the weights stood still
                farthest = _best_value(alone, epsilon, max(ridge, 1e-100), low, high)
                gap += _gain(alone, epsilon, ridge, beta, farthest)
                table[i, Column.BETA] = value
                total += step * extra
                weights[features] += step * x
            elif _best_value(pull - slack, *limits) == _best_value(pull + slack, *limits):
                continue  # held too firmly to move soon
            active.append(i)
        visits, slack = visits + len(order) + 1, SHRINKING_SHARE * worst
        if stiffness > 0:
            bias += stiffness * total
            if abs(stiffness * total) > 2 * worst:  # only those set aside can mend the sum
                slack = math.inf
            worst = max(worst, abs(stiffness * total))
        if worst <= tol or gap + abs(stiffness * total * total) < share * gained:
            converged, slack = len(order) == len(table), math.inf
    coupling[:] = total, bias, stiffness, gained
    return visits, converged
