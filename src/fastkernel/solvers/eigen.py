"""The largest eigenpairs of a kernel matrix."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from .._checks import check_memory
from .._core import Array
from .conjugate import digits_gained
from .dense import product
from .limits import Progress
from .matrix import Matrix
from .preconditioning import factor_cost, low_rank

SMALL = 300  # rows, up to which LAPACK is the quickest
DENSE_SHARE = 1 / 12  # of the eigenpairs; for more, too
BLOCKS = 8  # that the search space holds before it is restarted
PROBE_STEPS = 6
HIDDEN = 0.3  # of the last eigenvalue; if the factor misses less, nothing can hide
ROUNDING = 1e-14  # of a product, relative to the uncentred matrix's norm
ADVICE = "With n_components under a twelfth of the rows, the matrix is never stored."


class Eigenpairs(NamedTuple):
    values: Array  # falling
    vectors: Array
    residual: float = 0.0  # the largest ‖A v − λ v‖, over the largest |λ|
    steps: int = 1
    converged: bool = True


def fixed_signs(vectors: Array) -> Array:
    """For each column, the sign of its first entry that is about the largest."""
    sizes = np.abs(vectors)
    first = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
    return np.where(vectors[first, np.arange(len(first))] < 0, -1, 1)


def dense_eigenpairs(
    matrix: Matrix, k: int, advice: str = ADVICE, null_value: float = 0
) -> Eigenpairs:
    """`null_value` is the eigenvalue that the direction which is projected out gets."""
    n, most = len(matrix), 4 * k > len(matrix)
    matrix.require_memory(3 if most else 1 + 3 * k / n, "An eigendecomposition", advice)
    choice = {"driver": "evd" if n > 1 else "ev"} if most else {"subset_by_index": (n - k, n - 1)}
    values, vectors = eigh(
        matrix.dense(null_value=null_value), overwrite_a=True, check_finite=False, **choice
    )
    if len(values) < k:  # bisection can lose tied eigenvalues
        values, vectors, *_ = dense_eigenpairs(matrix, n, advice, null_value)
        return Eigenpairs(values[:k], vectors[:, :k])
    return Eigenpairs(values[: -k - 1 : -1], vectors[:, : -k - 1 : -1])


def _small_eigh(matrix: Array, driver: str = "ev") -> tuple[Array, Array]:
    """The default driver does not wake BLAS's threads."""
    return eigh(matrix, driver=driver) if matrix.size else (np.zeros(0), matrix)


def _orthonormal(matrix: Matrix, block: Array, basis: Array) -> Array:
    """Orthonormal rows that span what the block's rows add to those of the basis."""
    for _ in range(2):
        block = block / np.maximum(_lengths(block), 1e-300)[:, None]
        block -= matrix.mix(matrix.dots(block, basis), basis)
        sizes, axes = _small_eigh(matrix.dots(block, block))
        kept = sizes > 1e-13 * sizes.max(initial=1e-10)
        block = matrix.mix((axes[:, kept] / np.sqrt(sizes[kept])).T, block)
    return block


def _lengths(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


class Approximation:
    """The eigenpairs of a low-rank factor that costs about as much as a pass."""

    ceiling = math.inf  # if more eigenvalues than are wanted lie above it, the search gives up

    def __init__(self, matrix: Matrix, width: int, rng: np.random.Generator) -> None:
        def enough(rank: int, _: float) -> bool:
            return rank >= 2 * width and factor_cost(matrix, rank) > matrix.product_cost(width)

        self.matrix, factor = matrix, low_rank(matrix, len(matrix) // 2, rng, enough)
        values, axes = _small_eigh(product(factor.values, factor.values.T), "evr")
        kept = np.flatnonzero(values > 1e-12 * values.max(initial=0))[::-1]
        self.values, self.error = values[kept], factor.error
        self.vectors = product((axes[:, kept] / np.sqrt(self.values)).T, factor.values)

    def corrections(self, residuals: Array, values: Array) -> Array:
        """About |λ − A|⁻¹ r for each residual r and its value λ, up to a multiple."""
        least = max(self.error, 1e-8 * np.abs(values).max(initial=0), 1e-300)
        gains = np.abs(values[:, None]) / np.maximum(np.abs(values[:, None] - self.values), least)
        inside = self.matrix.dots(residuals, self.vectors) * (np.maximum(gains, 1e-3) - 1)
        return residuals + self.matrix.mix(inside, self.vectors)


def top_eigenpairs(
    matrix: Matrix,
    k: int,
    tol: float,
    max_steps: int,
    seed: int,
    progress: Progress = None,
    approximate: type[Approximation] = Approximation,
) -> Eigenpairs:
    """Block Davidson, in which one pass over the kernel values serves a whole block of vectors.

    Where the approximation captures nothing, this is block Lanczos.
    """
    n, rng, report = len(matrix), np.random.default_rng(seed), digits_gained(progress, tol)
    floor = 0 if matrix.hollow else ROUNDING * np.abs(matrix.diagonal()).sum()
    width = min(k + max(k // 4, 2), n)
    check_memory(8.0 * n * width * (2 * BLOCKS + 8), f"Finding {k} eigenvectors", "Ask for fewer.")
    approximation = approximate(matrix, width, rng)
    block = matrix.project(rng.normal(size=(n, width))).T / math.sqrt(n)
    known = approximation.vectors[: width - 1]  # one stays random, to find what the factor missed
    block[: len(known)] = known
    basis, images = np.empty((2, BLOCKS * (width + 1), n))
    size, steps, probe = 0, 0, block[-1:].copy()
    while True:
        block, steps = _orthonormal(matrix, block, basis[:size]), steps + 1
        new = slice(size, size := size + len(block))
        if len(block):
            basis[new], images[new] = block, matrix.times(block.T).T
        values, mixtures = _small_eigh(matrix.dots(basis[:size], images[:size]))
        scale, values, mixtures = np.abs(values).max(), values[::-1][:width], mixtures.T[::-1]
        vectors, residuals = (matrix.mix(mixtures[:width], part[:size]) for part in (basis, images))
        residuals -= values[:, None] * vectors
        lengths = _lengths(residuals)
        open_ = lengths > np.maximum(tol * np.abs(values), floor + 10 * ROUNDING * scale)
        report(residual := lengths[:k].max() / (scale or 1))
        # The start can be exact for lesser eigenvectors, while a greater one hides from the factor.
        searching = steps < PROBE_STEPS and approximation.error > HIDDEN * abs(values[k - 1])
        rivals = open_ & (values + lengths > values[k - 1])
        done = not (open_[:k].any() or rivals.any() or (searching and len(block)))
        crowded = (values[k:] > approximation.ceiling).any()
        if done or crowded or not len(block) or steps == max_steps:
            return Eigenpairs(values[:k], vectors[:k].T, residual, steps, done and not crowded)
        block = approximation.corrections(residuals[open_], values[open_])
        if searching:  # plain Lanczos from the random vector, which finds whatever stands out
            probe = matrix.mix(matrix.dots(probe, basis[:size]), images[:size])
            probe -= matrix.mix(matrix.dots(probe, vectors), vectors)
            block = np.vstack([block, probe := probe / (_lengths(probe)[0] or 1)])
        block = matrix.project(block.T).T
        if size + len(block) > len(basis):
            for part in (basis, images):
                part[: size // 2] = matrix.mix(mixtures[: size // 2], part[:size])
            size //= 2


def wants_dense(n: int, k: int) -> bool:
    return n <= SMALL or k > DENSE_SHARE * n
