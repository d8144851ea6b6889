"""Coordinate descent: on the dual for the L2 penalty, and on the weights for L1."""

from collections.abc import Callable

import numpy as np

from ..._core import Array, Column, Rows, engine
from ...kernels._data import as_rows, is_sparse, to_matrix
from ...kernels._gram import gram
from .newton import Hessian
from .problem import Design, LinearProblem, LinearSolution

CALL_VALUES = 1e8  # stored values that one call may visit before Python looks for Ctrl-C
VISIT_VALUES = 25  # a visit's fixed cost, counted in stored values
SHORT_STEP = 1e-3
FACE_STEPS, FACE_FEATURES = 20, 1500
DESCENT_AIM = 0.3  # of tol, for the gap that a pass sees: a failed certificate costs two passes
STIFFNESS = 0.1  # of the penalty on (Σβ)², relative to the mean ‖x‖²


class Descent:
    """The engine's `coordinate_descent`, with its arrays."""

    def __init__(
        self, rows: Rows, epsilon: float, stiffness: float, rng: np.random.Generator
    ) -> None:
        self.rows, self.epsilon, self.rng = rows, epsilon, rng
        self.table = np.zeros((len(rows.norms), len(Column)))
        self.weights, self.coupling = np.zeros(rows.n_features), np.array([0, 0, stiffness, 0.0])
        self.passes = 0.0

    def fill(self, **columns: Array | float) -> None:
        for name, values in columns.items():
            self.table[:, Column[name.upper()]] = values
        extra, ridge = self.table[:, Column.EXTRA], self.table[:, Column.RIDGE]
        curvature = self.rows.norms + ridge + self.coupling[2] * extra * extra
        self.table[:, Column.CURVATURE] = np.maximum(curvature, 1e-12 * self.rows.norms + 1e-100)

    def run(self, tol: float, share: float, max_passes: float) -> Array:
        n, converged = len(self.table), False
        per_call = max(CALL_VALUES / (self.rows.values.size / n + VISIT_VALUES), 3 * n)
        while self.passes < max_passes and not converged:
            visits, converged = engine().coordinate_descent(
                self.rows, self.table, self.epsilon, self.weights, self.coupling, tol, share,
                int(min(per_call, (max_passes - self.passes) * n)) + 1,
                int(self.rng.integers(1 << 63)),
            )  # fmt: skip
            self.passes += visits / n
        return self.table[:, Column.BETA].copy()


def dual_descent(
    design: Design,
    problem: LinearProblem,
    tol: float,
    max_passes: float,
    rng: np.random.Generator,
    report: Callable[[LinearSolution], None],
) -> LinearSolution:
    """Hsieh and others (2008), with a multiplier on Σβ = 0 that becomes the intercept."""
    stiffness = STIFFNESS * (design.rows.norms.mean() or 1) * problem.intercept
    descent = Descent(design.rows, problem.epsilon, stiffness, rng)
    descent.fill(
        linear=problem.targets,
        ridge=problem.ridge,
        lower=problem.lower,
        upper=problem.upper,
        extra=1,
    )
    # A hard margin has no finite gap until w is stretched, so its residuals decide.
    aim, violation = tol * DESCENT_AIM, 1 if problem.hard else 1e-6 * problem.scale
    for _ in range(8):
        beta = descent.run(violation * aim, aim, max_passes)
        w, b = descent.weights.copy(), float(descent.coupling[1])
        found = problem.certify(design, w, b, problem.targets - design.matrix @ w - b, beta)
        report(found)
        if found.within(tol) or descent.passes >= max_passes:
            break
        aim *= np.clip(np.nan_to_num(0.7 * tol * found.objective / found.gap), 0.001, 0.7)
    return found._replace(steps=int(np.ceil(descent.passes)))


def _factor(
    design: Design, hessian: Hessian, zone: Array, features: Array
) -> tuple[Rows, Array, float]:
    """Rows whose dot products are the Hessian on these features; its last column; its corner."""
    if hessian.moments.size and np.count_nonzero(zone) * design.rows.longest > len(features) ** 2:
        moments = hessian.move_to(zone, 0)
        sums = moments[np.ix_(features, features)]
        lengths = np.sqrt(np.abs(sums.diagonal())) + 1e-100
        values, vectors = np.linalg.eigh(sums / lengths / lengths[:, None])
        root = lengths[:, None] * vectors * np.sqrt(np.maximum(values, 0))
        return as_rows(root, np.float64, False), moments[-1, features], moments[-1, -1]
    prices = hessian.prices[zone]
    columns = design.matrix[:, features][zone.nonzero()[0]].T
    sums, columns = columns @ prices, columns * np.sqrt(prices)
    sparse = is_sparse(columns)
    return as_rows(columns.tocsr() if sparse else columns, np.float64, sparse), sums, prices.sum()


