"""The C-support vector classifier."""

import math
import warnings
from time import perf_counter
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._binding import bind, check_input, check_kernel_parameters
from .._checks import check_flag, check_number, check_option
from .._core import Array, thread_count
from .._progress import progress_bar
from .._validation import all_or_nothing, check_classes
from ..kernels import Linear
from ..kernels._computed import ComputedOperator
from ..kernels._data import is_sparse, to_matrix
from ..kernels._gram import KernelLike
from ..kernels._operator import Operator
from ..kernels._supplied import count
from ..serving import OneAgainstOne, expansion_of
from ..solvers.limits import UNLIMITED_STEPS, Settings
from ..solvers.problems import Status
from ._pairs import PairReport, fit_pairs


def _as_sparse(matrix: Any) -> Any:
    arrays = get_config().get("sparse_interface") == "sparray"
    return (csr_array if arrays else csr_matrix)(matrix, dtype=np.float64)


def _support_vectors(X: Any, support: Array, basis: Operator) -> Any:
    if not isinstance(basis, ComputedOperator):
        return np.empty((0, 0))
    if is_sparse(X):
        return _as_sparse(X[support])
    if basis.sparse or basis.steps == Linear().steps():
        return np.asarray(X[support], np.float64)
    return basis.left.values  # the same rows, so they are held once


