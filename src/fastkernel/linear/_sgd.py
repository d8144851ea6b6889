"""Linear classifiers by stochastic gradient descent."""

import math
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._checks import check_number, check_option
from .._core import Array
from .._core.online import Loss, Rule, Schedule
from ..serving._probabilities import rest_probabilities
from ._online import OnlineClassifier

LOSSES = {
    "hinge": Loss.HINGE,
    "squared_hinge": Loss.SQUARED_HINGE,
    "log_loss": Loss.LOG_LOSS,
    "modified_huber": Loss.MODIFIED_HUBER,
    "perceptron": Loss.PERCEPTRON,
    "squared_error": Loss.HUBER,  # with an infinite epsilon
    "huber": Loss.HUBER,
    "epsilon_insensitive": Loss.TUBE,
    "squared_epsilon_insensitive": Loss.SQUARED_TUBE,
}
SCHEDULES = {
    "optimal": Schedule.OPTIMAL,
    "constant": Schedule.CONSTANT,
    "adaptive": Schedule.CONSTANT,
    "invscaling": Schedule.INVERSE_SCALING,
    "pa1": Schedule.AGGRESSIVE,
    "pa2": Schedule.SOFT_AGGRESSIVE,
}


class SGDClassifier(OnlineClassifier):
    """Linear classifier by stochastic gradient descent, one against the rest.

    The parameters and attributes are scikit-learn's. `n_jobs` defaults to all usable cores, and a
    `random_state` fixes the result whatever their number.
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 0.01,
        n_jobs: int | None = None,
        random_state: Any = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool | int = False,
        epsilon: float = 0.1,
        learning_rate: str = "optimal",
        power_t: float = 0.5,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.epsilon = epsilon
        self.learning_rate = learning_rate
        self.power_t = power_t

    def _step(self, rule: Rule) -> tuple[Rule, float, bool]:
        check_option("loss", self.loss, LOSSES)
        check_option("learning_rate", self.learning_rate, SCHEDULES)
        check_number("epsilon", self.epsilon, at_least=0)
        check_number("power_t", self.power_t)
        rule = rule._replace(
            loss=LOSSES[self.loss],
            schedule=SCHEDULES[self.learning_rate],
            power=self.power_t,
            epsilon=math.inf if self.loss == "squared_error" else self.epsilon,
        )
        if rule.schedule >= Schedule.AGGRESSIVE and rule.loss != Loss.HINGE:
            raise ValueError(f"learning_rate={self.learning_rate!r} only works with loss='hinge'")
        if rule.schedule != Schedule.OPTIMAL:
            return rule, self.eta0, self.learning_rate == "adaptive"
        if self.alpha == 0:
            raise ValueError("alpha must be > 0, since learning_rate='optimal' divides by it")
        # Bottou's rule: the first step is the size of a typical weight, alpha^(−1/4).
        return rule._replace(offset=self.alpha**-0.75 - 1), 1 / self.alpha, False

    def _has_probabilities(self) -> bool:
        return self.loss in ("log_loss", "modified_huber")

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Each class's probability against the rest, normalised. For two of the losses."""
        return rest_probabilities(self._scores(X), self.loss)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))
