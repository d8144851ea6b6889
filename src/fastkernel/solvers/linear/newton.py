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
from .problem import Design, LinearProblem, LinearSolution

GAIN_GROWTH = 3
INNER_ACCURACY = 0.03  # relative to the move that β has made from β₀
STALLING_LEVEL = 1e8  # below this, the gap can stand still while β finds its bounds
LARGEST_LEVEL = 1e18  # by now float64 has given out
DIRECT_FEATURES = 1500  # a Hessian and its factor then take 36 MB


def can_factorise(design: Design) -> bool:
    return design.d <= DIRECT_FEATURES or design.d**2 <= design.rows.values.size / 3 <= 2e7


class Hessian:
    """Σ price (x, 1)(x, 1)ᵀ over the rows of a zone that changes a little at a time."""

    def __init__(self, design: Design, prices: Array, intercept: bool) -> None:
        self.design, self.prices, self.intercept = design, prices, intercept
        self.zone, self.largest = np.zeros(design.n, bool), 0
        self.moments = np.zeros((design.d + 1,) * 2 if can_factorise(design) else 0)

    def move_to(self, zone: Array) -> Array:
        size, changed = int(np.count_nonzero(zone)), (zone != self.zone).nonzero()[0]
        if len(changed) >= size or size < self.largest / 8:  # subtracting would leave only rounding
            changed, self.largest, self.moments[:] = zone.nonzero()[0], 0, 0
        self.zone, self.largest = zone, max(self.largest, size)
        for sign, which in ((1, changed[zone[changed]]), (-1, changed[~zone[changed]])):
            if len(which):
                self.moments += sign * self.design.moments(which, self.prices[which])
        return self.moments

    def mean(self, sums: Array, total: float) -> Array:
        """The zone's mean row. Centring on it eliminates the intercept."""
        return sums / total if self.intercept and total > 0 else np.zeros(len(sums))

    def direction(self, zone: Array, level: float, pull: Array, drag: float) -> tuple[Array, float]:
        """Solve (I + level · Hessian)(Δw, Δb) = (pull, drag), where I leaves out b."""
        if self.moments.size:
            moments = self.move_to(zone)
            mean, total = self.mean(moments[-1, :-1], moments[-1, -1]), moments[-1, -1]
            dw = self._factorised(level, mean, pull - mean * drag)
        else:
            rows, prices = self.design.matrix[zone.nonzero()[0]], self.prices[zone]
            columns, total = rows.T, prices.sum()
            mean = self.mean(columns @ prices, total)

            def product(v: Array) -> Array:
                return v + level * (columns @ (prices * (rows @ v - mean @ v)))

            # Mostly the identity, since the few rows of the zone leave most directions flat.
            diagonal = 1 + 0.01 * level * np.maximum(
                (columns * columns) @ prices - total * mean**2, 0
            )
            dw = _conjugate_gradients(product, diagonal, pull - mean * drag)
        total = total if total > 0 else self.prices[0]
        return dw, (drag / (level * total) - mean @ dw) if self.intercept else 0.0

    def _factorised(self, level: float, mean: Array, pull: Array) -> Array:
        sums = self.moments[:-1, :-1]
        centred = level * (sums - mean[:, None] * self.moments[-1, :-1])
        for jitter in (1e-15, 1e-12, 1e-9, 1e-6, 1e-3):  # collinear features, and a huge level
            matrix = centred.copy()
            matrix.flat[:: len(pull) + 1] += 1 + jitter * level * np.abs(sums.diagonal())
            with suppress(np.linalg.LinAlgError):
                # Not SciPy's: its BLAS threads and NumPy's would spin against each other.
                engine().cholesky_solve(np.linalg.cholesky(matrix).T.copy(), pull)
                break
        return pull


def _conjugate_gradients(product: Callable[[Array], Array], diagonal: Array, pull: Array) -> Array:
    shape = (len(pull), len(pull))
    inverse = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
    return cg(LinearOperator(shape, product, dtype=float), pull, rtol=0.01, maxiter=500, M=inverse)[
        0
    ]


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
            shifted -= anchor / gain  # now the residual itself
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
