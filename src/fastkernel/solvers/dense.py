"""SciPy's BLAS on C-ordered arrays, without copies.

Loops that call LAPACK in place use these, and not `@`: NumPy ships a second BLAS, and the two
pools of threads would spin against each other.
"""

import numpy as np
from scipy.linalg import blas, lapack

from .._core import Array
from ..kernels._operator import Operator


def beside_blas(operator: Operator, work: float) -> Operator:
    """One thread, if BLAS does `work` multiply-adds for each kernel value and that dominates."""
    return operator.using(1) if operator.cost < work / 4 else operator


def _transposed(matrix: Array) -> tuple[Array, bool]:
    """matrixᵀ as BLAS takes it: a Fortran-ordered array, and whether to transpose that."""
    return (matrix, True) if matrix.flags.f_contiguous else (matrix.T, False)


def product(left: Array, right: Array) -> Array:
    """left @ right."""
    if not (left.size and right.size):
        return np.zeros((len(left), right.shape[1]), left.dtype)
    gemm, gemv = blas.get_blas_funcs(("gemm", "gemv"), (left, right))
    (a, flip_a), (b, flip_b) = _transposed(right), _transposed(left)
    if right.shape[1] == 1:
        return gemv(1, b, right[:, 0], trans=not flip_b)[:, None]
    return gemm(1, a, b, trans_a=flip_a, trans_b=flip_b).T


def subtract_product(out: Array, left: Array, right: Array) -> Array:
    """out −= leftᵀ right."""
    if out.size and len(left):
        blas.dgemm(-1, right.T, left.T, 1, out.T, trans_b=True, overwrite_c=True)
    return out


def whiten(root: Array, columns: Array) -> Array:
    """columns = root⁻ᵀ columns, for an upper triangular root."""
    if columns.size:
        a, flip = _transposed(root)
        blas.dtrsm(1, a, columns.T, side=1, lower=not flip, trans_a=not flip, overwrite_b=True)
    return columns


def factorise(lower: Array, shift: float | Array) -> bool:
    """Add to the diagonal, and overwrite with the Cholesky factor. False if there is none."""
    np.einsum("ii->i", lower)[:] += shift
    (potrf,) = lapack.get_lapack_funcs(("potrf",), (lower,))
    return not potrf(lower, lower=True, clean=False, overwrite_a=True)[1]


def solve_factored(lower: Array, vectors: Array) -> Array:
    """(L Lᵀ)⁻¹ vectors, in the precision of L."""
    potrs, trsv = lapack.get_lapack_funcs("potrs", [lower]), blas.get_blas_funcs("trsv", [lower])
    if vectors.shape[1] > 1:
        return potrs(lower, vectors, lower=True)[0]
    return trsv(lower, trsv(lower, vectors[:, 0], lower=True), lower=True, trans=True)[:, None]


def independent_part(gram: Array) -> tuple[Array, Array]:
    """Pivoted Cholesky down to rounding: the order, and U with gram[order][:, order] ≈ UᵀU.

    It overwrites `gram`.
    """
    lower, order, rank, _ = lapack.dpstrf(gram.T, lower=True, overwrite_a=True)
    return order.astype(np.intp) - 1, np.triu(lower.T[:rank])
