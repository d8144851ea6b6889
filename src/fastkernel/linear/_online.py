"""Fitting and streaming, for the linear classifiers that learn one row at a time."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split

from .._checks import check_flag, check_number, check_option, user_level
from .._core import Array, thread_count
from .._core.online import Field, Learners, Loss, Rule, Schedule
from .._progress import progress_bar
from .._validation import (
    Labelled,
    all_or_nothing,
    check_batch,
    check_classes,
    check_features,
    one_against_rest,
    seed_of,
)
from ..kernels._data import (
    Matrix,
    as_rows,
    check_finite,
    check_rows,
    dense,
    prefers_sparse,
)
from ..solvers.sgd import History, Pass, Stopping, train
from ._base import LinearClassifier


class OnlineClassifier(LinearClassifier):
    """Subclasses have scikit-learn's parameters, and say what a step is in `_step`."""

    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    verbose: bool | int
    eta0: float
    n_jobs: int | None
    random_state: Any
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    class_weight: Any
    warm_start: bool
    average: bool | int

    def _step(self, rule: Rule) -> tuple[Rule, float, bool]:
        """The rule with its loss and schedule set; eta; and whether eta adapts."""
        raise NotImplementedError

    def _note(self, history: History) -> None:
        self.n_iter_ = len(history.mistakes)

    def _rule(self) -> tuple[Rule, float, bool]:
        check_option("penalty", self.penalty, ("l2", "l1", "elasticnet", None))
        check_number("alpha", self.alpha, at_least=0)
        check_number("eta0", self.eta0, above=0)
        check_number("max_iter", self.max_iter, at_least=1, integer=True)
        check_number("n_iter_no_change", self.n_iter_no_change, at_least=1, integer=True)
        check_number("validation_fraction", self.validation_fraction, above=0, at_most=1)
        check_number("average", self.average + 0 if self.average else 0, at_least=0, integer=True)
        for name in ("fit_intercept", "shuffle", "early_stopping", "warm_start"):
            check_flag(name, getattr(self, name))
        if self.tol is not None:
            check_number("tol", self.tol, at_least=0)
        if self.penalty == "elasticnet":
            check_number("l1_ratio", self.l1_ratio, at_least=0, at_most=1)
        share = {"l1": 1, "elasticnet": self.l1_ratio}.get(self.penalty or "") or 0
        alpha = self.alpha if self.penalty else 0
        rule = Rule(
            Loss.PERCEPTRON, Schedule.CONSTANT, l2=alpha * (1 - share), l1=alpha * share, power=0,
            offset=0, epsilon=0, average_from=float(self.average or math.inf),
            fit_intercept=bool(self.fit_intercept), track_loss=self.tol is not None,
        )  # fmt: skip
        return self._step(rule)

    def _start(self, n_classes: int, coef: Any, intercept: Any) -> None:
        positives = one_against_rest(n_classes)
        table = np.zeros((len(positives), len(Field)))
        weights = np.zeros((len(positives), self.n_features_in_))
        table[:, Field.LABEL], table[:, Field.SCALE] = positives, 1
        targets = {"coef_init": weights, "intercept_init": table[:, Field.INTERCEPT]}
        for (name, target), given in zip(targets.items(), (coef, intercept), strict=True):
            if given is not None:
                given = np.asarray(dense(given), float)
                if given.squeeze().shape != target.squeeze().shape:
                    raise ValueError(
                        f"{name}, or the warm start, has shape {given.shape}, which does not "
                        f"match the data's {target.shape}"
                    )
                check_finite(given, name)
                target[:] = given.reshape(target.shape)
        self._learners = Learners(table, weights, None, None)
        self._n_averaged, self.t_ = np.zeros(len(positives)), 1.0

    def _pass(self, X: Matrix, data: Labelled, seed: int) -> Pass:
        sparse, single = prefers_sparse(X), X.dtype == np.float32
        rows = as_rows(X, np.float32 if single else np.float64, sparse)
        if single and not np.isfinite(rows.norms).all():
            rows = as_rows(X, np.float64, sparse)
        check_rows(rows, "X")
        training, validation = np.flatnonzero(data.labels >= 0), None
        if self.early_stopping:
            training, validation = train_test_split(
                training,
                test_size=self.validation_fraction,
                stratify=data.labels[training],
                random_state=seed,
            )
            training.sort()
        weights = np.ones(X.shape[0]) if data.sample_weight is None else data.sample_weight.copy()
        return Pass(
            rows, data.labels, weights, training, validation, seed if self.shuffle else None
        )

    def _learn(self, X: Matrix, data: Labelled, max_epochs: int, tol: float | None) -> History:
        rule, eta, adaptive = self._rule()
        # Each batch of a stream gets its own order.
        task = self._pass(X, data, (seed_of(self.random_state) + int(self.t_) - 1) % 2**32)
        table, weights, sums, paid = self._learners
        table = table.copy()
        table[:, Field.ETA] = eta
        table[:, Field.POSITIVE_WEIGHT] = data.class_weights[one_against_rest(len(data.classes))]
        table[:, Field.NEGATIVE_WEIGHT] = data.rest_weight()
        sums = np.zeros_like(weights) if self.average and sums is None else sums
        paid = np.zeros_like(weights) if rule.l1 and paid is None else paid
        stopping = Stopping(max_epochs, tol, self.n_iter_no_change, adaptive)
        with progress_bar(self.verbose, type(self).__name__, len(table)) as progress:
            self._learners, history = train(
                Learners(table, weights, sums, paid), rule, task, self.t_, stopping,
                thread_count(self.n_jobs), progress,
            )  # fmt: skip

        ends = self.t_ + history.epochs * len(task.training)
        averaged = np.maximum(ends - max(self.t_, rule.average_from), 0)
        self._n_averaged, self.t_ = self._n_averaged + averaged, float(ends.max())
        table, weights, sums, _ = self._learners
        self.classes_, self.coef_, self.intercept_ = (
            data.classes,
            weights,
            table[:, Field.INTERCEPT],
        )
        if self.average and sums is not None:
            steps, some = np.maximum(self._n_averaged, 1), self._n_averaged > 0
            self.coef_ = np.where(some[:, None], sums / steps[:, None], weights)
            self.intercept_ = np.where(some, table[:, Field.INTERCEPT_SUM] / steps, self.intercept_)
        self._note(history)
        return history

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Run epochs from zero, or from the given or (with `warm_start`) the last weights."""
        X = check_features(self, X, reset=True)
        data = check_classes(self, y, sample_weight, X.shape[0])
        if self.warm_start and hasattr(self, "coef_"):
            coef_init = self.coef_ if coef_init is None else coef_init
            intercept_init = self.intercept_ if intercept_init is None else intercept_init
        self._start(len(data.classes), coef_init, intercept_init)
        history = self._learn(X, data, self.max_iter, self.tol)
        if self.tol is not None and not history.stopped.all():
            warnings.warn(
                f"{type(self).__name__} reached max_iter={self.max_iter} while still improving by "
                f"more than tol={self.tol:g}, with {history.mistakes[-1].sum()} mistakes in its "
                "last epoch.",
                ConvergenceWarning,
                stacklevel=user_level(),
            )
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch over a batch. The first call needs all the `classes` of the stream."""
        if self.early_stopping:
            raise ValueError("early_stopping should be False with partial_fit")
        first = not hasattr(self, "classes_")
        X = check_features(self, X, reset=first)
        data = check_batch(self, y, classes, sample_weight, X.shape[0])
        if first:
            self._start(len(data.classes), None, None)
        elif not self.average:  # the user may have set them
            self._resume(self.densify().coef_, self.intercept_)
        self._learn(X, data, 1, None)
        return self

    def _resume(self, coef: Array, intercept: Array) -> None:
        table = self._learners.table.copy()
        table[:, Field.INTERCEPT] = intercept
        weights = np.asarray(coef, float).reshape(self._learners.weights.shape)
        self._learners = self._learners._replace(table=table, weights=weights)
