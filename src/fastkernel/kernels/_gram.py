"""Gram matrices, and products with them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._core import Array, Weights, thread_count
from ._base import Kernel
from ._builtin import NAMES, check_kernel, parameters_of
from ._computed import ComputedOperator, within_single_range
from ._data import (
    Matrix,
    as_matrix,
    as_rows,
    check_finite,
    chunks,
    dense,
    is_sparse,
    prefers_sparse,
)
from ._operator import Operator
from ._supplied import CallableOperator, StoredColumns, as_items, count, take

KernelLike: TypeAlias = str | Kernel | Callable[[Any, Any], Any]

GRAM_CANCELLATION = 8.0  # tighter than a solver's, because these values are the result
BATCH_VALUES = 1 << 21  # converted inputs and scores of one batch: 16 MB
FEWEST_ROWS = 512  # for which a batch may be eight times that, so that threads have work to share


def is_function(kernel: KernelLike) -> bool:
    """Whether the kernel is the user's own, and so takes items of any kind."""
    return not isinstance(kernel, (str, Kernel))


def batches(basis: Operator, data: Any, n_outputs: int) -> Iterator[tuple[slice, Any]]:
    """The data in pieces that take little memory to pass to `basis.against` and multiply."""
    n, width = count(data), 0
    if isinstance(basis, ComputedOperator) and basis.sparse and is_sparse(data):
        width = data.nnz // n
    elif not isinstance(basis, CallableOperator):
        width = data.shape[1]
    size = min(max(BATCH_VALUES, FEWEST_ROWS * n_outputs), 8 * BATCH_VALUES)
    parts = chunks(n, width + n_outputs, size)
    for part in parts:
        yield part, data if len(parts) == 1 else take(data, part)


def multiply(basis: Operator, data: Any, weights: Weights, name: str = "X") -> Array:
    """k(data, basis) @ weights."""
    out, rows = np.empty((count(data), weights.n_outputs)), np.arange(basis.shape[0])
    for part, batch in batches(basis, data, weights.n_outputs):
        out[part] = basis.against(batch, name).matmat(rows, weights, np.arange(count(batch)))
    return out


def resolve(kernel: KernelLike, params: dict[str, Any], X: Any) -> KernelLike:
    """Apply the parameters, with the defaults of `sklearn.metrics.pairwise`."""
    check_kernel(kernel)
    if not isinstance(kernel, (str, Kernel)):
        return partial(kernel, **params)
    named = isinstance(kernel, str) and kernel in NAMES
    accepted = parameters_of(str(kernel)) if named else []
    if unknown := sorted(params.keys() - set(accepted)):
        raise ValueError(f"kernel={kernel!r} takes no parameter {unknown[0]!r} here")
    if "gamma" in accepted and params.get("gamma") is None:
        params = params | {"gamma": 1.0 if kernel == "chi2" else 1 / X.shape[1]}
    return NAMES[str(kernel)](**params) if named else kernel


def _inputs(kernel: KernelLike, X: Any, Y: Any) -> tuple[Any, Any]:
    same = Y is None or Y is X
    X = as_items(X) if is_function(kernel) else as_matrix(X)
    return X, X if same else as_items(Y) if is_function(kernel) else as_matrix(Y, "Y")


def _bind(kernel: Kernel, data: dict[str, Matrix], single: bool, threads: int) -> ComputedOperator:
    """The first matrix against the last; in float32 if that is asked for and has the range."""
    (name, left), *others = data.items()
    sparse = prefers_sparse(left) or any(is_sparse(Y) and prefers_sparse(Y) for _, Y in others)
    rows = as_rows(left, np.float32 if single else np.float64, sparse)
    operator = ComputedOperator(kernel.steps(), rows, threads, GRAM_CANCELLATION)
    sides = [(name, operator), *((key, operator.against(Y, key)) for key, Y in others)]
    if single and not sides[-1][1].in_range():
        return _bind(kernel, data, False, threads)
    for key, side in sides:
        side.check(key)
    return sides[-1][1]


def gram(
    X: Any, Y: Any = None, kernel: KernelLike = "rbf", *, n_jobs: int | None = None, **params: Any
) -> Array:
    """The matrix K[i, j] = kernel(X[i], Y[j]).

    Parameters
    ----------
    X, Y : arrays, sparse matrices or DataFrames; any collections, for a kernel function
        Y defaults to X.
    kernel : name, kernel object, function k(A, B) or "precomputed"
        With "precomputed", X is the result.
    n_jobs : int, optional
        Threads. The default is all usable cores.
    **params
        For a named kernel, as in `sklearn.metrics.pairwise_kernels`; or passed to the function.

    Returns
    -------
    array of shape (len(X), len(Y))
        float32 if both inputs are, and float64 otherwise.
    """
    X, Y = _inputs(kernel, X, Y)
    kernel, threads = resolve(kernel, params, X), thread_count(n_jobs)
    rows = np.arange(count(X))
    columns = rows if Y is X else np.arange(count(Y))
    if isinstance(kernel, str):
        StoredColumns(columns, count(Y)).against(X)  # checks the shape and the values
        return np.asarray(dense(X), np.result_type(X.dtype, np.float32))
    if not isinstance(kernel, Kernel):
        return CallableOperator(kernel, X, Y).block(rows, columns)
    single = X.dtype == Y.dtype == np.float32
    operator = _bind(kernel, {"X": X} if Y is X else {"X": X, "Y": Y}, single, threads)
    result = operator.block(rows, columns)
    if Y is X:
        np.fill_diagonal(result, operator.diagonal(rows))
    return result.astype(np.float32, copy=False) if single else result


def gram_matvec(
    X: Any, Y: Any, v: Any, kernel: KernelLike = "rbf", *, n_jobs: int | None = None, **params: Any
) -> Array:
    """`gram(X, Y, kernel) @ v`, without storing the matrix.

    `v` has shape (len(Y),) or (len(Y), k). The result is float32 if X, Y and v all are.
    The other parameters are those of `gram`.
    """
    X, Y = _inputs(kernel, X, Y)
    kernel, threads = resolve(kernel, params, X), thread_count(n_jobs)
    v = dense(v)
    n = X.shape[1] if isinstance(kernel, str) else count(Y)
    if v.ndim not in (1, 2) or len(v) != n:
        raise ValueError(f"v must have shape ({n},) or ({n}, k), got {v.shape}")
    weights = Weights.dense(as_matrix(v[:, None] if v.ndim == 1 else v, "v"))
    check_finite(weights.values, "v")

    if isinstance(kernel, Kernel):
        single = X.dtype == Y.dtype == v.dtype == np.float32
        in_range = single and within_single_range(np.abs(weights.values).max())
        operator = _bind(kernel, {"Y": Y, "X": X}, in_range, threads)
        result = operator.matmat(np.arange(n), weights, np.arange(count(X)))
        result = result.astype(np.float32) if single else result
    elif isinstance(kernel, str):
        result = multiply(StoredColumns(np.arange(n), n), X, weights)
    else:
        result = multiply(CallableOperator(lambda B, A: _transposed(kernel(A, B)), Y), X, weights)
    return result[:, 0] if v.ndim == 1 else result


def _transposed(block: Any) -> Any:
    return block.T if is_sparse(block) else np.transpose(block)
