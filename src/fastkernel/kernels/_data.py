"""From users' matrices to the engines' rows. Density picks the layout, not the container."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from .._core import Array, Rows, engine

Matrix: TypeAlias = Any  # a 2-D array of numbers, or a canonical CSR array

# A stored entry costs the sparse tile up to three times what a feature costs the dense one,
# and a row costs it a mispredicted branch.
SPARSE_DENSITY = 0.3
SPARSE_FEATURES = 24
CHUNK_VALUES = 1 << 18  # temporaries of this size stay in cache
OFFSET_ROWS = 200  # enough to tell an offset, which need not be removed exactly
OFFSET_SHARE = 0.99  # of the mean square: a mean of ten standard deviations
FINGERPRINT_FEATURES = 1 << 16
MAX_FEATURES = 2**31 - 1
MAX_NORM = 1e300  # so that the sum of two squared lengths is finite


def is_sparse(X: Any) -> bool:
    return hasattr(X, "tocsr")  # importing SciPy to ask would slow every start


def dense(X: Any) -> Array:
    return X.toarray() if is_sparse(X) else np.asarray(X)


def is_plain(X: Any) -> bool:
    """Whether X is a matrix that needs no conversion. Operators check its values."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def as_matrix(X: Any, name: str = "X", canonical: bool = True) -> Matrix:
    """Check the shape and type of X, which is never changed.

    A `canonical` sparse matrix has sorted, distinct indices and stores no zeros.
    """
    if not is_sparse(X):
        X = np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(
            f"{name} must be a 2-D array with at least one row and column, got shape {X.shape}"
        )
    if X.shape[1] > MAX_FEATURES:
        raise ValueError(f"{name} has {X.shape[1]} columns; the limit is {MAX_FEATURES}")
    if X.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, got dtype {X.dtype}")
    if is_sparse(X):
        from scipy.sparse import csr_array

        X = X.tocsr()
        X = csr_array((X.data, X.indices, X.indptr), X.shape)  # shares the arrays, but no flags
        X.check_format()
        needed = canonical or X.dtype.kind != "f"  # duplicates of other types do not simply add
        if needed and not (X.has_canonical_format and X.data.all()):
            X = X.copy()
            X.sum_duplicates()
            X.eliminate_zeros()
    elif X.dtype.kind == "O":
        try:
            X = X.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{name} must hold real numbers: {error}") from None
    return X


def stacked(parts: Sequence[Matrix]) -> Matrix:
    """Their rows end to end, in the container of the first."""
    if not is_sparse(parts[0]):
        return np.concatenate([dense(part) for part in parts])
    from scipy.sparse import csr_array, vstack

    return vstack([csr_array(part) for part in parts], "csr")


