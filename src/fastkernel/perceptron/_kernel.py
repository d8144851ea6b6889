"""The kernel perceptron."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._binding import KernelEstimator, bind, check_input, check_kernel_parameters, scores_of
from .._checks import check_flag, check_memory, check_number
from .._core import Array, thread_count
from .._progress import progress_bar
from .._validation import (
    Labelled,
    all_or_nothing,
    check_batch,
    check_classes,
    one_against_rest,
    seed_of,
)
from ..kernels._gram import KernelLike
from ..kernels._supplied import count, joined, take
from ..linear._base import OneAgainstRest
from ..serving import Expansion
from ..solvers.perceptron import Perceptrons, Trainer, as_weights


class KernelPerceptron(OneAgainstRest, KernelEstimator):
    """The perceptron in a kernel's feature space, one against the rest.

    It predicts with f(x) = Σ αᵢ yᵢ k(xᵢ, x) + b, where αᵢ counts the mistakes on row i.

    Parameters
    ----------
    kernel, gamma, degree, coef0
        As for `SVC`. Any similarity will do, positive definite or not.
    max_iter : int, default=10
        The most epochs. An epoch without a mistake ends the fit sooner.
    shuffle : bool, default=True
    fit_intercept : bool, default=True
    average : bool, default=True
        Predict with the mean of f over all steps, which generalises better than the last f.
    budget : int, optional
        The most vectors to store. Once there are that many, each mistake is projected onto them.
    random_state : int, RandomState or None, default=0
    class_weight : dict, "balanced" or None, default=None
    verbose : bool, default=False
    n_jobs : int, optional
        Threads. The default is all usable cores.

    Attributes
    ----------
    support_ : the stored rows, numbered through the whole stream
    support_vectors_ : those rows, in the container that they came in
    dual_coef_ : array of shape (1 or n_classes, n_support)
        αᵢ yᵢ, or its mean over the steps.
    classes_, intercept_, n_iter_, mistakes_, converged_
        As for `Perceptron`.
    """

    support_vectors_: Any
    _gamma: float

    def __init__(
        self,
        kernel: KernelLike = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        max_iter: int = 10,
        shuffle: bool = True,
        fit_intercept: bool = True,
        average: bool = True,
        budget: int | None = None,
        random_state: Any = 0,
        *,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.fit_intercept = fit_intercept
        self.average = average
        self.budget = budget
        self.random_state = random_state
        self.class_weight = class_weight
        self.verbose = verbose
        self.n_jobs = n_jobs

    def _start(self, n_classes: int) -> None:
        k = len(one_against_rest(n_classes))
        self._learners = Perceptrons(np.zeros((k, 1)), np.zeros((k, 1)), np.zeros(k))
        self.support_, self._seen = np.empty(0, np.intp), 0

    def _learn(self, X: Any, data: Labelled, max_epochs: int) -> None:
        check_kernel_parameters(self)
        for name in ("shuffle", "fit_intercept", "average"):
            check_flag(name, getattr(self, name))
        old, n, last = len(self.support_), count(X), self._learners
        if self.budget is not None:
            check_number("budget", self.budget, at_least=max(old, 1), integer=True)
            size = min(self.budget, old + n)
            check_memory(32.0 * size * size, f"budget={self.budget}", "Lower it, or pass None.")
        # The stored vectors come first, then the batch. gamma stays what the first batch made it.
        pool, settled = joined(self.support_vectors_, X) if old else X, copy(self)
        settled.gamma = self._gamma if self._seen else self.gamma
        operator, self._gamma = bind(
            settled, pool, data.sample_weight, thread_count(self.n_jobs), svm=False
        )

        positives = one_against_rest(len(data.classes))[:, None]
        steps = np.where(
            data.labels == positives, data.class_weights[positives], -data.rest_weight()
        )
        steps = steps * (1.0 if data.sample_weight is None else data.sample_weight)
        coef, lag = (np.insert(values, [old] * n, 0, axis=1) for values in (last.coef, last.lag))
        inverse = last.inverse if self.budget == old else None
        learners = Perceptrons(coef, lag, last.clock.copy(), inverse)
        steps = np.pad(steps, ((0, 0), (old, 0)))
        trainer = Trainer(operator, learners, steps, float(self.fit_intercept), self.budget, old)
        seed = (seed_of(self.random_state) + self._seen) % 2**32 if self.shuffle else None
        with progress_bar(self.verbose, "KernelPerceptron", max_epochs) as progress:
            mistakes = trainer.train(
                old + np.flatnonzero(data.labels >= 0), seed, max_epochs, progress
            )

        kept = np.append(trainer.stored, -1)
        learners.coef, learners.lag = coef[:, kept], lag[:, kept]
        final = learners.coef - self.average * learners.lag / learners.clock[:, None]
        self.support_ = np.r_[self.support_, self._seen + np.arange(n)][trainer.stored]
        stores_rows = self.kernel != "precomputed"
        self.support_vectors_ = take(pool, trainer.stored) if stores_rows else np.empty((0, 0))
        self.classes_, self.dual_coef_, self.intercept_ = data.classes, final[:, :-1], final[:, -1]
        self.n_iter_, self.mistakes_ = len(mistakes), mistakes.sum(axis=1)
        self.converged_ = not mistakes[-1].any()
        self._learners, self._seen = learners, self._seen + n
        basis = operator.restrict(trainer.stored)
        self._model = Expansion(basis, as_weights(self.dual_coef_), self.intercept_)

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run epochs from f = 0. A sample weight multiplies the step for a mistake on its row."""
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        X = check_input(self, X)
        data = check_classes(self, y, sample_weight, count(X))
        self._start(len(data.classes))
        self._learn(X, data, self.max_iter)
        return self

    def _streams(self) -> bool:
        return self.kernel != "precomputed"

    @available_if(_streams)
    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch over a batch. The first call needs all the `classes` of the stream."""
        first = not hasattr(self, "classes_")
        X = check_input(self, X, None if first else self._model.basis)
        data = check_batch(self, y, classes, sample_weight, count(X))
        if first:
            self._start(len(data.classes))
        self._learn(X, data, 1)
        return self

    def _scores(self, X: Any) -> Array:
        return scores_of(self, X)
