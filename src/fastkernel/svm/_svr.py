"""Support vector regression."""

import math
from typing import Any, Self

from sklearn.base import RegressorMixin

from .._binding import check_input
from .._checks import check_number
from .._core import Array
from .._validation import Labelled, all_or_nothing, check_targets, check_unlabelled
from ..kernels._gram import KernelLike
from ..kernels._supplied import count
from ..solvers.limits import Settings
from ..solvers.problems import Problems, Status
from ._base import SupportVectorMachine
from ._formulations import epsilon_svr, nu_svr
from ._layout import Variables


class SupportVectorRegressor(RegressorMixin, SupportVectorMachine):
    C: float

    def _price(self) -> float:
        check_number("C", self.C, above=0, infinite=hasattr(self, "epsilon"))
        return float(self.C)

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> tuple[Labelled, Array]:
        targets = check_targets(self, y, count(X))
        return check_unlabelled(sample_weight, count(X)), targets

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X with targets y. A sample weight multiplies its row's C, like a count."""
        settings = self._settings()
        X = check_input(self, X)
        self._model, report, _ = self._fit(X, *self._examples(X, y, sample_weight), settings)
        self.epsilon_ = max(float(report.epsilon[0]), 0.0)
        return self

    def predict(self, X: Any) -> Array:
        """The fitted function at each row."""
        return self._scores(X)[:, 0]


class SVR(SupportVectorRegressor):
    """Support vector regression, solved to a KKT gap certified in float64.

    Parameters
    ----------
    epsilon : float, default=0.1
        Errors up to this size cost nothing.
    C : float, default=1.0
        The price of larger ones. With `np.inf`, there may be none.
    tol : float, default=1e-3
        The largest KKT gap accepted, in the units of y. If y spans less than 1, it is that share
        of the span.

    The other parameters, and the attributes, are those of `SVC` for a single problem.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start

    def _settings(self) -> Settings:
        check_number("epsilon", self.epsilon, at_least=0)
        return super()._settings()

    def _pose(self, variables: Variables) -> Problems:
        return epsilon_svr(variables, float(self.epsilon))

    def _cause(self, status: Status, gap: float, noise: float, problem: int) -> str:
        if (
            math.inf == self.C
            and status == Status.BEYOND_FLOAT64
            and not gap + noise < self.epsilon
        ):
            raise ValueError(
                f"C=inf asks for every error to be within epsilon={self.epsilon}, which this "
                "kernel cannot reach in float64. Use a finite C, or a larger epsilon."
            )
        return super()._cause(status, gap, noise, problem)


class NuSVR(SupportVectorRegressor):
    """Support vector regression in which `nu` takes the place of epsilon.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the weight is outside the tube.

    The other parameters are those of `SVR`, except that C is finite.

    Attributes
    ----------
    epsilon_ : float
        The half-width of the tube that was found. The others are those of `SVR`.
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: KernelLike = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 1024,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.max_time = max_time
        self.warm_start = warm_start

    def _settings(self) -> Settings:
        check_number("nu", self.nu, above=0, at_most=1)
        return super()._settings()

    def _pose(self, variables: Variables) -> Problems:
        return nu_svr(variables, float(self.nu))