def chunks(n_rows: int, row_size: int, size: int = CHUNK_VALUES) -> list[slice]:
    """Slices of about `size` values each."""
    step = max(1, size // max(row_size, 1))
    return [slice(first, first + step) for first in range(0, n_rows, step)]


def prefers_sparse(X: Matrix) -> bool:
    n, d = X.shape
    if d < SPARSE_FEATURES or n == 0:
        return False
    allowed = SPARSE_DENSITY * n * d
    if is_sparse(X):
        return bool(X.nnz < allowed)
    stored = 0
    for part in chunks(n, d):
        stored += int(np.count_nonzero(X[part] != 0))
        if stored >= allowed:
            return False
    return True


def _compress(X: Array) -> tuple[Array, Array, Array]:
    n, d = X.shape
    values, indices, ends = [], [], [np.zeros(1, np.int64)]
    for part in chunks(n, d):
        chunk = X[part].reshape(-1)
        entries = np.flatnonzero(chunk != 0)
        values.append(chunk[entries])
        indices.append((entries % d).astype(np.int32))
        ends.append(ends[-1][-1] + np.searchsorted(entries, np.arange(d, len(chunk) + 1, d)))
    return np.concatenate(values), np.concatenate(indices), np.concatenate(ends)


def _sparse_rows(values: Array, indices: Array, indptr: Array, n_features: int) -> Rows:
    lengths = np.diff(indptr)
    norms = np.empty(len(lengths), values.dtype)
    engine(values.dtype).row_norms(values, indptr, norms)
    return Rows(values, indices, indptr, norms, n_features, int(lengths.max(initial=0)))


def as_rows(X: Matrix, dtype: DTypeLike, sparse: bool, centre: Array | None = None) -> Rows:
    """X in the given layout and precision. A dense layout can have `centre` subtracted."""
    d = X.shape[1]
    with np.errstate(all="ignore"):  # check_rows reports it
        if sparse:
            values, indices, indptr = (
                (X.data, X.indices, X.indptr) if is_sparse(X) else _compress(X)
            )
            return _sparse_rows(
                np.ascontiguousarray(values, dtype),
                np.ascontiguousarray(indices, np.int32),
                np.ascontiguousarray(indptr, np.int64),
                d,
            )
        values = dense(X)
        if centre is not None:
            values = np.subtract(values, centre, out=np.empty(X.shape, dtype), casting="unsafe")
        values = np.require(values, dtype, ["C", "A"])
        norms = np.empty(len(values), dtype)
        engine(dtype).row_norms(values.reshape(-1), None, norms)
        return Rows(values, None, None, norms, d, d)


def to_matrix(rows: Rows) -> Matrix:
    if rows.indptr is None:
        return rows.values
    from scipy.sparse import csr_array

    # The constructor would copy the indices to give them the type of indptr.
    narrow = len(rows.values) <= np.iinfo(np.int32).max
    indptr = rows.indptr.astype(np.int32) if narrow else rows.indptr
    return csr_array((rows.values, rows.indices, indptr), (len(rows.norms), rows.n_features))


def fingerprints_of(rows: Rows) -> Array:
    """Numbers that are equal for identical rows, and seldom for others."""
    X = to_matrix(rows)[:, :FINGERPRINT_FEATURES]
    direction = np.sin(np.arange(1, X.shape[1] + 1))
    return rows.norms + (X @ direction if is_sparse(X) else np.einsum("ij,j", X, direction))


def equal_rows(X: Matrix, Y: Matrix) -> Array:
    return (X != Y).sum(axis=1) == 0


def without_empty_columns(rows: Rows) -> tuple[Rows, Array | None]:
    """For sparse rows with so many columns that vectors of them would outweigh the data."""
    if rows.indices is None or not 0 < len(rows.indices) < 4 * rows.n_features:
        return rows, None
    used = np.zeros(rows.n_features, bool)
    used[rows.indices] = True
    indices = used.cumsum(dtype=np.int32)[rows.indices] - 1
    return rows._replace(indices=indices, n_features=int(used.sum())), used.nonzero()[0]


def offsets_of(sample: Matrix) -> Array | None:
    """The means of the columns whose mean dwarfs their spread, and 0 for the rest; or None."""
    means = sample.sum(axis=0) / sample.shape[0]
    offset = means * means > OFFSET_SHARE * (sample * sample).sum(axis=0) / sample.shape[0]
    return np.where(offset, means, 0) if offset.any() else None


def shifted(X: Matrix, centre: Array | None, dtype: DTypeLike = np.float64) -> Rows:
    """In the layout of X. Columns with an offset have few zeros, so sparse data stays sparse."""
    if centre is None or not is_sparse(X):
        return as_rows(X, dtype, is_sparse(X), centre)
    n, offset = X.shape[0], centre.nonzero()[0]
    parts = np.tile(centre[offset], n), np.tile(offset, n), np.arange(n + 1) * len(offset)
    return as_rows(X - type(X)(parts, X.shape), dtype, True)


def without_offsets(rows: Rows) -> tuple[Rows, Array | None]:
    """The rows less their offsets, and those."""
    X = to_matrix(rows)
    centre = offsets_of(X[:: max(1, X.shape[0] // OFFSET_ROWS)])
    return rows if centre is None else shifted(X, centre), centre


def check_finite(values: Array, name: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"{name} contains {'NaN' if np.isnan(values).any() else 'infinity'}")


def check_rows(rows: Rows, name: str) -> None:
    if not rows.norms.max(initial=0) < np.float64(MAX_NORM):
        check_finite(rows.values, name)
        raise ValueError(
            f"{name} contains values too large to square in float64 "
            f"(up to {np.abs(rows.values).max():.3g}); rescale it"
        )
