"""Kernel least mean squares and kernel recursive least squares."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._binding import KernelEstimator, check_input, kernel_of, operator_on, scores_of
from .._checks import check_memory, check_number
from .._core import Array, Weights, thread_count
from .._progress import progress_bar
from .._validation import all_or_nothing, check_targets
from ..kernels._gram import KernelLike
from ..kernels._operator import Operator
from ..kernels._supplied import count, joined, take
from ..serving import Expansion
from ..solvers.filters import LeastSquares, least_mean_squares
from ..solvers.limits import Progress


class Filter(RegressorMixin, KernelEstimator):
    budget: int | None
    verbose: bool | int
    n_jobs: int | None
    support_vectors_: Any

    def _adapt(
        self, operator: Operator, targets: Array, budget: int, progress: Progress
    ) -> tuple[Array, Array]:
        """The centres, among the operator's rows, and their coefficients."""
        raise NotImplementedError

    def _learn(self, X: Any, y: Any, first: bool) -> None:
        X = check_input(self, X, None if first else self._model.basis)
        targets = check_targets(self, y, count(X))
        if first:
            self.support_, self.dual_coef_, self.n_samples_seen_ = np.empty(0, int), np.empty(0), 0
        old, n = len(self.support_), len(targets)
        check_number("budget", self.budget, at_least=max(old, 1), integer=True, optional=True)
        pool = joined(self.support_vectors_, X) if old else X
        operator = operator_on(kernel_of(self, X), pool, thread_count(self.n_jobs))
        if old and getattr(operator, "steps", 0) != getattr(self._model.basis, "steps", 0):
            raise ValueError("The kernel and its parameters cannot change within a stream")
        with progress_bar(self.verbose, type(self).__name__, n) as progress:
            budget = min(self.budget or old + n, old + n)
            centres, self.dual_coef_ = self._adapt(operator, targets, budget, progress)
        if not np.isfinite(self.dual_coef_).all():
            raise ValueError(
                f"{type(self).__name__} diverged. Use a positive definite kernel, and a lower "
                "learning_rate or a higher alpha."
            )
        self.support_ = np.append(self.support_, centres[old:] - old + self.n_samples_seen_)
        self.support_vectors_ = np.empty((0, 0)) if operator.stored else take(pool, centres)
        self.n_samples_seen_ += n
        self._model: Expansion = Expansion(
            operator.restrict(centres), Weights(self.dual_coef_), np.zeros(1)
        )

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh, and learn the rows once each, in order."""
        self._learn(X, y, first=True)
        return self

    @available_if(lambda self: self.kernel != "precomputed")
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn the next rows of a stream. Where the batches end changes only rounding."""
        self._learn(X, y, first=not hasattr(self, "_model"))
        return self

    def predict(self, X: Any) -> Array:
        """The current function at each row."""
        return scores_of(self, X)[:, 0]


class KernelLMS(Filter):
    """Quantised kernel least mean squares (Chen, Zhao, Zhu and Príncipe, 2012).

    Each row adds learning_rate × its error to a coefficient: its nearest centre's if that is near,
    and otherwise that of a new centre. The step is divided by k(x, x), which is 1 for the RBF.

    Parameters
    ----------
    learning_rate : float in (0, 2], default=0.5
    quantization : float, default=0.3
        What counts as near: a distance in the kernel's feature space, √(2 − 2 k) for the RBF.
    budget : int or None, default=2000
        The most centres. Once there are that many, every row goes to its nearest.
    kernel : name, kernel object, function k(A, B) or "precomputed", default="rbf"
    gamma, degree, coef0, verbose, n_jobs
        As for `KernelRidge`.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_
        The centres' numbers in the whole stream, their rows, and their coefficients.
    errors_ : array
        For each row of the last batch, y less the prediction just before it was learnt.
    n_samples_seen_ : int
    """

    def __init__(
        self,
        learning_rate: float = 0.5,
        *,
        quantization: float = 0.3,
        budget: int | None = 2000,
        kernel: KernelLike = "rbf",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.quantization = quantization
        self.budget = budget
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _adapt(
        self, operator: Operator, targets: Array, budget: int, progress: Progress
    ) -> tuple[Array, Array]:
        check_number("learning_rate", self.learning_rate, above=0, at_most=2)
        check_number("quantization", self.quantization, at_least=0)
        step, radius = float(self.learning_rate), float(self.quantization)
        with np.errstate(all="ignore"):  # divergence is reported afterwards
            centres, coef, self.errors_ = least_mean_squares(
                operator, self.dual_coef_, targets, step, radius, budget, progress
            )
        return centres, coef


class KernelRLS(Filter):
    """Kernel recursive least squares (Engel, Mannor and Meir, 2004), with a ridge.

    A row becomes a centre unless the centres nearly span it, and then its projection stands for it.
    With threshold=0 and budget=None, this is `KernelRidge` on all rows so far.

    Parameters
    ----------
    alpha : positive float, default=0.1
        The ridge. It is fixed by the first batch.
    threshold : float in [0, 1], default=0.01
        How much of k(x, x) the centres must leave unexplained, for x to join them. Where k(x, x) is
        under 1, it is a share of that.
    budget : int or None, default=1000
        The most centres. Memory, and the time for a row, grow with its square.

    The other parameters, and the attributes but for `errors_`, are those of `KernelLMS`.
    """

    def __init__(
        self,
        alpha: float = 0.1,
        *,
        threshold: float = 0.01,
        budget: int | None = 1000,
        kernel: KernelLike = "rbf",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.threshold = threshold
        self.budget = budget
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _adapt(
        self, operator: Operator, targets: Array, budget: int, progress: Progress
    ) -> tuple[Array, Array]:
        check_number("alpha", self.alpha, above=0)
        check_number("threshold", self.threshold, at_least=0, at_most=1)
        if not self.threshold:
            check_memory(32.0 * budget**2, f"Keeping {budget} centres", "Set a lower budget.")
        if not self.n_samples_seen_:
            self._state = LeastSquares(float(self.alpha))
        if self.alpha != self._state.alpha:
            raise ValueError(f"alpha was {self._state.alpha}, and cannot change within a stream")
        self._state = copy(self._state)
        centres = self._state.learn(operator, targets, float(self.threshold), budget, progress)
        return centres, self._state.coefficients()
