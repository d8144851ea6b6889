"""The variance of all entries of a matrix, on which gamma="scale" rests."""

from typing import NamedTuple

import numpy as np

from .._core import Array, Rows
from ._data import chunks


class Spread(NamedTuple):
    weight: float  # of the rows
    mean: float
    within: float  # the variance within columns
    between: float  # and that between their means


def spread_of(data: Rows, weights: Array) -> Spread:
    """For rows with these weights."""
    d, values, total = data.n_features, data.values, weights.sum()
    weights = weights / total
    if data.indptr is None or data.indices is None:
        means = np.einsum("i,ij->j", weights, values)
        within = (weights * data.norms).sum() - (means * means).sum()
        if within < 1e-3 * (means * means).sum():  # cancelled
            # Shifting by a row first leaves a constant column exactly zero.
            origin, within = values[weights.argmax()], 0.0
            parts = chunks(len(values), d)
            shift = sum(np.einsum("i,ij->j", weights[k], values[k] - origin) for k in parts)
            for part in parts:
                centred = values[part] - origin - shift
                within += np.einsum("i,ij,ij->", weights[part], centred, centred)
            means = origin + shift
    else:
        used = np.unique(data.indices, return_inverse=True)[1] if d > len(values) else data.indices
        shares = np.repeat(weights, np.diff(data.indptr))
        means = np.bincount(used, shares * values, 1)
        zeros = np.maximum(1 - np.bincount(used, shares, 1), 0)
        within = (shares * (values - means[used]) ** 2).sum()
        within += (means * means * zeros)[zeros > 1e-12].sum()
    origin = means[0] if len(means) == d else 0
    overall = (means - origin).sum() / d
    between = ((means - origin - overall) ** 2).sum() + (d - len(means)) * overall**2
    return Spread(total, origin + overall, float(within) / d, float(between) / d)


def pooled(parts: list[Spread]) -> Spread:
    """Of several sets of rows together. The two variances' sum is exact, and their split rough."""
    weights, means, within, between = np.transpose(parts)
    shares, shifts = weights / weights.sum(), means - means[0]
    shift = shares @ shifts
    within += (shifts - shift) ** 2
    return Spread(weights.sum(), means[0] + shift, shares @ within, shares @ between)
