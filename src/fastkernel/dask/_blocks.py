"""Dask arrays and DataFrames, as blocks of whole rows."""

from importlib import import_module
from typing import Any

import dask
import dask.array as da
import numpy as np
from sklearn.utils import check_array

from ..kernels._data import Matrix, as_matrix, is_sparse


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def header_of(X: Any, rows: int = 0) -> Any:
    """Rows of zeros, with the columns of X."""
    if X.ndim != 2 or not (width := len(X.columns) if is_frame(X) else X.shape[1]) >= 1:
        raise ValueError("X must be 2-D, with a known number of columns and at least one")
    zeros = np.zeros((rows, width))
    if not is_frame(X):
        return zeros
    return type(X._meta if dask.is_dask_collection(X) else X)(zeros, columns=X.columns)


def blocks_of(X: Any) -> list[Any]:
    """A `Delayed` for each. Optimising would part X from y, and shuffle each in its own order."""
    if not isinstance(X, da.Array):
        return list(X.to_delayed(optimize_graph=False))
    rows = X.rechunk({1: -1}) if X.ndim == 2 else X
    return list(rows.to_delayed(optimize_graph=False).ravel())


def _joined(blocks: list[Any]) -> Any:
    frames = hasattr(blocks[0], "iloc")
    return import_module("pandas").concat(blocks) if frames else np.concatenate(blocks)


def whole(values: Any) -> Any:
    """A `Delayed` of a collection in one piece. Anything else is left as it is."""
    return dask.delayed(_joined)(blocks_of(values)) if dask.is_dask_collection(values) else values


def matrix_of(block: Any) -> Matrix:
    if not block.shape[0]:
        return np.empty(block.shape)
    if not is_sparse(block):  # shards check the values
        block = check_array(block, ensure_all_finite=False, input_name="X")
    return as_matrix(block)
