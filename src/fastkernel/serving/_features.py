"""Feature maps. Float32 input gives float32 features."""

from typing import Any

import numpy as np

from .._checks import check_memory
from .._core import Array, thread_count
from ..kernels._data import chunks
from ..kernels._gram import batches
from ..kernels._operator import Operator
from ..kernels._supplied import count
from ._linear import linear_scores


def precision_of(X: Any) -> np.dtype[Any]:
    types = getattr(X, "dtypes", None)  # a DataFrame's
    types = [getattr(X, "dtype", None)] if types is None else np.ravel(types)
    return np.dtype(np.float32 if all(kind == np.float32 for kind in types) else np.float64)


def _output(X: Any, k: int) -> Array:
    n, dtype = count(X), precision_of(X)
    if n * k > 1 << 20:
        advice = "Lower n_components, or transform in batches and use partial_fit."
        check_memory(n * k * dtype.itemsize, f"An array of {n} rows by {k} features", advice)
    return np.empty((n, k), dtype)


def landmark_features(basis: Operator, normalization: Array, X: Any, n_jobs: int | None) -> Array:
    out, landmarks = _output(X, len(normalization)), np.arange(basis.shape[0])
    for part, batch in batches(basis := basis.using(thread_count(n_jobs)), X, len(landmarks)):
        block = basis.against(batch).block(landmarks, np.arange(count(batch)))
        np.matmul(block.T, normalization.T, out=out[part], casting="same_kind")
    return out


def fourier_features(frequencies: Array, phases: Array, k: int, X: Any) -> Array:
    out, half = _output(X, k), len(phases)
    for part in chunks(*out.shape):
        angles = linear_scores(X[part], frequencies, phases)
        if out.dtype == np.float32:  # quicker, once the whole turns are gone
            angles = (angles - 2 * np.pi * np.rint(angles / (2 * np.pi))).astype(np.float32)
        # One tangent gives both: with t = tan(θ/2), 1 + cos θ = 2 / (1 + t²) = sin θ / t.
        t, size = np.tan(angles / 2), (2 / k) ** 0.5
        lifted = 2 * size / (1 + t * t)
        np.subtract(lifted, size, out=out[part, :half])
        np.multiply(lifted[:, : k - half], t[:, : k - half], out=out[part, half:])
    return out
