"""Each kernel's formula: a sum over features, then a scalar function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist

from ..program import Function, Metric
from ..structures import Array

FEATURE_SPAN = 1024  # sparse rows are made dense this many features at a time


def _chi_squared(left: Array, right: Array) -> Array:
    total = np.zeros((len(left), len(right)))
    for x, y in zip(left.T[:, :, None], right.T, strict=True):
        total += (x - y) * ((x - y) / np.maximum(x + y, np.finfo(left.dtype).tiny))
    return total


_DISTANCES: dict[Metric, Callable[[Array, Array], Array]] = {
    Metric.SQUARED: lambda left, right: cdist(left, right, "sqeuclidean"),
    Metric.ABSOLUTE: lambda left, right: cdist(left, right, "cityblock"),
    Metric.CHI_SQUARED: _chi_squared,
}


def _on_columns(rows: csr_array, used: Array) -> csr_array:
    indices = np.searchsorted(used, rows.indices)
    return csr_array((rows.data, indices, rows.indptr), (rows.shape[0], len(used)))


def _sparse_distance(metric: Metric, left: csr_array, right: csr_array) -> Array:
    distance = _DISTANCES[metric]
    used = np.union1d(left.indices, right.indices)
    left, right = _on_columns(left, used), _on_columns(right, used)
    shared = np.intersect1d(left.indices, right.indices)
    total = np.zeros((left.shape[0], right.shape[0]))
    for first in range(0, len(shared), FEATURE_SPAN):
        span = shared[first : first + FEATURE_SPAN]
        total += distance(left[:, span].toarray(), right[:, span].toarray())
    for side, view in ((left, total), (right, total.T)):  # the other features meet only zeros
        terms = distance(side.data[:, None], np.zeros((1, 1), side.dtype))[:, 0]
        terms[np.isin(side.indices, shared)] = 0
        view += csr_array((terms, side.indices, side.indptr), side.shape).sum(axis=1)[:, None]
    return total


def _sparse_dots(left: csr_array, right: csr_array) -> Array:
    if left.shape[1] > 8 * (left.nnz + right.nnz):  # SciPy's product takes time for every column
        used = np.union1d(left.indices, right.indices)
        left, right = (_on_columns(side, used) for side in (left, right))
    return (left @ right.T).toarray()


def _inverse_length(norms: Array) -> Array:
    normal = norms > np.finfo(norms.dtype).tiny
    return np.divide(1, np.sqrt(norms), out=np.zeros_like(norms), where=normal)


def measure(
    metric: Metric, limit: float, left: Any, right: Any, left_norms: Array, right_norms: Array
) -> Array:
    """A metric between all rows of two arrays, or of two CSR matrices."""
    if metric in _DISTANCES:
        if issparse(left):
            return _sparse_distance(metric, left, right)
        return _DISTANCES[metric](left, right)
    dots = _sparse_dots(left, right) if issparse(left) else left @ right.T
    if metric == Metric.COSINE:
        dots *= np.outer(_inverse_length(left_norms), _inverse_length(right_norms))
    elif metric == Metric.EXPANDED_SQUARED:
        dots *= -2
        dots += left_norms[:, None] + right_norms
        np.maximum(dots, 0, out=dots)
        i, j = (np.flatnonzero(norms > (limit or np.inf)) for norms in (left_norms, right_norms))
        if len(i) and len(j):
            dots[np.ix_(i, j)] = measure(Metric.SQUARED, 0, left[i], right[j], i, j)
    return dots


def measure_self(metric: Metric, _limit: float, norms: Array) -> Array:
    if metric == Metric.DOT:
        return norms.copy()
    return ((_inverse_length(norms) > 0) & (metric == Metric.COSINE)).astype(norms.dtype)


def _apply(function: Function, t: Array, a: float, b: float, c: float) -> Array:
    t *= a
    if function == Function.EXP:
        return np.exp(t, out=t)
    if function == Function.MATERN:
        r = np.minimum(np.sqrt(t), 1000)  # keeps the polynomial finite where exp is 0 anyway
        return ((c * r + b) * r + 1) * np.exp(-r)
    t += b
    return np.tanh(t, out=t) if function == Function.TANH else t**c


def evaluate(program: Array, sums: Callable[[Metric, float], Array]) -> Array:
    stack: list[Array] = []
    with np.errstate(all="ignore"):
        for function, metric, a, b, c in program.tolist():
            if function == Function.SCALE:
                stack[-1] *= a
            elif function == Function.ADD:
                stack.append(stack.pop() + stack.pop())
            elif function == Function.MULTIPLY:
                stack.append(stack.pop() * stack.pop())
            else:
                stack.append(_apply(Function(function), sums(Metric(metric), b), a, b, c))
    return stack[0]
