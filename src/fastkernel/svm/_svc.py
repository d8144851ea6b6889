"""The support vector classifiers."""

import math
from typing import Any

import numpy as np

from .._checks import check_number
from .._validation import Labelled
from ..kernels._gram import KernelLike
from ..solvers.problems import Problems, Solutions, Status
from ._classifier import PairwiseClassifier
from ._formulations import as_c_svc, c_svc, nu_svc
from ._layout import Variables


class SVC(PairwiseClassifier):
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
    probability : bool, default=False
        Calibrate `predict_proba` on five folds. `predict` is then the likeliest class.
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
    random_state : int or RandomState, optional
        Deals the folds for `probability`. The default is a fixed seed.
    n_jobs : int, optional
        Threads for fitting and predicting. The default is all usable cores.
    max_time : float, optional
        Seconds after which to stop, with a warning and the best model so far.
    warm_start : bool, default=False
        Keep each fit's solution, for the next to start from. It changes only the time.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_,
    n_iter_, fit_status_, probA_, probB_, shape_fit_, n_features_in_, feature_names_in_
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
        probability: bool = False,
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
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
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
        self.warm_start = warm_start

    def _price(self) -> float:
        check_number("C", self.C, above=0, infinite=True)
        return float(self.C)

    def _pose(self, variables: Variables) -> Problems:
        return c_svc(variables)

    def _cause(self, status: Status, gap: float, noise: float, problem: int) -> str:
        if math.inf == self.C and status == Status.BEYOND_FLOAT64 and not gap + noise < 1:
            classes = self._subject(problem).removeprefix(" for ")
            raise ValueError(
                f"C=inf asks for a hard margin, but this kernel cannot separate {classes} by any "
                "margin that float64 can resolve. Use a finite C, or a more flexible kernel."
            )
        return super()._cause(status, gap, noise, problem)


class NuSVC(PairwiseClassifier):
    """Support vector classifier in which `nu` takes the place of C.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        In each pair, at most this share of the weight is inside the margin, and at least this
        share is on support vectors. It cannot exceed twice the lighter class's share.

    The other parameters, and the attributes, are those of `SVC`. The gaps are those of the
    equivalent `SVC`, whose margin is at scores of ±1.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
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
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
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
        self.warm_start = warm_start

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> tuple[Labelled, None]:
        check_number("nu", self.nu, above=0, at_most=1)
        data, _ = super()._examples(X, y, sample_weight)
        totals = np.bincount(data.labels + 1, data.weights())[1:]
        if self.nu > (most := 2 / (1 + totals.max() / totals.min())) * (1 + 1e-12):
            light, heavy = data.classes[[totals.argmin(), totals.argmax()]]
            raise ValueError(
                f"specified nu is infeasible: class {light} has so little weight beside class "
                f"{heavy} that nu can be at most {most:.4g}, got {self.nu}. Lower it, or pass "
                "class_weight='balanced'."
            )
        return data, None

    def _pose(self, variables: Variables) -> Problems:
        return nu_svc(variables, float(self.nu))

    def _restate(
        self, variables: Variables, problems: Problems, found: Solutions
    ) -> tuple[Problems, Solutions]:
        return as_c_svc(variables, found)

    def _cause(self, status: Status, gap: float, noise: float, problem: int) -> str:
        if status != Status.BEYOND_FLOAT64:
            return super()._cause(status, gap, noise, problem)
        return (
            f"at nu={self.nu} the margin is too narrow to resolve. The classes overlap by about "
            "that share or more, so raise nu; or lower tol, to search on"
        )
