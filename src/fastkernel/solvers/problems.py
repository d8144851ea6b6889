"""The quadratic programs that SMO solves, and their solutions.

    min ½ βᵀKβ − pᵀβ + ε ‖β‖₁,   lower ≤ β ≤ upper,   Σβ = total,   ‖β‖₁ ≤ budget

Zero is within every variable's bounds. With ε = −∞ the budget must be spent in full.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core import Array


class Status(IntEnum):
    CONVERGED = 0
    MAX_ITER = 1
    MAX_TIME = 2
    BEYOND_FLOAT64 = 3


@dataclass
class Problems:
    """Several problems over one operator, end to end: problem k is offsets[k]:offsets[k + 1].

    Many classes make thousands of tiny problems, so they are set up and summed up together.
    """

    offsets: Array
    rows: Array  # each variable's kernel row
    linear: Array  # p
    lower: Array
    upper: Array
    epsilon: float = 0.0
    # A number, or one for each problem:
    total: Any = 0.0
    budget: Any = math.inf
    unit: Any = 1.0  # about the size of the scores; tol shrinks with it, below 1
    family: int = 1  # each run of this many problems has the same rows

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def spends_budget(self) -> bool:
        return self.epsilon == -math.inf

    @property
    def zero_is_feasible(self) -> bool:
        return not (self.spends_budget or np.any(self.total))

    def span(self, k: int) -> slice:
        return slice(self.offsets[k], self.offsets[k + 1])

    def _on(self, which: Array | slice, **terms: Any) -> Problems:
        parts = {name: getattr(self, name)[which] for name in ("rows", "linear", "lower", "upper")}
        return replace(self, offsets=np.array([0, len(parts["rows"])]), family=1, **parts, **terms)

    def one(self, k: int) -> Problems:
        """Problem k alone. Its terms are numbers."""
        terms = {name: getattr(self, name) for name in ("total", "budget", "unit")}
        own = {name: float(term[k] if np.ndim(term) else term) for name, term in terms.items()}
        return self._on(self.span(k), **own)

    def sample(self, which: Array) -> Problems:
        """A lone problem on some of its variables, which get their share of its sums."""
        if self.zero_is_feasible and self.budget == math.inf:
            return self._on(which)
        share = min(
            side[which].sum() / side.sum() for side in (self.lower, self.upper) if side.any()
        )
        return self._on(which, total=self.total * share, budget=self.budget * (share or 1e-300))

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.offsets[:-1], axis=-1)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.offsets[:-1], axis=-1)

    def each(self, values: Any) -> Array:
        """From a value for each problem to one for each variable."""
        return np.repeat(values, self.sizes) if np.ndim(values) else values


def family_of(members: list[Problems]) -> tuple[Problems, list[Array]]:
    """One batch from batches with the same rows, and where each one's variables are in it."""
    first, count = members[0], len(members)
    within = np.arange(len(first.rows)) + first.each(first.offsets[:-1] * (count - 1))
    places = [within + first.each(k * first.sizes) for k in range(count)]
    spans = [first.span(k) for k in range(len(first))]
    fields: dict[str, Any] = {
        name: np.concatenate([getattr(one, name)[span] for span in spans for one in members])
        for name in ("rows", "linear", "lower", "upper")
    } | {
        name: np.transpose(
            [np.broadcast_to(getattr(one, name), len(one)) for one in members]
        ).ravel()
        for name in ("total", "budget", "unit")
    }
    offsets = np.concatenate([[0], first.sizes.repeat(count).cumsum()])
    return replace(first, offsets=offsets, family=count, **fields), places


class Start(NamedTuple):
    """Any β; it need not be feasible. Its residuals p − Kβ save work, if they are known."""

    beta: Array
    residual: Array | None = None
    errors: Any = 0.0  # bounds on those of the residuals; infinite where they are not known

    def take(self, which: Array) -> Start:
        assert self.residual is not None
        return Start(self.beta[which], self.residual[which], self.errors[which])

    def rescaled(self, problems: Problems, factor: float) -> Start:
        """For problems whose bounds are `factor` times those that this start solved.

        Where most support vectors are at their bounds, they will follow them. Where most are
        free, as with separable classes, they will hardly move.
        """
        beta = self.beta * factor
        bound = np.where(beta > 0, problems.upper, problems.lower)
        bounded = (beta != 0) & np.isclose(beta, bound, 1e-14, 0)
        follow = 2 * problems.sum(bounded * 1.0) > problems.sum((beta != 0) * 1.0)
        beta = np.where(problems.each(follow), np.where(bounded, bound, beta), self.beta)
        if self.residual is None:
            return Start(beta)
        each = problems.each(np.where(follow, factor, 1))
        return Start(beta, self.residual * each + problems.linear * (1 - each), self.errors * each)


@dataclass
class Solutions:
    beta: Array
    residual: Array
    errors: Array  # bounds on the residuals' errors, which are negligible near the margin
    # One for each problem:
    steps: Array
    gap: Array
    tol: Array
    intercept: Array  # the multiplier of the constraint on Σβ
    epsilon: Array  # the ε that would give this β without a budget
    noise: Array  # what float64 rounding can add to the gap
    status: Array
    rounded: Array  # whether residuals far from the margin are only as good as float32

    def as_start(self) -> Start:
        return Start(self.beta, self.residual, self.errors)
