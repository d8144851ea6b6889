"""Linear support vector classification and regression."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._checks import check_flag, check_number, check_option, user_level
from .._core import Array, thread_count
from .._progress import progress_bar
from .._validation import (
    all_or_nothing,
    check_classes,
    check_features,
    check_sample_weight,
    check_targets,
    one_against_rest,
    seed_of,
)
from ..kernels._data import (
    Matrix,
    as_rows,
    check_rows,
    is_sparse,
    prefers_sparse,
    without_empty_columns,
    without_offsets,
)
from ..serving import linear_scores
from ..solvers.linear import Design, LinearProblem, LinearSolution, Options, solve_many
from ._base import LinearClassifier


def _check_parameters(model: Any) -> None:
    check_number("tol", model.tol, above=0)
    check_number("max_iter", model.max_iter, at_least=1, integer=True)
    check_flag("fit_intercept", model.fit_intercept)
    check_option("dual", model.dual, ("auto", True, False))
    if model.intercept_scaling is not None:
        check_number("intercept_scaling", model.intercept_scaling, above=0)


def _fit(
    model: Any, X: Matrix, used: Array, n_problems: int, pose: Callable[[int, bool], LinearProblem]
) -> None:
    """Solve pose(k, whether the intercept is free) on the rows in use, and set the attributes."""
    layout = prefers_sparse(X)
    data = as_rows(X, np.float64, layout)
    check_rows(data, "X")
    scaling = model.intercept_scaling if model.fit_intercept else None
    free, centre = bool(model.fit_intercept and scaling is None), None
    if scaling or not used.all():
        X = X if used.all() else X[used.nonzero()[0]]
        if scaling:  # the intercept is one more weight, on a constant feature
            column = np.full((X.shape[0], 1), float(scaling))
            X = sparse.hstack([X, column], "csr") if is_sparse(X) else np.hstack([X, column])
        data = as_rows(X, np.float64, layout)
    width, (data, features) = data.n_features, without_empty_columns(data)
    if free:
        data, centre = without_offsets(data)

    with progress_bar(model.verbose, type(model).__name__, n_problems) as progress:
        dual = None if model.dual == "auto" else bool(model.dual)
        options = Options(model.tol, model.max_iter, dual, seed_of(model.random_state or 0))
        found = solve_many(
            Design(data), lambda k: pose(k, free), n_problems, options,
            thread_count(model.n_jobs), progress,
        )  # fmt: skip
    _check_convergence(model, found)

    coef, intercept = np.array([one.w for one in found]), np.array([one.b for one in found], float)
    intercept -= 0 if centre is None else coef @ centre
    if features is not None:
        narrow, coef = coef, np.zeros((len(coef), width))
        coef[:, features] = narrow
    if scaling:
        coef, intercept = coef[:, :-1].copy(), coef[:, -1] * scaling
    model.coef_, model.intercept_ = coef, intercept
    model.objective_ = np.array([one.objective for one in found])
    model.duality_gap_ = np.array([one.gap for one in found])
    model.n_iter_ = max(one.steps for one in found)
    with np.errstate(divide="ignore"):
        model.margin_ = 2 / np.sqrt(np.einsum("ij,ij->i", coef, coef))


def _check_convergence(model: Any, found: list[LinearSolution]) -> None:
    for one in found:
        if one.within(model.tol):
            continue
        out_of_steps = one.steps >= model.max_iter
        if one.objective == math.inf and math.inf == model.C:
            raise ValueError(
                "C=inf asks for a hard margin, but "
                + (
                    f"no separating hyperplane was found in max_iter={model.max_iter} steps."
                    if out_of_steps
                    else "a hyperplane cannot separate the classes by any margin that float64 "
                    "can resolve. Use a finite C."
                )
            )
        if not np.isfinite([one.objective, one.gap]).all():
            raise ValueError("The solution overflows float64. Lower C or rescale X.")
        cause = (
            f"it reached max_iter={model.max_iter}"
            if out_of_steps
            else "float64 rounding hides any further progress. Standardise X, lower C or raise tol"
        )
        warnings.warn(
            f"{type(model).__name__} stopped at a relative duality gap of "
            f"{one.gap / one.objective:.3g}, above tol={model.tol:g}: {cause}.",
            ConvergenceWarning,
            stacklevel=user_level(),
        )
        return


class LinearSVC(LinearClassifier):
    """Linear support vector classifier, one against the rest, with a certified duality gap.

    Parameters
    ----------
    penalty : "l2" or "l1", default="l2"
    loss : "squared_hinge" or "hinge", default="squared_hinge"
        The hinge needs the L2 penalty.
    dual : "auto" or bool, default="auto"
        Whether to try dual coordinate descent before Newton's method. It changes only the time.
    tol : float, default=1e-4
        The largest duality gap accepted, relative to the objective.
    C : float, default=1.0
        The price of margin violations. `np.inf` is the hard margin.
    multi_class : "ovr"
    fit_intercept : bool, default=True
    intercept_scaling : float, optional
        By default the intercept is not penalised. A number makes it the weight of a constant
        feature of that size, as in LIBLINEAR.
    class_weight : dict, "balanced" or None, default=None
    verbose : bool, default=False
        Show a progress bar.
    random_state : int or RandomState, optional
        Seeds the order of coordinate descent. The default is a fixed seed.
    max_iter : int, default=1000
        The most Newton steps and passes of coordinate descent, together, for each class.
    n_jobs : int, optional
        Threads for coordinate descent on several classes. Newton's method uses BLAS's threads.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, duality_gap_, margin_ : arrays with a value for each row of `coef_`
        The primal objective, a bound on its distance from the optimum, and 2 / ‖w‖.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X with labels y. A sample weight multiplies its row's C, like a count."""
        _check_parameters(self)
        check_option("penalty", self.penalty, ("l2", "l1"))
        check_option("loss", self.loss, ("squared_hinge", "hinge"))
        check_number("C", self.C, above=0, infinite=self.penalty == "l2")
        if self.multi_class == "crammer_singer":
            raise ValueError("multi_class='crammer_singer' is not supported; use 'ovr'")
        check_option("multi_class", self.multi_class, ("ovr",))
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError(
                "The combination of penalty='l1' and loss='hinge' is not supported; use "
                "loss='squared_hinge'"
            )
        X = check_features(self, X, reset=True)
        data = check_classes(self, y, sample_weight, X.shape[0])
        self.classes_, used = data.classes, data.labels >= 0
        positives = one_against_rest(len(data.classes))

        def pose(k: int, intercept: bool) -> LinearProblem:
            positive = (data.labels == positives[k])[used]
            own = data.class_weights[positives[k]]
            prices = np.where(positive, own, data.rest_weight()) * float(self.C)
            if data.sample_weight is not None:
                prices *= data.sample_weight[used]
            y = 2.0 * positive - 1
            squared, l1 = self.loss == "squared_hinge", self.penalty == "l1"
            return LinearProblem(y, prices, y, squared, 0.0, intercept, l1)

        _fit(self, X, used, len(positives), pose)
        return self


