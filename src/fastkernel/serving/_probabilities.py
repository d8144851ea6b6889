"""From the scores of class pairs to the probabilities of classes."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import Array
from ..kernels._data import chunks

SMALLEST = 1e-7  # of a pair's probability, as in LIBSVM; it keeps the coupling regular


def logistic(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x > 0, 1, small) / (1 + small)


def _coupled(wins: Array, k: int) -> Array:
    """The p with Σp = 1 that minimises Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² (Wu, Lin and Weng, 2004)."""
    r, (first, second), own = np.zeros((len(wins), k, k)), np.triu_indices(k, 1), np.arange(k)
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    # The quadratic's matrix can be singular. Adding (Σp)², a constant, makes it definite.
    matrix = 1 - r * r.transpose(0, 2, 1)
    matrix[:, own, own] += np.einsum("nji,nji->ni", r, r)
    p = np.maximum(np.linalg.solve(matrix, np.ones((len(wins), k, 1)))[:, :, 0], 1e-300)
    return p / p.sum(axis=1, keepdims=True)


@dataclass
class Sigmoids:
    """For each pair, P(its first class | either) = logistic(slope · score + offset)."""

    slopes: Array
    offsets: Array

    def probabilities(self, scores: Array) -> Array:
        odds = scores * self.slopes + self.offsets
        if len(self.slopes) == 1:
            return logistic(odds * [1, -1])
        wins = np.clip(logistic(odds), SMALLEST, 1 - SMALLEST)
        k = math.isqrt(2 * len(self.slopes)) + 1
        return np.concatenate([_coupled(wins[part], k) for part in chunks(len(wins), k * k)])
