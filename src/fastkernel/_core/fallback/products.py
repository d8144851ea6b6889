"""Kernel blocks and products, computed in tiles or read from memory."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..structures import Array, Rows, Source, Weights
from .formulas import FEATURE_SPAN, evaluate, measure, measure_self

TILE_ROWS, TILE_COLUMNS = 256, 1024


def _take(data: Rows, rows: Array) -> Any:
    if data.indptr is None or data.indices is None:
        return data.values[rows]
    lengths = data.indptr[rows + 1] - data.indptr[rows]
    indptr = np.r_[0, np.cumsum(lengths)]
    entries = np.repeat(data.indptr[rows] - indptr[:-1], lengths) + np.arange(indptr[-1])
    taken = csr_array(
        (data.values[entries], data.indices[entries], indptr), (len(rows), data.n_features)
    )
    return taken.toarray() if data.n_features <= FEATURE_SPAN else taken


def _tiles(source: Source, rows: Array, columns: Array) -> Iterator[tuple[slice, slice, Array]]:
    for left in range(0, len(columns), TILE_COLUMNS):
        across = slice(left, left + TILE_COLUMNS)
        right = _take(source.right, columns[across])
        for top in range(0, len(rows), TILE_ROWS):
            down = slice(top, top + TILE_ROWS)
            sums = partial(
                measure,
                left=_take(source.left, rows[down]),
                right=right,
                left_norms=source.left.norms[rows[down]],
                right_norms=source.right.norms[columns[across]],
            )
            yield down, across, evaluate(source.program, sums)


def block(
    source: Source, rows: Array, columns: Array, out: Array, mirror: bool, threads: int
) -> None:
    for down, across, tile in _tiles(source, rows, columns):
        out[down, across] = tile


def matvec(
    source: Source, rows: Array, weights: Weights, columns: Array, out: Array, threads: int
) -> None:
    matrix = weights.as_matrix()
    out[:] = 0
    for down, across, tile in _tiles(source, rows, columns):
        out[across] += (matrix[down].T @ tile).T


def hollow_product(
    source: Source, rows: Array, weights: Array, out: Array, threads: int, n_guests: int = 0
) -> None:
    for left in range(n_guests, len(rows), TILE_COLUMNS):
        across = slice(left, left + TILE_COLUMNS)
        for down, _, tile in _tiles(source, rows[: n_guests or across.stop], rows[across]):
            down = slice(down.start, down.start + len(tile))
            above = np.triu(tile, down.start - left + 1) if down.stop > left else tile
            out[across] += above.T @ weights[down]
            out[down] += above @ weights[across]


def scorer(
    source: Source, weights: Weights, intercept: Array, largest_norm: float, least_value: float
) -> None:
    return None


def diagonal(source: Source, rows: Array, out: Array) -> None:
    out[:] = evaluate(source.program, partial(measure_self, norms=source.right.norms[rows]))


def gather(matrix: Array, rows: Array, columns: Array, out: Array, threads: int) -> None:
    present = rows >= 0
    out[present] = matrix[np.ix_(rows[present], columns)]


gather_square = gather


def combine(matrix: Array, rows: Array, weights: Array, out: Array, threads: int) -> None:
    out[:] = 0
    for row, weight in zip(rows, weights, strict=True):
        out += np.multiply(matrix[row], weight, dtype=np.float64)


def dots(left: Array, right: Array, out: Array, threads: int, hollow: bool = False) -> None:
    if not hollow:
        out += left @ right.T
    for top in range(0, len(right) * hollow, TILE_ROWS):
        strip = right[top : top + TILE_ROWS].copy()
        np.fill_diagonal(strip[:, top:], 0)
        out[:, top : top + TILE_ROWS] += left @ strip.T


def mix(weights: Array, rows: Array, out: Array, threads: int) -> None:
    out += weights @ rows
