"""The polynomial kernel's explicit feature map."""

import math
from typing import Any

import numpy as np

from .._checks import check_memory
from .._core import Array
from ._data import as_matrix, check_finite, chunks, is_sparse


def monomials(X: Any, degree: float, gamma: float, coef0: float) -> Array:
    """With z = (√coef0, √gamma x), the kernel is (z·z′)^degree.

    By the multinomial theorem its features are the products of `degree` entries of z, each times
    the root of the number of orders in which they can be chosen. They come in lexical order.
    """
    if degree % 1 or coef0 < 0:
        raise ValueError("A feature map needs a whole degree and coef0 >= 0")
    X, degree = as_matrix(X), int(degree)
    check_finite(X.data if is_sparse(X) else X, "X")
    n, width = X.shape[0], X.shape[1] + (coef0 > 0)
    log_size = math.lgamma(width + degree) - math.lgamma(width) - math.lgamma(degree + 1)
    size = math.comb(width + degree - 1, degree) if log_size < 100 else math.inf
    check_memory(
        8.0 * (n + 3) * size,
        f"The feature map of {n} rows, with {size:.4g} features,",
        "Use the kernel itself, or Nystroem.",
    )
    out = np.empty((n, int(size)))
    for part in chunks(n, int(size) + width):
        z = math.sqrt(gamma) * (X[part].toarray() if is_sparse(X) else X[part]).astype(float)
        z = np.c_[np.full(len(z), math.sqrt(coef0)), z] if coef0 > 0 else z
        # `repeats` counts each monomial's first entry, and those led by entry j start at starts[j].
        features, repeats, starts = np.ones((len(z), 1)), np.zeros(1), [0] * (width + 1)
        if degree:
            features, repeats, starts = z, np.ones(width), list(range(width + 1))
        for power in range(2, degree + 1):
            blocks, counts = [], []
            for j in range(width):
                count = np.ones(len(repeats) - starts[j])
                count[: starts[j + 1] - starts[j]] += repeats[starts[j] : starts[j + 1]]
                with np.errstate(all="ignore"):
                    blocks.append(features[:, starts[j] :] * z[:, [j]] * np.sqrt(power / count))
                counts.append(count)
            features, repeats = np.hstack(blocks), np.concatenate(counts)
            starts = [0, *np.cumsum([len(count) for count in counts])]
        if not np.isfinite(features).all():
            raise ValueError("The features overflow float64; rescale X, or lower gamma or degree")
        out[part] = features
    return out
