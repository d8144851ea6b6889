"""Preconditioned conjugate gradients, with most products in float32."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core import Array
from .limits import Progress
from .matrix import Matrix

# The residual is recomputed in float64 whenever it has fallen this far, and replaces the running
# one, so that rounding cannot pile up (Sleijpen and van der Vorst's reliable updates).
CHECKED_FALL = 1e-4
DRIFT = 3  # a true residual this many times the running one has lost its conjugate directions


class Solution(NamedTuple):
    vectors: Array
    residual: float  # the largest of the columns', relative to its target
    steps: int = 0
    cut_short: bool = False
    definite: bool = True


def column_dots(one: Array, other: Array) -> Array:
    return np.einsum("ij,ij->j", one, other)


def largest_share(residual: Array, targets: Array) -> float:
    return math.sqrt(
        (column_dots(residual, residual) / np.maximum(column_dots(targets, targets), 1e-300)).max()
    )


def digits_gained(progress: Progress, tol: float) -> Callable[[float], None]:
    """A function of the relative residual, which reports the share of the way to `tol`."""
    done = 0.0

    def report(residual: float) -> None:
        nonlocal done
        if progress:
            share = min(math.log(max(residual, tol)) / math.log(min(tol, 0.5)), 1)
            progress(max(share - done, 0), residual)
            done = max(done, share)

    return report


def conjugate_gradients(
    matrix: Matrix,
    rough: Matrix | None,
    alpha: float,
    targets: Array,
    precondition: Callable[[Array], Array],
    tol: float,
    max_steps: int,
    report: Callable[[float], None],
) -> Solution:
    """Solve (matrix + alpha I) x = targets, until `tol` or until rounding stops the progress."""
    x, direction = np.zeros(targets.shape), np.zeros(targets.shape)
    residual, last = targets.copy(), np.full(targets.shape[1], np.inf)
    checked, best = largest_share(targets, targets), Solution(x.copy(), math.inf)
    for steps in range(1, max_steps + 1):
        guess = matrix.project(precondition(residual))
        energy = column_dots(residual, guess)
        direction = guess + energy / last * direction
        image = (rough or matrix).times(direction) + alpha * direction
        curvature, live = column_dots(direction, image), energy > 0
        if not (curvature[live] > 0).all():
            if rough is None:
                return Solution(x, math.inf, steps, definite=False)
            rough, last = None, np.full_like(last, np.inf)
            continue
        length, last = energy * live / np.where(live, curvature, 1), np.where(live, energy, np.inf)
        x += length * direction
        residual -= length * image
        report(running := largest_share(residual, targets))
        if running <= max(tol / 2, CHECKED_FALL * checked) or not live.any():
            residual = targets - matrix.times(x) - alpha * x
            before, checked = checked, largest_share(residual, targets)
            best = Solution(x.copy(), checked) if checked < best.residual else best
            if checked <= tol or (checked > before / 2 and checked > DRIFT * running and not rough):
                return best._replace(steps=steps)
            if checked > DRIFT * running:
                last[:] = np.inf
                rough = rough if checked < before / 100 else None
    residual = targets - matrix.times(x) - alpha * x
    return Solution(x, largest_share(residual, targets), max_steps, cut_short=True)