class SVC(ClassifierMixin, BaseEstimator):
    """Support vector classifier, one against one, solved to a KKT gap certified in float64.

    Parameters
    ----------
    C : float, default=1.0
        The price of margin violations. `np.inf` is the hard margin.
    kernel : name, kernel object, function k(A, B) or "precomputed", default="rbf"
    degree : int, default=3
    gamma : "scale", "auto" or float, default="scale"
    coef0 : float, default=0.0
        These three serve named kernels. "scale" is 1 / (n_features · X.var()), with rows counted
        by their sample weights, and "auto" is 1 / n_features.
    shrinking : bool, default=True
        Whether to set aside rows far from the margin. It changes only the time.
    tol : float, default=1e-3
        The largest KKT gap accepted.
    cache_size : float, default=1024
        The most MB to spend on stored kernel values. It is taken only as needed.
    class_weight : dict, "balanced" or None, default=None
        Multiplies C for each class.
    verbose : bool, default=False
        Show a progress bar.
    max_iter : int, default=-1
        The most SMO steps for each pair of classes; −1 for no limit.
    decision_function_shape : "ovr" or "ovo", default="ovr"
        A column for each class, or for each pair.
    break_ties : bool, default=False
        Settle tied votes by the scores, and not in favour of the first class.
    random_state : ignored
        The fit is deterministic.
    n_jobs : int, optional
        Threads for fitting and predicting. The default is all usable cores.
    max_time : float, optional
        Seconds after which to stop, with a warning and the best model so far.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_,
    n_iter_, fit_status_, shape_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.
    kkt_gap_ : array of shape (n_pairs,)
        The largest violation of the optimality conditions.
    duality_gap_ : array of shape (n_pairs,)
        The primal objective less the dual one, which bounds the distance of each from the optimum.
    margin_ : array of shape (n_pairs,)
        2 / ‖w‖, in the kernel's feature space.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.max_time = max_time

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _settings(self) -> Settings:
        check_kernel_parameters(self)
        check_number("C", self.C, above=0, infinite=True)
        check_number("tol", self.tol, above=0)
        check_number("cache_size", self.cache_size, above=0)
        check_number("max_iter", self.max_iter, at_least=-1, integer=True)
        check_flag("shrinking", self.shrinking)
        check_flag("break_ties", self.break_ties)
        check_option("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        if self.max_time is not None:
            check_number("max_time", self.max_time, above=0, infinite=True)
        return Settings(
            float(self.tol),
            float(self.cache_size) * 2**20,
            bool(self.shrinking),
            UNLIMITED_STEPS if self.max_iter < 0 else min(int(self.max_iter), UNLIMITED_STEPS),
            perf_counter() + float(self.max_time or math.inf),
        )

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X with labels y. A sample weight multiplies its row's C, like a count."""
        settings = self._settings()
        X = check_input(self, X)
        data = check_classes(self, y, sample_weight, count(X))
        self.classes_, self.class_weight_ = data.classes, data.class_weights
        with np.errstate(all="ignore"):  # ∞ · 0, for a row that is left out
            bounds = float(self.C) * data.weights()
        if not bounds[data.labels >= 0].min() > 0:
            raise ValueError("C times a row's weight underflows to 0; raise C or the weights")
        threads = thread_count(self.n_jobs)
        operator, self._gamma = bind(self, X, data.sample_weight, threads, svm=True)

        n_classes = len(self.classes_)
        with progress_bar(self.verbose, "SVC", math.comb(n_classes, 2)) as settings.progress:
            model = fit_pairs(operator, settings, data.labels, bounds)
        report = model.report
        self._check_convergence(report)

        expansion = expansion_of(operator, model.support, model.weights, report.intercept)
        self._model = OneAgainstOne(expansion, self.classes_)
        sign = -1 if n_classes == 2 else 1  # scikit-learn scores a lone pair for its second class
        self.dual_coef_, self.intercept_ = sign * model.dual_coef, sign * expansion.intercept
        self.support_ = model.support.astype(np.int32)
        self.n_support_ = model.n_support.astype(np.int32)
        self.support_vectors_ = _support_vectors(X, model.support, expansion.basis)
        if is_sparse(self.support_vectors_):
            self.dual_coef_ = _as_sparse(self.dual_coef_)
        self.kkt_gap_, self.duality_gap_ = report.kkt_gap, report.duality_gap
        self._squared_norms = report.squared_norm
        self.n_iter_ = np.minimum(report.steps, 2**31 - 1).astype(np.int32)
        self.fit_status_ = int(report.status.any())
        self.shape_fit_ = getattr(X, "shape", (count(X),))
        return self

    def _check_convergence(self, report: PairReport) -> None:
        if not report.status.any():
            return
        worst = int(
            np.argmax(np.where(report.status, np.nan_to_num(report.kkt_gap, nan=1e308), -1))
        )
        gap, noise = report.kkt_gap[worst], report.noise[worst]
        first, second = self.classes_[np.transpose(np.triu_indices(len(self.classes_), 1))[worst]]
        pair = f"classes {first} and {second}"
        cause = {
            Status.MAX_ITER: f"it reached max_iter={self.max_iter}",
            Status.MAX_TIME: f"it reached max_time={self.max_time}",
            Status.BEYOND_FLOAT64: (
                f"float64 rounding of the kernel sums is about {noise:.2g}. Standardise X, lower "
                "C, gamma or degree, or raise tol"
            ),
        }[report.status[worst]]
        lost = report.status[worst] == Status.BEYOND_FLOAT64 and not gap + noise < 1
        if math.inf == self.C and lost:
            raise ValueError(
                f"C=inf asks for a hard margin, but this kernel cannot separate {pair} by any "
                "margin that float64 can resolve. Use a finite C, or a more flexible kernel."
            )
        if not np.isfinite([gap, noise, *report.intercept]).all():
            raise ValueError(f"The solution for {pair} overflows float64. Lower C or rescale X.")
        warnings.warn(
            f"SVC stopped at a KKT gap of {gap:.3g} for {pair}, and could not certify "
            f"tol={self.tol:g}: {cause}.",
            ConvergenceWarning,
            stacklevel=4,
        )

    def _checked(self, X: Any) -> Any:
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        return check_input(self, X, self._model.expansion.basis)

    def decision_function(self, X: Any) -> Array:
        """Scores: one a row for two classes, otherwise as `decision_function_shape` says."""
        X, threads = self._checked(X), thread_count(self.n_jobs)
        if len(self.classes_) == 2:
            return -self._model.expansion.all_scores(X, threads)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._model.expansion.all_scores(X, threads)
        return self._model.class_scores(X, threads)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs, for each row."""
        X, threads = self._checked(X), thread_count(self.n_jobs)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.break_ties and len(self.classes_) > 2:
            return self.classes_.take(self._model.class_scores(X, threads).argmax(axis=1))
        return self._model.predict(X, threads)

    @property
    def margin_(self) -> Array:
        """2 / ‖w‖ for each pair. After a large fit, first use costs n_support² kernel values."""
        check_is_fitted(self, "_model")
        squares, threads = self._squared_norms, thread_count(self.n_jobs)
        if np.isnan(squares).any():
            squares = squares.copy()
            for k in np.flatnonzero(np.isnan(squares)):
                squares[k] = max(self._model.expansion.squared_norm(int(k), threads), 0)
            self._squared_norms = squares
        with np.errstate(divide="ignore"):
            return 2 / np.sqrt(squares)

    @property
    def coef_(self) -> Any:
        """Each pair's w, for the linear kernel. It is read-only."""
        if self.kernel not in ("linear", Linear()):
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self)
        expansion = self._model.expansion
        assert isinstance(expansion.basis, ComputedOperator)
        weights, vectors = expansion.weights.as_matrix().T, to_matrix(expansion.basis.left)
        coef: Any = (-1 if len(self.classes_) == 2 else 1) * (weights @ vectors)
        if is_sparse(self.support_vectors_):
            coef = _as_sparse(coef)
        elif is_sparse(coef):
            coef = coef.toarray()
        (coef.data if is_sparse(coef) else coef).flags.writeable = False
        return coef
