"""A kernel on a sample: its Gram matrix, and that matrix's eigenvalues."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .._core import Array
from .._validation import check_lengths
from ..kernels._data import as_matrix
from ..kernels._gram import KernelLike, gram, is_function
from ..kernels._mercer import TOLERANCES
from ..kernels._supplied import as_items, count
from ._axes import LITERAL, axes_for

MAX_ROWS = 5000  # more than a picture has pixels for
MOST_NAMED = 30


def _gram(kernel: KernelLike, X: Any, params: dict[str, Any]) -> Array:
    X = as_items(X) if is_function(kernel) else as_matrix(X)
    if not 0 < count(X) <= MAX_ROWS:
        raise ValueError(
            f"A picture takes 1 to {MAX_ROWS} rows, got {count(X)}; pass a sample of X"
        )
    return gram(X, None, kernel, **params)


def gram_matrix(
    kernel: KernelLike, X: Any, y: Any = None, *, ax: Axes | None = None, **params: Any
) -> Axes:
    """The kernel's values between up to 5,000 rows. With labels y, the rows are grouped by class.

    `kernel` and `params` are as for `gram`.
    """
    K = _gram(kernel, X, params)
    if y is not None:
        check_lengths(len(K), len(y := np.ravel(y)))
        classes, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
        K = K[np.ix_(order := labels.argsort(kind="stable"), order)]
    ax, reach = axes_for(ax), np.abs(K).max()
    scale = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach} if K.min() < 0 else {}
    ax.figure.colorbar(ax.imshow(K, **scale), ax=ax, label="kernel value")
    if y is not None and len(classes) <= MOST_NAMED:
        middles, names = sizes.cumsum() - (sizes + 1) / 2, [str(name) for name in classes]
        ax.set_xticks(middles, names, rotation=90 * (sum(map(len, names)) > 40), **LITERAL)
        ax.set_yticks(middles, names, **LITERAL)
    return ax


def spectrum(
    kernel: KernelLike, X: Any, *, ax: Axes | None = None, label: str | None = None, **params: Any
) -> Axes:
    """The sizes of the Gram matrix's eigenvalues, for up to 5,000 rows, down to rounding.

    Negative ones, which break Mercer's condition, are crossed. `kernel` and `params` are as for
    `gram`.
    """
    K = _gram(kernel, X, params)
    values = np.linalg.eigvalsh((K + K.T).astype(np.float64) / 2)
    values = values[np.argsort(-np.abs(values))]
    values = values[np.abs(values) > TOLERANCES[K.dtype.type] * abs(values[0])]
    ax, ranks, negative = axes_for(ax), np.arange(1, len(values) + 1), values < 0
    ax.plot(ranks, np.abs(values), marker="." if len(values) <= 100 else "", label=label)
    if negative.any():
        ax.plot(ranks[negative], -values[negative], "rx", markersize=4, label="negative")
        ax.legend()
    ax.set(yscale="log" if len(values) else "linear", xlabel="rank", ylabel="size of eigenvalue")
    return ax
