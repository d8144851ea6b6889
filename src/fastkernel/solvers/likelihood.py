"""A Gaussian process's log marginal likelihood and its gradient, in one n × n array."""

import math
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from .._core import Array
from ..kernels._data import chunks
from ..kernels._supplied import take
from .covariance import Covariance
from .dense import factorise, solve_factored

STRIP_ROWS = 128


class Likelihood:
    """After a finite `value`, `lower` is the Cholesky factor and `coef` is K⁻¹y."""

    def __init__(self, items: Any, columns: Array, noise: Array) -> None:
        self.columns, self.noise, n = columns, noise, len(columns)
        self.lower = np.zeros((n, n), order="F")
        self.strips = [
            (self.lower.T[part, part.start :], take(items, part), take(items, slice(part.start, n)))
            for part in chunks(n, 1, STRIP_ROWS if n > 3 * STRIP_ROWS else n)
        ]

    def value(self, covariance: Covariance) -> float:
        """−∞ if the covariance matrix is not positive definite."""
        (n, k), y = self.columns.shape, self.columns
        for strip, A, B in self.strips:
            strip[:] = covariance.values(A, B, True)
            strip[:, : len(strip)] = np.triu(strip[:, : len(strip)])
        if not factorise(self.lower, self.noise):
            return -math.inf
        self.coef = solve_factored(self.lower, y)
        volume = np.log(self.lower.diagonal()).sum() + n / 2 * math.log(2 * math.pi)
        value = float(-(y * self.coef).sum() / 2 - k * volume)
        return value if math.isfinite(value) else -math.inf

    def gradient(self, covariance: Covariance) -> Array:
        """½ Σ (coef coefᵀ − k K⁻¹) ∘ ∂K/∂θ, just after `value`. It overwrites the factor."""
        lapack.dpotri(self.lower, lower=True, overwrite_c=True)
        k = self.coef.shape[1]
        blas.dsyrk(-1 / k, self.coef, 1, self.lower, lower=True, overwrite_c=True)
        np.einsum("ii->i", self.lower)[:] /= 2  # the triangle stands for both halves
        return -k * np.sum([covariance.gradient(*strip) for strip in self.strips], axis=0)