def _along_face(hessian: Array, pull: Array, w: Array) -> Array:
    """Improve a lasso's w by Newton steps that keep its signs, up to each weight that reaches 0.

    Coordinate descent creeps along collinear features, such as one-hot groups. This does not.
    `pull` is minus the gradient of the smooth part.
    """
    w, pull = w.copy(), pull.copy()
    for _ in range(FACE_STEPS):
        if not len(face := w.nonzero()[0]):
            break
        matrix, slope = hessian[np.ix_(face, face)], pull[face] - np.sign(w[face])
        damping = 1e-11 * np.abs(matrix.diagonal()) + 1e-100
        step = np.linalg.solve(matrix + np.diag(damping), slope)
        room = np.where(step * w[face] < 0, -w[face] / step, np.inf)
        if not slope @ step > 0:
            break
        length = min(room.min(), 1)
        w[face] = np.where(room == length, 0, w[face] + length * step)
        pull -= hessian[:, face] @ (length * step)
        if length == 1:
            break
    return w


def sparse_weights(
    design: Design,
    problem: LinearProblem,
    tol: float,
    max_steps: int,
    rng: np.random.Generator,
    report: Callable[[LinearSolution], None],
) -> LinearSolution:
    """The L1 penalty, by Newton steps that are each a lasso on a growing set of features."""
    w, b, residual = np.zeros(design.d), 0.0, problem.targets.copy()
    gain, beta = 2 * problem.prices, np.empty(design.n)
    hessian = Hessian(design, gain, problem.intercept)
    blocking, stuck = np.zeros(design.n, bool), False
    for step in range(max_steps + 1):
        problem.respond(residual, residual, 0, gain, beta)
        found = problem.certify(design, w, b, residual, beta)._replace(steps=step)
        report(found)
        if found.within(tol) or stuck:
            break
        pull, drag = design.combine(beta), beta.sum() * problem.intercept
        violations = np.where(w, np.abs(pull - np.sign(w)), np.abs(pull) - 1)
        size = min(max(2 * int(np.count_nonzero(w)), 200), design.d)
        features = np.sort(np.argpartition(np.where(w, -np.inf, -violations), size - 1)[:size])
        zone = (beta != 0) | blocking
        zone[0] |= not zone.any()
        rows, sums, total = _factor(design, hessian, zone, features)
        mean = hessian.mean(sums, total)

        descent = Descent(rows, 1.0, -total, rng)
        linear = pull[features] - mean * drag
        descent.fill(beta=w[features], linear=linear, lower=-np.inf, upper=np.inf, extra=mean)
        passes = max(200, 3e6 / (rows.values.size + VISIT_VALUES * size))
        new = descent.run(max(0.03 * min(violations.max(), 3), tol / 10), 0, passes)
        face = new.nonzero()[0]
        if descent.passes >= passes and 0 < len(face) <= FACE_FEATURES:
            columns, move = to_matrix(rows)[face], new - w[features]
            curvature = gram(columns, kernel="linear", n_jobs=1)
            curvature -= total * np.outer(mean[face], mean[face])
            left = linear[face] - columns @ descent.weights + total * mean[face] * (mean @ move)
            new[face] = _along_face(curvature, left, new[face])
        dw = np.zeros(design.d)
        dw[features] = new - w[features]
        db = (drag / total - mean @ dw[features]) * problem.intercept
        change = design.matrix @ dw + db
        # Near the optimum the objective changes by less than its own rounding.
        allowed = found.objective * (1 + 1e-15)
        length = next(
            (
                t
                for t in 0.5 ** np.arange(40)
                if problem.primal(w + t * dw, residual - t * change) <= allowed
            ),
            0.0,
        )
        # A long row just outside the zone can bar the way, until the Hessian knows of it.
        blocking = ~zone & (problem.excess(residual - max(2 * length, 1e-9) * change) > 0)
        blocking &= length < SHORT_STEP
        stuck = not (length or blocking.any())
        w, b = w + length * dw, b + length * db
        residual = problem.targets - design.matrix @ w - b  # afresh, since a running one drifts
    return found