class LinearSVR(RegressorMixin, BaseEstimator):
    """Linear support vector regression, with a certified duality gap.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : "epsilon_insensitive" or "squared_epsilon_insensitive", default="epsilon_insensitive"
    tol, C, fit_intercept, intercept_scaling, dual, verbose, random_state, max_iter
        As for `LinearSVC`, except that C is finite.

    Attributes
    ----------
    coef_, intercept_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    objective_, duality_gap_, margin_ : arrays of one value
        As for `LinearSVC`.
    """

    n_jobs = 1  # there is one problem
    coef_: Array
    intercept_: Array

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X with targets y. A sample weight multiplies its row's C, like a count."""
        _check_parameters(self)
        check_option("loss", self.loss, ("epsilon_insensitive", "squared_epsilon_insensitive"))
        check_number("C", self.C, above=0)
        check_number("epsilon", self.epsilon, at_least=0)
        X = check_features(self, X, reset=True)
        targets = check_targets(self, y, X.shape[0])
        weights = check_sample_weight(sample_weight, len(targets))
        weights = np.ones(len(targets)) if weights is None else weights
        used, squared, centre = weights > 0, self.loss != "epsilon_insensitive", 0.0
        if self.fit_intercept and self.intercept_scaling is None:
            centre = float(np.median(targets[used]))

        def pose(_: int, intercept: bool) -> LinearProblem:
            prices, epsilon = float(self.C) * weights[used], float(self.epsilon)
            return LinearProblem(targets[used] - centre, prices, None, squared, epsilon, intercept)

        _fit(self, X, used, 1, pose)
        self.coef_, self.intercept_ = self.coef_[0], self.intercept_ + centre
        return self

    def predict(self, X: Any) -> Array:
        """X · coef_ + intercept_."""
        check_is_fitted(self, "coef_")
        X = check_features(self, X, reset=False, canonical=False)
        return linear_scores(X, self.coef_[None], self.intercept_)[:, 0]
