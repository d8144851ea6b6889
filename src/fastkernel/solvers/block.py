"""The problem on one working set, whose kernel values are all at hand."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core import ROW_PADDING, Array, engine

STEPS_PER_VARIABLE = 8  # SMO that needs more than this is crawling
NEWTON_ROUNDS = 4


def row_lengths(diagonal: Array, some_rows: Callable[[], Array]) -> Array:
    """About the root of each row's largest value: √K[i, i], unless the kernel is indefinite."""
    if diagonal.min() <= 0:
        diagonal = np.where(diagonal > 0, diagonal, np.abs(some_rows()).max(axis=0))
    return np.sqrt(diagonal, dtype=np.float64)


@dataclass
class Block:
    which: Array  # the variables' positions in their state
    kernel: Array
    beta: Array
    residual: Array
    lower: Array
    upper: Array

    def floor(self) -> float:
        """About how far rounding moves a residual, given the size of these variables."""
        lengths = row_lengths(self.kernel.diagonal(), lambda: self.kernel[[0, -1]])
        terms = np.abs(self.beta) * lengths
        scale = terms.sum() * lengths[terms > 0].max(initial=0)
        return float(np.finfo(self.kernel.dtype).eps * scale + 1e-15 * np.abs(self.residual).min())

    def solve(self, tol: float, middle: float, max_steps: int) -> int:
        """Work towards a gap of `tol`, with residuals near `middle`. Returns the steps taken."""
        size, total = len(self.beta), 0
        workspace = np.empty((1, size * (size + ROW_PADDING)), self.kernel.dtype)
        for _ in range(NEWTON_ROUNDS):
            # A Newton step costs as much as free³ / 16 size steps of SMO, so wait for that many.
            free = np.count_nonzero((self.beta > self.lower) & (self.beta < self.upper))
            allowed = STEPS_PER_VARIABLE * size + 200 + int(free) ** 3 // (16 * size)
            steps = np.full(1, -1)
            engine(self.kernel.dtype).smo(
                self.kernel, None, np.array([0, size]), self.beta, self.residual, self.lower,
                self.upper, middle, tol, np.array([min(allowed, max_steps - total)]), steps,
                workspace,
            )  # fmt: skip
            total += int(steps[0])
            if steps[0] < allowed or total == max_steps:
                break
            self._newton()
            if self.floor() > tol:
                break
        return total

    def _newton(self) -> None:
        """Minimise over the free variables, pinning each that reaches a bound on the way.

        SMO moves two variables at a time, and so zigzags down a narrow valley: large C, a nearly
        singular kernel. This goes along the valley, and to its far end if it is flat.
        """
        free = np.flatnonzero((self.beta > self.lower) & (self.beta < self.upper))
        if len(free) < 3:
            return
        core = engine()
        rows = self.kernel[free].astype(np.float64)
        hessian = np.ascontiguousarray(rows[:, free])
        scale, means = np.abs(hessian).max(), hessian.mean(axis=0)
        ridge = np.finfo(self.kernel.dtype).eps * scale * len(free) ** 0.5 * 4
        # While Σβ is fixed, only the centred matrix counts. The constant fills its null space.
        centred = hessian - means - means[:, None] + (means.mean() + scale)
        for damping in (ridge, 100 * ridge, 1e-7 * scale, 1e-5 * scale, 1e-3 * scale):
            factor = centred.copy()  # a supplied matrix may have been rounded to indefinite
            factor.flat[:: len(free) + 1] += damping
            if damping >= ridge and core.cholesky(factor):
                break
        else:
            return

        beta, lower, upper = self.beta[free], self.lower[free], self.upper[free]
        g, moving = self.residual[free], np.ones(len(free))
        everything, bend = np.arange(len(free)), np.empty(len(free))
        for n_moving in range(len(free), 1, -1):
            slope = (g - (g * moving).sum() / n_moving) * moving
            direction, correction = slope.copy(), moving.copy()
            core.cholesky_solve(factor, direction)
            core.cholesky_solve(factor, correction)
            direction -= correction * (direction.sum() / correction.sum())
            direction -= moving * (direction.sum() / n_moving)
            core.combine(hessian, everything, direction, bend, 1)
            descent = (slope * direction).sum()
            curvature = (bend * direction).sum() + ridge / 4 * (direction * direction).sum()
            if not descent > 0:
                break
            bound = np.where(direction > 0, upper, lower)
            room = np.full(len(free), np.inf)
            np.divide(bound - beta, direction, out=room, where=direction != 0)
            first = room.argmin()
            length = min(descent / curvature if curvature > 0 else 1e6, room[first])
            beta = np.clip(beta + length * direction, lower, upper)
            g -= length * bend
            if length < room[first]:
                break
            beta[first], moving[first] = bound[first], 0
            core.cholesky_drop(factor, int(first))

        change = np.empty(len(self.beta))
        core.combine(rows, everything, beta - self.beta[free], change, 1)
        self.beta[free] = beta
        self.residual -= change
