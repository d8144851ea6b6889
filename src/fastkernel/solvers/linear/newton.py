"""Newton's method on a loss that is quadratic for some rows and linear for the rest.

A squared loss is already so, and a few steps end at its exact optimum. The hinge is made so by the
method of multipliers: β = clip(β₀ + gain · r), where β₀ and the gain are renewed whenever the
inner problem is nearly solved. Only the rows with β off its bounds enter the Hessian, and scaling
the features changes little.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..._core import Array, engine
from ...kernels._data import Matrix
from ...kernels._gram import gram
from .problem import Design, LinearProblem, LinearSolution

GAIN_GROWTH = 3
INNER_ACCURACY = 0.03  # relative to the move that β has made from β₀
STALLING_LEVEL = 1e8  # below this, the gap can stand still while β finds its bounds
LARGEST_LEVEL = 1e18  # by now float64 has given out
DIRECT_FEATURES = 1500  # a Hessian and its factor then take 36 MB
DIRECT_ROWS = 2000
CANCELLED = 1e-6  # a sum that subtraction has brought to this share of its peak is rebuilt


def can_factorise(design: Design) -> bool:
    return design.d <= DIRECT_FEATURES or design.d**2 <= design.rows.values.size / 3 <= 2e7


class Hessian:
    """Σ price (x, 1)(x, 1)ᵀ over the rows of a zone that changes a little at a time."""

    def __init__(self, design: Design, prices: Array, intercept: bool) -> None:
        self.design, self.prices, self.intercept = design, prices, intercept
        self.zone = np.zeros(design.n, bool)
        self.moments = np.zeros((design.d + 1,) * 2 if can_factorise(design) else 0)
        self.peaks = np.zeros(len(self.moments))  # of the diagonal, since it was last rebuilt

    def move_to(self, zone: Array, ridge: float) -> Array:
        """The moments, accurate relative to their diagonal plus `ridge`."""
        changed = (zone != self.zone).nonzero()[0]
        self.zone = zone
        if len(changed) < np.count_nonzero(zone):
            joined, left = changed[zone[changed]], changed[~zone[changed]]
            self.moments += self.design.moments(joined, self.prices[joined])
            self.peaks = np.maximum(self.peaks, self.moments.diagonal())
            self.moments -= self.design.moments(left, self.prices[left])
            if (self.moments.diagonal() + ridge >= CANCELLED * self.peaks).all():
                return self.moments
        self.moments = self.design.moments(zone.nonzero()[0], self.prices[zone])
        self.peaks = self.moments.diagonal().copy()
        return self.moments

    def mean(self, sums: Array, total: float) -> Array:
        """The zone's mean row. Centring on it eliminates the intercept."""
        return sums / total if self.intercept and total > 0 else np.zeros(len(sums))

    def direction(self, zone: Array, level: float, pull: Array, drag: float) -> tuple[Array, float]:
        """Solve (I + level · Hessian)(Δw, Δb) = (pull, drag), where I leaves out b."""
        if self.moments.size:
            moments = self.move_to(zone, 1 / level)
            mean, total = self.mean(moments[-1, :-1], moments[-1, -1]), moments[-1, -1]
            dw = self._factorised(level, mean, pull - mean * drag)
        else:
            rows, prices = self.design.matrix[zone.nonzero()[0]], self.prices[zone]
            total = prices.sum()
            mean = self.mean(rows.T @ prices, total)
            solve = self._in_row_space if 0 < len(prices) <= DIRECT_ROWS else _conjugate_gradients
            dw = solve(rows, level * prices, mean, pull - mean * drag)
        total = total if total > 0 else self.prices[0]
        return dw, (drag / (level * total) - mean @ dw) if self.intercept else 0.0

    def _factorised(self, level: float, mean: Array, pull: Array) -> Array:
        sums = self.moments[:-1, :-1]
        centred = level * (sums - mean[:, None] * self.moments[-1, :-1])
        return _solve_regular(centred, level * np.abs(sums.diagonal()), pull)

    def _in_row_space(self, rows: Matrix, prices: Array, mean: Array, pull: Array) -> Array:
        """By Woodbury's identity, for a zone with fewer rows than there are features."""
        roots, along = np.sqrt(prices), rows @ mean
        inner = gram(rows, kernel="linear", n_jobs=1)
        sizes = inner.diagonal() * prices
        inner -= along[:, None]
        inner -= along - mean @ mean
        inner *= roots[:, None]
        inner *= roots
        dual = roots * _solve_regular(inner, sizes, roots * (rows @ pull - mean @ pull))
        return pull - (rows.T @ dual - mean * dual.sum())


