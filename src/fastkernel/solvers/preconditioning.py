"""Approximate inverses of (matrix + alpha I), and which one ends a solve soonest."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from .._core import Array, engine
from ..kernels._data import chunks
from ..kernels._operator import READ_COST
from .dense import factorise, solve_factored
from .matrix import Matrix
from .pivoting import growing_factors

FACTOR_BYTES = 1e9
JUDGES = 1000  # rows on which proposed pivots are compared
RECENT = 24  # pivots, whose rows' squared lengths measure what the factor leaves out
SPREAD = 2.0  # the norm of what is left out, over that measure
SINGLE_EPSILON = float(np.finfo(np.float32).eps)

Inverse = Callable[[Array], Array]


@dataclass
class LowRank:
    """matrix ≈ FᵀF."""

    matrix: Matrix
    pivots: Array  # positions in its rows
    values: Array
    error: float  # an estimate of the norm of the difference
    definite: bool

    def gram(self) -> Array:
        """F Fᵀ, in the lower triangle of a Fortran-ordered array."""
        return blas.dsyrk(1, self.values.T, trans=True, lower=True)

    def down(self, vectors: Array) -> Array:
        """(F vectors)ᵀ."""
        return self.matrix.dots(vectors.T, self.values)

    def up(self, weights: Array) -> Array:
        """(weights F)ᵀ."""
        return self.matrix.mix(weights, self.values).T


def steps_needed(error: float, alpha: float, tol: float) -> float:
    """Chebyshev's bound, for the condition number 1 + error / alpha."""
    root = math.sqrt(1 + error / alpha) + 1e-9
    return 2 + math.log(2 / min(tol, 1)) / math.log1p(2 / (root - 1))


def factor_cost(matrix: Matrix, rank: float) -> float:
    return len(matrix) * rank * (1.3 * rank + matrix.operator.cost + 200) + rank * 3e6


def low_rank(
    matrix: Matrix,
    most: int,
    rng: np.random.Generator,
    enough: Callable[[int, float], bool],
) -> LowRank:
    """Grow a factor until `enough(rank, error)`, rank `most`, or only rounding is left."""
    most = max(min(most, len(matrix), int(FACTOR_BYTES / 8 / len(matrix))), 1)
    weights = np.ones(len(matrix)) if matrix.scales is None else matrix.scales**2
    for factor in growing_factors(matrix.operator, matrix.rows, most, rng, weights, JUDGES):
        recent = factor.values[-min(RECENT, len(factor.values) // 3 + 1) :]
        error = SPREAD * float(np.einsum("ij,ij,j", recent, recent, weights)) / max(len(recent), 1)
        if len(factor.pivots) == most or enough(len(factor.pivots), error):
            break
    else:
        error = 0.0 if factor.definite else error
    for part in chunks(*factor.values.shape):
        factor.values[part] = matrix.project(matrix.scale(factor.values[part].T)).T
    return LowRank(matrix, factor.pivots, factor.values, error, factor.definite)


def woodbury(factor: LowRank, alpha: float) -> Inverse:
    """A multiple of (FᵀF + shift I)⁻¹, where the shift is alpha, if rounding allows."""
    if not (len(factor.pivots) and (core := factor.gram()).any()):
        return unchanged
    factorise(core, max(alpha, 1e-13 * np.trace(core)))

    def inverse(vectors: Array) -> Array:
        inside = factor.down(vectors)
        for row in inside:
            engine().cholesky_solve(core.T, row)
        return vectors - factor.up(inside)

    return inverse


def unchanged(vectors: Array) -> Array:
    return vectors


def single_cholesky(matrix: Matrix, alpha: float) -> Inverse | None:
    """Through a Cholesky factor in float32, which takes half the time and memory."""
    lower = (matrix.rough() or matrix).dense(np.float32)
    if not factorise(lower, alpha):
        return None

    def inverse(vectors: Array) -> Array:
        sizes = np.abs(vectors).max(axis=0) + 1e-300
        return solve_factored(lower, (vectors / sizes).astype(np.float32)) * sizes

    return inverse


def step_cost(matrix: Matrix, rank: float, n_columns: int) -> float:
    return matrix.product_cost(n_columns) + 2 * len(matrix) * rank * (1.5 * READ_COST + n_columns)
