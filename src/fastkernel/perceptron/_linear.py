"""The perceptron."""

from typing import Any

from .._core.online import Rule
from ..linear._online import OnlineClassifier
from ..solvers.sgd import History


class Perceptron(OnlineClassifier):
    """The perceptron, one against the rest: from w = 0, add y·x for each row with y·g(x) ≤ 0.

    The parameters are scikit-learn's, and `average` is as in `SGDClassifier`. An epoch without a
    mistake ends the fit; with `tol=None`, only that or `max_iter` does. A score of exactly 0 is a
    mistake in training, and predicts the first class.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, t_, n_features_in_, feature_names_in_
        As in scikit-learn.
    mistakes_ : array of shape (n_iter_,)
        The mistakes of each epoch, added over the classes.
    converged_ : bool
        Whether every class's last epoch had none.
    """

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: bool | int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: dict[Any, float] | str | None = None,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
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

    def _step(self, rule: Rule) -> tuple[Rule, float, bool]:
        return rule, self.eta0, False

    def _note(self, history: History) -> None:
        super()._note(history)
        self.mistakes_ = history.mistakes.sum(axis=1)
        self.converged_ = not history.mistakes[history.epochs - 1].diagonal().any()
