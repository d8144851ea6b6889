"""The quadratic programs that SMO solves, and their solutions.

    min ½ βᵀKβ − pᵀβ,   lower ≤ β ≤ upper,   Σβ fixed

The residual is g = p − Kβ. At the optimum no variable that can rise has a larger residual than
one that can fall, and the KKT gap is by how much that fails.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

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

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def span(self, k: int) -> slice:
        return slice(self.offsets[k], self.offsets[k + 1])

    def sample(self, size: int) -> "Problems":
        """One problem on evenly spaced variables of the first."""
        kept = np.linspace(0, self.sizes[0] - 1, min(size, self.sizes[0])).astype(np.intp)
        parts = (values[kept] for values in (self.rows, self.linear, self.lower, self.upper))
        return Problems(np.array([0, len(kept)]), *parts)

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.offsets[:-1])

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.offsets[:-1])


@dataclass
class Solutions:
    beta: Array
    residual: Array
    # One for each problem:
    steps: Array
    gap: Array
    intercept: Array  # the multiplier of the constraint on Σβ
    noise: Array  # what float64 rounding can add to the gap
    status: Array
    rounded: Array  # whether residuals far from the intercept are only as good as float32
