"""The optimality conditions of the problems in `problems.py`.

With the residual g = p − Kβ, each side of zero has a *level*: b + ε for the positive side and
b − ε for the negative. At the optimum no variable that can rise has a residual above its side's
level, and none that can fall has one below. Once the budget is spent, the levels may be further
apart than 2ε. The KKT gap is by how much no such levels exist.

Everything here serves one problem or a batch. The first axis of an array is the side.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core import Array
from .._core.structures import FALL_NEGATIVE, FALL_POSITIVE, RISE_NEGATIVE, RISE_POSITIVE

EPSILON = float(np.finfo(np.float64).eps)
SPENT = 1e-11  # of the budget: any less slack is rounding

RISES = np.array([RISE_POSITIVE, RISE_NEGATIVE], np.uint8)
FALLS = np.array([FALL_POSITIVE, FALL_NEGATIVE], np.uint8)
SIDES = RISES | FALLS  # and so the moves of a free variable


def moves_of(beta: Array, lower: Array, upper: Array) -> Array:
    rises = (beta < upper).view(np.uint8) << (beta < 0).view(np.uint8)
    return rises | (beta > lower).view(np.uint8) * FALLS[0] << (beta <= 0).view(np.uint8)


def slack_of(budget: Any, norm: Any, epsilon: float) -> Array:
    """By how much ‖β‖₁ may still grow."""
    return np.where((norm < budget * (1 - SPENT)) & (epsilon > -np.inf), budget - norm, 0.0)


def noise_of(longest: Any, weighted_lengths: Any) -> Any:
    """The float64 rounding of a residual, from the support vectors' max √Kᵢᵢ and Σ |βᵢ| √Kᵢᵢ."""
    return EPSILON * longest * weighted_lengths


class Ends(NamedTuple):
    """Each side's level must be at least `top` and at most `bottom`."""

    top: Array
    bottom: Array
    shift: Array  # from the other side's level to this one's, unless the budget is spent
    spent: Any

    @property
    def gap(self) -> Any:
        return (self.top - self.bottom).max(axis=0)

    def middles(self) -> Array:
        top = np.where(self.top > -np.inf, self.top, self.bottom)
        return (top + np.where(self.bottom < np.inf, self.bottom, top)) / 2

    def levels(self, free_sums: Array, n_free: Array) -> Array:
        """The mean residual of the free variables, where there are any."""
        sums = free_sums + np.where(self.spent, 0, free_sums[::-1] + self.shift * n_free[::-1])
        counts = n_free + np.where(self.spent, 0, n_free[::-1])
        return np.where(counts, sums / counts, self.middles())


def ends_of(top: Any, bottom: Any, epsilon: float, spent: Any) -> Ends:
    """From the largest residual that can rise on each side, and the smallest that can fall."""
    shift = np.array([2 * epsilon, -2 * epsilon]).reshape((2,) + (1,) * np.ndim(spent))
    other_top, other_bottom = top[::-1] + shift, bottom[::-1] + shift
    other_top[1, spent], other_bottom[0, spent] = -np.inf, np.inf
    return Ends(np.maximum(top, other_top), np.minimum(bottom, other_bottom), shift, spent)
