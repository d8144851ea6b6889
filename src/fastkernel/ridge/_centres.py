"""The Nyström form: (K_cn W K_nc + alpha K_cc) β = K_cn W y, in one pass over the rows."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack, lstsq

from .._core import Array
from ..solvers.conjugate import Solution, largest_share
from ..solvers.dense import factorise, product, solve_factored, whiten
from ..solvers.landmarks import Landmarks, moments
from ._base import Data

HARMLESS = 1e-4  # of the system's smallest eigenvalue


def _can_whiten_last(centres: Landmarks, weight: float, alpha: float) -> bool:
    """Summing raw kernel values halves the work, but whitening the sum magnifies its rounding."""
    root, size = centres.root, len(centres.root)
    smallest = (
        lapack.dtrcon(root.T, uplo="L")[0] * np.abs(root).sum(axis=1).max()
    ) ** 2 * size**0.5
    typical = np.mean(
        centres.operator.block(centres.rows[:: size // 64 + 1].copy(), centres.rows) ** 2
    )
    rounding = np.finfo(float).eps * weight * typical * size**0.5 / smallest
    return bool(rounding < HARMLESS * (alpha + smallest * weight / size))


def solve_on_centres(
    data: Data, drawn: Array, alphas: Array, progress: Callable[[float, float], None] | None
) -> tuple[Array, Solution, Array]:
    """The centres that are used, their coefficients, and the mean of the scores if centred."""
    matrix, k = data.matrix, len(alphas)
    centres, centred = Landmarks.among(matrix.operator, drawn), matrix.null is not None
    if not centres.definite:
        raise ValueError("n_centers needs a positive semi-definite kernel, and this one is not")
    if not (m := len(centres.rows)):
        return centres.rows, Solution(np.zeros((0, k)), 0.0, 1), np.zeros(k)
    weight = len(matrix) if data.weights is None else data.weights.sum()
    late = _can_whiten_last(centres, weight, alphas.min())
    parts = [
        (m, centres.kernel_values if late else centres.features),
        (k, lambda batch, out: np.copyto(out, data.columns[batch].T)),
    ]
    sums, mean = moments(parts, matrix.rows, data.weights, centred, progress)
    gram, targets, mean = sums[:m, :m].copy(), sums[:m, m:].copy(), mean[:m, None].copy()
    del sums
    if late:
        for part in (gram, targets, mean):
            whiten(centres.root, part)
        gram = whiten(centres.root, gram.T.copy())
    weights = np.empty((m, k))
    for alpha in np.unique(alphas):
        lower, some = gram.copy().T, targets[:, alphas == alpha]
        if alpha > 1e-13 * np.trace(gram) and factorise(lower, alpha):
            weights[:, alphas == alpha] = solve_factored(lower, some)
        else:
            weights[:, alphas == alpha] = lstsq(gram + alpha * np.eye(m), some, 1e-15)[0]
    residual = largest_share(targets - product(gram, weights) - alphas * weights, targets)
    mean_scores = (mean * weights).sum(axis=0) * centred
    return centres.rows, Solution(centres.dual(weights), residual, 1), mean_scores
