"""Covariance functions: kernels with white noise, a length scale for each feature, and gradients.

A gradient is Σ weights ∘ ∂K/∂θ for each log-hyperparameter θ in turn, so ∂K/∂θ is never stored.
With `shared`, which gradients assume, B starts with the rows of A.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Array, Function, Step
from ..kernels._computed import ComputedOperator
from ..kernels._data import as_rows, dense, prefers_sparse
from ..kernels._supplied import CallableOperator, count
from .dense import product

Values = Array | float  # a number stands for a block full of it


def _total(weights: Array, values: Values) -> float:
    return float(np.einsum("ij,ij", weights, values) if np.ndim(values) else weights.sum() * values)


class Covariance(ABC):
    @abstractmethod
    def values(self, A: Any, B: Any, shared: bool) -> Values: ...

    @abstractmethod
    def diagonal(self, A: Any) -> Values: ...

    def gradient(self, weights: Array, A: Any, B: Any) -> list[float]:
        return []

    def __call__(self, A: Any, B: Any, shared: bool = False) -> Array:
        values = self.values(A, B, shared)
        return values if isinstance(values, np.ndarray) else np.full((count(A), count(B)), values)


@dataclass
class Constant(Covariance):
    """Or, if `white`, that much noise on each row by itself."""

    level: float
    power: int  # of the hyperparameter that the level is; 0 if it is fixed
    white: bool = False

    def values(self, A: Any, B: Any, shared: bool) -> Values:
        if not self.white:
            return self.level
        if not shared:
            return 0.0
        values = np.zeros((count(A), count(B)))
        np.fill_diagonal(values, self.level)
        return values

    def diagonal(self, A: Any) -> Values:
        return self.level

    def gradient(self, weights: Array, A: Any, B: Any) -> list[float]:
        total = np.trace(weights) if self.white else weights.sum()
        return [self.power * self.level * total] if self.power else []


@dataclass
class Supplied(Covariance):
    function: Callable[[Any, Any], Any]

    def values(self, A: Any, B: Any, shared: bool) -> Values:
        rows, columns = np.arange(count(A)), np.arange(count(B))
        return CallableOperator(self.function, A, B).block(rows, columns)

    def diagonal(self, A: Any) -> Values:
        return CallableOperator(self.function, A).diagonal(np.arange(count(A)))


@dataclass
class Computed(Covariance):
    """A built-in kernel f(a t), where t sums over features that are divided by their `scales`."""

    step: Step
    power: int  # of the hyperparameter that `a`, or each feature's share of t, is proportional to
    scales: Array | None = None

    def _stretched(self, A: Any, B: Any) -> tuple[Any, Any]:
        if self.scales is None:
            return A, B
        A, B = dense(A), dense(B)
        origin = A[0].astype(np.float64)  # dividing an offset would round the differences
        return (A - origin) / self.scales, (B - origin) / self.scales

    @staticmethod
    def _operator(step: Step, A: Any) -> ComputedOperator:
        # Covariance matrices are nearly singular, so distances may lose no digits.
        return ComputedOperator([step], as_rows(A, np.float64, prefers_sparse(A)), cancellation=0)

    def _block(self, step: Step, A: Any, B: Any) -> Array:
        operator = self._operator(step, A).against(B)
        return operator.block(np.arange(count(A)), np.arange(count(B)))

    def values(self, A: Any, B: Any, shared: bool) -> Values:
        return self._block(self.step, *self._stretched(A, B))

    def diagonal(self, A: Any) -> Values:
        return self._operator(self.step, A).against(A).diagonal(np.arange(count(A)))

    def _slopes(self, A: Any, B: Any) -> Array:
        """∂f / ∂(a t), which is itself a built-in kernel or nearly."""
        function, _, _, b, c = step = self.step
        if function == Function.EXP:
            return self._block(step, A, B)
        if function == Function.TANH:
            return 1 - self._block(step, A, B) ** 2
        if function == Function.POWER:
            return c * self._block(step._replace(c=c - 1 if c else 0), A, B)
        if b:  # p(r) exp(−r) has the slope ((2c − 1) − c r) exp(−r) / 2 in r²
            slopes = self._block(step._replace(b=c / (1 - 2 * c), c=0), A, B)
            return slopes * (c - 0.5)
        r = np.sqrt(self._sums(A, B))
        return np.divide(np.exp(-r), -2 * r, out=np.zeros(r.shape), where=r > 0)

    def _sums(self, A: Any, B: Any) -> Array:
        return self._block(Step(Function.POWER, self.step.metric, self.step.a, c=1), A, B)

    def gradient(self, weights: Array, A: Any, B: Any) -> list[float]:
        if not self.power:
            return []
        A, B = self._stretched(A, B)
        pulls = self._slopes(A, B)
        pulls *= weights
        if self.scales is None:
            return [self.power * _total(pulls, self._sums(A, B))]
        np.fill_diagonal(pulls, 0)  # it adds only rounding to Σ pulls (a − b)²
        squares = np.einsum("i,ij,ij->j", pulls.sum(axis=0), B, B)
        squares += (A * (pulls.sum(axis=1)[:, None] * A - 2 * product(pulls, B))).sum(axis=0)
        return list(self.power * self.step.a * squares)


@dataclass
class Added(Covariance):
    first: Covariance
    second: Covariance

    def values(self, A: Any, B: Any, shared: bool) -> Values:
        return self.first.values(A, B, shared) + self.second.values(A, B, shared)

    def diagonal(self, A: Any) -> Values:
        return self.first.diagonal(A) + self.second.diagonal(A)

    def gradient(self, weights: Array, A: Any, B: Any) -> list[float]:
        return self.first.gradient(weights, A, B) + self.second.gradient(weights, A, B)


@dataclass
class Multiplied(Covariance):
    first: Covariance
    second: Covariance

    def values(self, A: Any, B: Any, shared: bool) -> Values:
        return self.first.values(A, B, shared) * self.second.values(A, B, shared)

    def diagonal(self, A: Any) -> Values:
        return self.first.diagonal(A) * self.second.diagonal(A)

    def gradient(self, weights: Array, A: Any, B: Any) -> list[float]:
        first = self.first
        if isinstance(first, Constant) and not first.white:  # the usual case, in fewer passes
            own = [first.power * _total(weights, self.second.values(A, B, True))] * bool(
                first.power
            )
            return [first.level * entry for entry in own + self.second.gradient(weights, A, B)]
        return [
            entry
            for one, other in ((self.first, self.second), (self.second, self.first))
            for entry in one.gradient(weights * other.values(A, B, True), A, B)
        ]


@dataclass
class Raised(Covariance):
    base: Covariance
    exponent: float

    def values(self, A: Any, B: Any, shared: bool) -> Values:
        return self.base.values(A, B, shared) ** self.exponent

    def diagonal(self, A: Any) -> Values:
        return self.base.diagonal(A) ** self.exponent

    def gradient(self, weights: Array, A: Any, B: Any) -> list[float]:
        base = self.base(A, B, True)
        slopes = np.power(
            base, self.exponent - 1.0, where=(base != 0) | (self.exponent >= 1), out=base
        )
        return self.base.gradient(self.exponent * weights * slopes, A, B)
