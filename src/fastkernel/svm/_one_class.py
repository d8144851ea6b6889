"""The one-class support vector machine."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from .._binding import check_input
from .._checks import check_number
from .._core import Array
from .._validation import all_or_nothing, check_unlabelled
from ..kernels._gram import KernelLike
from ..kernels._supplied import count
from ..serving._linear import outlier_labels
from ..solvers.problems import Problems, Solutions
from ._base import SupportVectorMachine
from ._formulations import one_class, with_inliers_inside
from ._layout import Variables


class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Finds outliers, by separating the data from the origin of the kernel's feature space.

    Parameters
    ----------
    nu : float in (0, 1], default=0.5
        At most this share of the training weight is flagged, and at least this share is on
        support vectors.
    tol : float, default=1e-3
        The largest KKT gap accepted. If the scores cannot reach 1, as when nu · n is less than
        that, it shrinks with them.

    The other parameters, and the attributes, are those of `SVC` for a single problem.

    Attributes
    ----------
    offset_ : array of one value
        `score_samples` less `decision_function`.
    """

    _shiftable = False

    def __init__(
        self,
        *,
        nu: float = 0.5,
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

    def _pose(self, variables: Variables) -> Problems:
        return one_class(variables, float(self.nu))

    def _restate(
        self, variables: Variables, problems: Problems, found: Solutions
    ) -> tuple[Problems, Solutions]:
        return problems, with_inliers_inside(problems, found)

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to rows X. A sample weight acts as a count, and y is ignored."""
        settings = self._settings()
        check_number("nu", self.nu, above=0, at_most=1)
        X = check_input(self, X)
        data = check_unlabelled(sample_weight, count(X))
        self._model, _, _ = self._fit(X, data, np.zeros(count(X)), settings)
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> Array:
        """A score that is negative for outliers."""
        return self._scores(X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """The weighted sum of kernel values, without the offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        """−1 for an outlier, and otherwise +1."""
        return outlier_labels(self.decision_function(X))
