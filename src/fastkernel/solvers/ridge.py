"""(matrix + alpha I) x = targets, by a factorisation or by conjugate gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core import Array
from .conjugate import Solution, conjugate_gradients, digits_gained, largest_share
from .dense import factorise, product, solve_factored
from .eigen import dense_eigenpairs
from .limits import Progress
from .matrix import Matrix
from .preconditioning import (
    SINGLE_EPSILON,
    LowRank,
    factor_cost,
    low_rank,
    single_cholesky,
    step_cost,
    steps_needed,
    unchanged,
    woodbury,
)

SMALL = 1500  # rows, up to which nothing beats a factorisation
ROUGH_MARGIN = 30  # alpha must be this many times the rounding of a float32 matrix
MODEST_BYTES = 1e9  # a factorisation that needs more must be twice as quick to be chosen
HOPELESS = 0.1  # a residual that says that the factor is mostly rounding
REFINED_SHARE = 1 / 150  # targets for each row, up to which refining a float32 factor repays itself
ADVICE = "solver='cg' needs little, and n_centers gives an approximation for any number of rows."


@dataclass
class Options:
    method: str  # "auto", "cholesky" or "cg"
    tol: float
    max_steps: int
    memory: float  # bytes that may be spent to save time
    low_rank: Callable[..., LowRank] = low_rank
    progress: Progress = None


def directly(matrix: Matrix, alpha: float, targets: Array, advice: str = ADVICE) -> Solution:
    """A singular matrix gets the least-squares solution of least norm."""
    matrix.require_memory(1, "A Cholesky factorisation", advice)
    lower, rounding = matrix.dense(), 4 * np.finfo(float).eps * np.abs(matrix.diagonal()).sum()

    def judged(x: Array) -> Solution:
        residual = targets - matrix.times(x := matrix.project(x)) - alpha * x
        return Solution(x, largest_share(residual, targets), 1)

    usable = factorise(lower, alpha) and (alpha or lower.diagonal().min() ** 2 > 10 * rounding)
    if usable and (found := judged(solve_factored(lower, targets))).residual < HOPELESS:
        return found
    del lower
    job = "The kernel matrix plus alpha is not positive definite, and its eigendecomposition"
    matrix.require_memory(3, job, "Raise alpha, or use a positive definite kernel.")
    values, vectors, *_ = dense_eigenpairs(matrix, len(matrix))
    values += alpha
    values[np.abs(values) <= rounding] = np.inf
    return judged(product(vectors, product(vectors.T, targets) / values[:, None]))


class Costs:
    """Predicts, from a low-rank factor as it grows, how long conjugate gradients would take."""

    def __init__(self, matrix: Matrix, shift: float, tol: float, k: int, direct: float) -> None:
        self.matrix, self.shift, self.tol, self.k, self.direct = matrix, shift, tol, k, direct
        self.errors: dict[int, float] = {}

    def remaining(self, rank: float, error: float) -> float:
        return steps_needed(error, self.shift, self.tol) * step_cost(self.matrix, rank, self.k)

    def enough(self, rank: int, error: float) -> bool:
        """Whether no larger factor would repay itself, if the error goes on falling as it has."""
        self.errors[rank] = error
        earlier = max((known for known in self.errors if known <= rank * 0.6), default=0)
        if earlier < 8 or not (error and self.errors[earlier]):
            return False
        decay = max(math.log(self.errors[earlier] / error) / math.log(rank / earlier), 1.0)
        best = min(
            factor_cost(self.matrix, rank * more) + self.remaining(rank * more, error / more**decay)
            for more in (1.2, 1.5, 2, 3, 5, 8)
        )
        spent = factor_cost(self.matrix, rank)
        hopeless = spent > self.direct / 30 and best - spent > self.direct
        return hopeless or best > spent + self.remaining(rank, error)


def _factorisation_cost(matrix: Matrix, k: int, single: bool, options: Options) -> float:
    """Infinite, if it is not allowed."""
    n = len(matrix)
    size = n * n * (4 if single else 8)
    if options.method != "auto" or size > options.memory:
        return math.inf
    cost = (n**3 / 6 + matrix.dense_cost()) * (0.55 if single else 1) + 2.0 * k * n * n
    return cost * (2 if size > MODEST_BYTES else 1)


def solve(matrix: Matrix, alpha: float, targets: Array, options: Options) -> Solution:
    """The targets must be orthogonal to the matrix's `null`."""
    (n, k), tol, automatic = targets.shape, options.tol, options.method == "auto"
    if options.method == "cholesky" or (automatic and (n <= SMALL or alpha == 0)):
        return directly(matrix, alpha, targets, "Raise alpha. " * (alpha == 0) + ADVICE)
    diagonal = np.abs(matrix.diagonal())
    single = ROUGH_MARGIN * SINGLE_EPSILON * math.sqrt(n) * diagonal.max() < alpha
    single &= diagonal.sum() < 1e30 and 1e-30 < alpha < 1e30
    refined = single and k < REFINED_SHARE * n
    direct = _factorisation_cost(matrix, k, refined, options)
    matrix = matrix.stored_if_cheaper(10, options.memory - 4.0 * n * n)
    rough = matrix.rough() if single else None
    costs = Costs(rough or matrix, max(alpha, 1e-14 * diagonal.sum()) or 1.0, tol, k, direct)
    factor = options.low_rank(matrix, n // 2, np.random.default_rng(0), costs.enough)
    if factor.definite and costs.remaining(len(factor.pivots), factor.error) < direct:
        inverse = woodbury(factor, alpha)
    elif direct == math.inf:
        inverse = unchanged
    else:
        del factor
        exact = single_cholesky(matrix, alpha) if refined else None
        if exact is None:
            return directly(matrix, alpha, targets)
        inverse, rough = exact, None
    steps, report = options.max_steps, digits_gained(options.progress, tol)
    found = conjugate_gradients(matrix, rough, alpha, targets, inverse, tol, steps, report)
    if not found.definite and not automatic:
        raise ValueError(
            "The kernel matrix plus alpha is not positive definite, so solver='cg' cannot solve "
            "it. Raise alpha, or use solver='cholesky'."
        )
    stalled = found.residual > math.sqrt(tol) and not found.cut_short and direct < math.inf
    if stalled or not found.definite:
        return directly(matrix, alpha, targets, "Raise alpha.")
    return found
