"""The Nyström form: (K_cn W K_nc + alpha K_cc) β = K_cn W y, in one pass over the rows."""

import numpy as np
from scipy.linalg import lstsq

from .._core import Array
from ..solvers.conjugate import Solution, largest_share
from ..solvers.dense import factorise, product, solve_factored, whiten
from ..solvers.landmarks import Landmarks
from ..solvers.limits import Progress
from ._base import Data

SPANNED = 1e-14
HARMLESS = 1e-4  # of the system's smallest eigenvalue


def _can_whiten_last(centres: Landmarks, weight: float, alpha: float) -> bool:
    """Summing raw kernel values halves the work, but whitening the sum magnifies its rounding."""
    root, size = centres.root, len(centres.root)
    probe = np.random.default_rng(0).normal(size=(size, 1))
    for _ in range(4):  # inverse iteration, for the centres' least eigenvalue
        probe = solve_factored(root.T, probe / np.linalg.norm(probe))
    smallest = 1 / np.linalg.norm(probe)
    typical = np.mean(
        centres.operator.block(centres.rows[:: size // 64 + 1].copy(), centres.rows) ** 2
    )
    rounding = np.finfo(float).eps * weight * typical * size**0.5 / smallest
    return bool(rounding < HARMLESS * (alpha + smallest * weight / size))


def _solve(gram: Array, alpha: float, targets: Array) -> Array:
    """A feature counts as spanned by the others only relative to its own size."""
    lower, diagonal = gram.copy().T, gram.diagonal() + alpha
    if factorise(lower, alpha) and (lower.diagonal() ** 2 > SPANNED * diagonal).all():
        return solve_factored(lower, targets)
    scales = np.where(diagonal > 0, diagonal, np.inf)[:, None] ** -0.5
    scaled = (gram + alpha * np.eye(len(gram))) * scales * scales.T
    return scales * lstsq(scaled, targets * scales, SPANNED)[0]


def solve_on_centres(
    data: Data, centres: Landmarks, alphas: Array, progress: Progress
) -> tuple[Solution, Array]:
    """The centres' coefficients, and the mean of the scores if centred."""
    matrix, k, centred = data.matrix, len(alphas), data.matrix.null is not None
    if not centres.definite:
        raise ValueError("n_centers needs a positive semi-definite kernel, and this one is not")
    if not (m := len(centres.rows)):
        return Solution(np.zeros((0, k)), 0.0, 1), np.zeros(k)
    weight = len(matrix) if data.weights is None else data.weights.sum()
    late = centres.operator is not matrix.operator or _can_whiten_last(
        centres, weight, alphas.min()
    )
    sums, mean = centres.moments_with(
        data.columns, not late, matrix.rows, data.weights, centred, progress
    )
    gram, targets, mean = sums[:m, :m].copy(), sums[:m, m:].copy(), mean[:m, None].copy()
    del sums
    if late:
        for part in (gram, targets, mean):
            whiten(centres.root, part)
        gram = whiten(centres.root, gram.T.copy())
    weights = np.empty((m, k))
    for alpha in np.unique(alphas):
        weights[:, alphas == alpha] = _solve(gram, alpha, targets[:, alphas == alpha])
    residual = largest_share(targets - product(gram, weights) - alphas * weights, targets)
    mean_scores = (mean * weights).sum(axis=0) * centred
    return Solution(centres.dual(weights), residual, 1), mean_scores
