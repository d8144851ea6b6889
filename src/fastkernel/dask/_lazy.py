"""Prediction on a Dask collection, a block at a time."""

from typing import Any

import dask
import dask.array as da
import numpy as np

from .._core import Array
from ._blocks import blocks_of, header_of, is_frame


def _on_block(model: Any, method: str, block: Any, empty: Array) -> Array:
    return getattr(model, method)(block) if block.shape[0] else empty


def lazily(model: Any, method: str, X: Any) -> da.Array:
    """It checks the columns now. The model is in the graph once, whatever the blocks."""
    empty = getattr(model, method)(header_of(X, rows=1))[:0]
    blocks, shared = blocks_of(X), dask.delayed(model, traverse=False)
    sizes = [np.nan] * len(blocks) if is_frame(X) else X.chunks[0]
    task = dask.delayed(_on_block)
    return da.concatenate(
        [
            da.from_delayed(
                task(shared, method, block, empty), (size, *empty.shape[1:]), meta=empty
            )
            for block, size in zip(blocks, sizes, strict=True)
        ]
    )