def _solve_regular(matrix: Array, sizes: Array, x: Array) -> Array:
    """(I + matrix)⁻¹ x, where rounding may have spoilt the matrix relative to these `sizes`."""
    diagonal = matrix.diagonal().copy()
    for jitter in (1e-15, 1e-12, 1e-9, 1e-6, 1e-3):  # collinear features, and a huge level
        np.fill_diagonal(matrix, diagonal + 1 + jitter * sizes)
        with suppress(np.linalg.LinAlgError):
            # Not SciPy's: its BLAS threads and NumPy's would spin against each other.
            engine().cholesky_solve(np.linalg.cholesky(matrix).T.copy(), x)
            break
    return x


def _conjugate_gradients(rows: Matrix, prices: Array, mean: Array, pull: Array) -> Array:
    columns, shape = rows.T, (len(pull), len(pull))
    # Mostly the identity, since the few rows of the zone leave most directions flat.
    diagonal = 1 + 0.01 * np.maximum((columns * columns) @ prices - prices.sum() * mean**2, 0)
    inverse = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
    hessian = LinearOperator(
        shape, lambda v: v + columns @ (prices * (rows @ v - mean @ v)), dtype=float
    )
    return cg(hessian, pull, rtol=0.01, maxiter=500, M=inverse)[0]


def _line_search(slope_at: Callable[[float], tuple[float, float]], first_slope: float) -> float:
    """A near-root of an increasing, piecewise linear slope. It is the last length tried."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(60):
        tried, (slope, bend) = length, slope_at(length)
        if not abs(slope) > 0.05 * -first_slope:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length = length - slope / bend if bend > 0 else np.inf
        if not low < length < min(high, 100 * tried):
            length = 4 * low if high == np.inf else (low + high) / 2 if low else high / 10
    return tried


def newton(
    design: Design,
    problem: LinearProblem,
    start: LinearSolution,
    tol: float,
    max_steps: int,
    report: Callable[[LinearSolution], None],
) -> LinearSolution:
    """Solve from the start's w, b and β, and return the best certified point."""
    X, n = design.matrix, design.n
    w, b, best = start.w.copy(), start.b, start
    if problem.hard:
        prices = np.full(n, 100 / (design.rows.norms.mean() or 1))
    else:
        prices = problem.prices * (2 if problem.squared else 1 / problem.scale)
    hessian = Hessian(design, prices, problem.intercept)
    anchor = 0.0 if problem.squared else start.beta
    beta, change = np.empty(n), np.zeros(n)
    level, gain, shifted = 1.0, prices, problem.targets - X @ w - b + anchor / prices
    dw = np.zeros(design.d)

    def slope_at(length: float) -> tuple[float, float]:
        slope, bend = problem.respond(shifted, change, length, gain, beta)
        return float((w + length * dw) @ dw) - slope, dw @ dw + bend

    slope_at(0)
    combined, counted = design.combine(beta), beta.copy()
    stale = 0  # certificates in a row that have not improved on the best
    for step in range(1, max_steps + 1):
        zone = (beta > problem.lower) & (beta < problem.upper)
        if problem.epsilon:
            zone &= beta != 0
        pull, drag = combined - w, beta.sum() * problem.intercept
        dw, db = hessian.direction(zone, level, pull, drag)
        decrement, length = pull @ dw + drag * db, 0.0
        if decrement > 0:
            change = X @ dw + db
            length = _line_search(slope_at, -decrement)
            w, b = w + length * dw, b + length * db
            shifted -= length * change

        if problem.squared:
            settled = not decrement > tol * problem.primal(w, shifted)
        else:
            settled = not decrement > INNER_ACCURACY * (np.square(beta - anchor) / gain).sum()
            settled |= decrement < 1e-3 * tol * best.objective < np.inf
        if settled or step == max_steps:
            shifted = problem.targets - X @ w - b  # afresh, since the running one drifts
            found = problem.certify(design, w, b, shifted, beta)
            better = best.merged(found)
            stale = (
                0
                if better.gap < 0.9 * best.gap or (level < STALLING_LEVEL and not problem.squared)
                else stale + 1
            )
            best = better
            report(best)
            if best.within(tol) or stale == 6 or level > LARGEST_LEVEL:
                break
            if not problem.squared:
                level *= GAIN_GROWTH
                anchor, gain = beta.copy(), prices * level
                shifted += anchor / gain
                slope_at(0)
        combined += design.combine(beta - counted)
        counted[:] = beta
    return best._replace(steps=start.steps + step)
