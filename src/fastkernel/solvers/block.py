"""The problem on one working set, whose kernel values are all at hand."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._core import ROW_PADDING, Array, engine
from .._core.structures import Term

STEPS_PER_VARIABLE = 8  # SMO that needs more than this is crawling
NEWTON_ROUNDS = 4


def row_lengths(diagonal: Array, some_rows: Callable[[], Array]) -> Array:
    """About the root of each row's largest value: √K[i, i], unless the kernel is indefinite."""
    if diagonal.min() <= 0:
        diagonal = np.where(diagonal > 0, diagonal, np.abs(some_rows()).max(axis=0))
    return np.sqrt(diagonal, dtype=np.float64)


def _newton_direction(factor: Array, g: Array, groups: list[Array]) -> tuple[Array, Array]:
    """The slope, and the direction that moves only these groups and keeps the sum of each."""
    groups = [members for members in groups if members.any()]

    def centred(values: Array) -> Array:
        return sum((members * (values - values[members].mean()) for members in groups), 0 * values)

    slope = centred(g)
    direction, *corrections = vectors = [slope.copy(), *(1.0 * members for members in groups)]
    for vector in vectors:
        engine().cholesky_solve(factor, vector)
    for k, (members, correction) in enumerate(zip(groups, corrections, strict=True)):
        for vector in (direction, *corrections[k + 1 :]):
            vector -= correction * (vector[members].sum() / correction[members].sum())
    return slope, centred(direction)


@dataclass
class Block:
    which: Array  # the variables' positions in their state
    kernel: Array
    beta: Array
    residual: Array
    lower: Array
    upper: Array
    origin: Array  # the β from which these kernel values have carried the residuals
    epsilon: float
    slack: float

    def floor(self) -> float:
        """About how far rounding moves a residual, given the size of these variables."""
        lengths = row_lengths(self.kernel.diagonal(), lambda: self.kernel[[0, -1]])
        terms = np.abs(self.beta - self.origin) * lengths
        scale = terms.sum() * lengths[terms > 0].max(initial=0)
        return float(np.finfo(self.kernel.dtype).eps * scale + 1e-15 * np.abs(self.residual).min())

    def _free(self) -> Array:
        return np.flatnonzero(
            (self.beta > self.lower) & (self.beta < self.upper) & (self.beta != 0)
        )

    def solve(self, tol: float, levels: Array, max_steps: int) -> int:
        """Work towards a gap of `tol`, with residuals near `levels`. Returns the steps taken."""
        size, total = len(self.beta), 0
        workspace = np.empty((1, size * (size + ROW_PADDING)), self.kernel.dtype)
        for _ in range(NEWTON_ROUNDS):
            # A Newton step costs as much as free³ / 16 size steps of SMO, so wait for that many.
            allowed = STEPS_PER_VARIABLE * size + 200 + len(self._free()) ** 3 // (16 * size)
            steps, terms = np.full(1, -1), np.array([[*levels, self.epsilon, self.slack, tol]])
            engine(self.kernel.dtype).smo(
                self.kernel, None, np.array([0, size]), 1, self.beta, self.residual, False,
                self.lower, self.upper, terms, np.array([min(allowed, max_steps - total)]), steps,
                workspace,
            )  # fmt: skip
            total, self.slack = total + int(steps[0]), terms[0, Term.SLACK]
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
        free = self._free()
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

        beta, signs = self.beta[free], np.sign(self.beta[free])
        lower = np.where(signs > 0, 0, self.lower[free])
        upper = np.where(signs > 0, self.upper[free], 0)
        g, moving = self.residual[free] - (self.epsilon if self.slack else 0) * signs, signs != 0
        groups = [moving] if self.slack else [signs > 0, signs < 0]
        everything, bend = np.arange(len(free)), np.empty(len(free))
        for _ in range(len(free) - 1):
            slope, direction = _newton_direction(factor, g, [moving & some for some in groups])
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
            if self.slack and (growth := (signs * direction).sum()):
                length = min(length, self.slack / growth) if growth > 0 else length
                self.slack = max(self.slack - length * growth, 0)
            beta = np.clip(beta + length * direction, lower, upper)
            g -= length * bend
            if length < room[first] or (len(groups) == 1 and not self.slack):
                break
            beta[first], moving[first] = bound[first], 0
            core.cholesky_drop(factor, int(first))

        change = np.empty(len(self.beta))
        core.combine(rows, everything, beta - self.beta[free], change, 1)
        self.beta[free] = beta
        self.residual -= change
