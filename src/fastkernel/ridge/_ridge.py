"""Kernel ridge regression, exact or on a few centres."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from .._checks import check_memory, check_number, check_option, spare_memory, user_level
from .._core import Array
from .._progress import progress_bar
from .._validation import all_or_nothing
from ..kernels._gram import KernelLike
from ..kernels._supplied import take
from ..solvers.conjugate import Solution
from ..solvers.landmarks import Landmarks
from ..solvers.ridge import Options, solve
from ._base import Data, Ridge, check_alphas
from ._centres import solve_on_centres

MAX_STEPS = 5000


class KernelRidge(Ridge):
    """Least squares with a ridge penalty in a kernel's feature space: (K + alpha I) β = y.

    Parameters
    ----------
    alpha : float, or one for each target, default=1.0
    kernel : name, kernel object, function k(A, B) or "precomputed", default="linear"
    gamma, degree, coef0
        These serve named kernels. gamma defaults to 1 / n_features.
    kernel_params : dict, optional
        Passed to a kernel function.
    fit_intercept : bool, default=False
        Add a constant that is not penalised.
    solver : "auto", "cholesky" or "cg", default="auto"
        It changes only the time and memory.
    tol : float, default=1e-8
        The relative residual at which conjugate gradients stop.
    max_iter : int, optional
        The most steps that they take. The default is 5,000.
    n_centers : int, optional
        Restrict the function to the kernel at this many random rows: the Nyström form, whose time
        grows only linearly with the rows.
    random_state : int or RandomState, optional
        Draws the centres. The default is a fixed seed.
    cache_size : float, optional
        The most MB that "auto" and "cg" spend on an n × n array, where that saves time. The default
        is half of the machine's memory.
    verbose : bool, default=False
        Show a progress bar.
    n_jobs : int, optional
        Threads for kernel values. The default is all usable cores.

    Attributes
    ----------
    X_fit_, dual_coef_, intercept_
        The prediction is k(X, X_fit_) @ dual_coef_ + intercept_.
    centers_ : array of int
        With `n_centers`, the rows in `X_fit_`. Those that the others span are left out. A linear
        kernel on no more features than that needs none, and is solved exactly.
    residual_ : float
        The largest relative residual of the linear system, in float64.
    n_iter_ : int
        Steps of conjugate gradients, or 1 for a factorisation.
    """

    _landmarks = Landmarks

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        kernel: KernelLike = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        n_centers: int | None = None,
        random_state: Any = None,
        cache_size: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.n_centers = n_centers
        self.random_state = random_state
        self.cache_size = cache_size
        self.verbose = verbose
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X with one or several targets y. A sample weight acts as a count."""
        alphas = check_alphas("alpha", self.alpha, positive=False)
        check_option("solver", self.solver, ("auto", "cholesky", "cg"))
        check_number("tol", self.tol, above=0)
        for name in ("max_iter", "n_centers"):
            check_number(name, getattr(self, name), at_least=1, integer=True, optional=True)
        options, data = self._options(), self._data(X, y, sample_weight)
        if len(alphas) not in (1, len(data.means)):
            raise ValueError(f"alpha has {len(alphas)} values, but y has {len(data.means)} targets")
        alphas = np.broadcast_to(alphas, len(data.means))
        self.__dict__.pop("centers_", None)
        most = min(self.n_centers or len(data.matrix), len(data.matrix))
        if self.solver == "auto" and (axes := self._landmarks.axes(data.matrix.operator, most)):
            self._fit_primal(data, alphas, axes)
        elif self.n_centers is None:
            self._fit_exact(data, alphas, options)
        else:
            self._fit_centres(data, alphas, most)
        return self

    def _options(self) -> Options:
        steps, memory = self.max_iter or MAX_STEPS, spare_memory(self.cache_size)
        return Options(self.solver, self.tol, steps, memory)

    def _on_centres(self, data: Data, centres: Landmarks, alphas: Array) -> tuple[Array, Array]:
        with progress_bar(self.verbose, "KernelRidge", 1) as progress:
            found, mean_scores = solve_on_centres(data, centres, alphas, progress)
        self._report(found)
        return found.vectors, mean_scores

    def _fit_primal(self, data: Data, alphas: Array, axes: Landmarks) -> None:
        self._keep_primal(data, self._on_centres(data, axes, alphas)[0], alphas)

    def _fit_exact(self, data: Data, alphas: Array, options: Options) -> None:
        solution, targets, found = np.empty((len(data.matrix), len(alphas))), data.targets(), []
        distinct = sorted(set(alphas.tolist()))
        with progress_bar(self.verbose, "KernelRidge", len(distinct)) as options.progress:
            for alpha in distinct:
                found.append(solve(data.matrix, alpha, targets[:, alphas == alpha], options))
                solution[:, alphas == alpha] = found[-1].vectors
        self._keep_exact(data, solution)
        self._report(max(found, key=lambda one: one.residual))

    def _fit_centres(self, data: Data, alphas: Array, size: int) -> None:
        check_memory(32.0 * size * size, f"n_centers={size}", "Lower it.")
        rng, rows = check_random_state(self.random_state or 0), data.matrix.rows
        drawn = rows[rng.permutation(len(rows))[:size]]
        centres = self._landmarks.among(data.matrix.operator, drawn)
        self.centers_ = centres.rows
        coef = self._keep(data, self.centers_, *self._on_centres(data, centres, alphas))
        self.X_fit_ = take(data.X, self.centers_)
        self.dual_coef_ = coef[:, 0] if data.flat else coef

    def _report(self, found: Solution) -> None:
        self.residual_, self.n_iter_ = found.residual, found.steps
        if found.cut_short and found.residual > self.tol:
            cause = f"it reached max_iter={found.steps}"
        # Short of tol by rounding alone, it is as exact as any float64 solver can be.
        elif found.residual > max(math.sqrt(self.tol), self.tol):
            cause = "the kernel matrix is singular in float64. Raise alpha, or standardise X"
        else:
            return
        warnings.warn(
            f"KernelRidge stopped at a relative residual of {found.residual:.3g}: {cause}.",
            ConvergenceWarning,
            stacklevel=user_level(),
        )
