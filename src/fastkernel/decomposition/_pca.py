"""Kernel principal component analysis."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._binding import KernelEstimator, check_input, kernel_of, operator_on, scores_of
from .._checks import check_flag, check_number, check_option, spare_memory, user_level
from .._core import Array, Weights, thread_count
from .._progress import progress_bar
from .._validation import all_or_nothing, seed_of
from ..kernels._data import as_matrix, dense
from ..ridge import KernelRidge
from ..serving import expansion_of
from ..serving._features import precision_of
from ..solvers.eigen import (
    Eigenpairs,
    dense_eigenpairs,
    fixed_signs,
    top_eigenpairs,
    wants_dense,
)
from ..solvers.matrix import Matrix

TOL, USUAL_STEPS, MAX_STEPS = 1e-8, 6, 500
# Relative to the largest eigenvalue: those that count as 0, and as more than negative rounding.
LIMITS = {False: (1e-12, 1e-5), True: (2e-7, 5e-3)}  # by whether the values came in float32


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Principal components in a kernel's feature space.

    Parameters
    ----------
    n_components : int, optional
        The default is all that have a positive eigenvalue.
    kernel, gamma, degree, coef0, kernel_params, cache_size, verbose, n_jobs
        As for `KernelRidge`.
    alpha : float, default=1.0
    fit_inverse_transform : bool, default=False
        Learn the way back from the components to X, by kernel ridge regression with this alpha.
    eigen_solver : "auto", "dense", "arpack" or "randomized", default="auto"
        The last two both select the matrix-free solver. It changes only the time and memory.
    tol : float, default=0
        The largest ‖Kv − λv‖ / λ that it accepts; 0 stands for 10⁻⁸.
    max_iter, iterated_power : int, optional
        The most passes that it takes over the kernel. The second counts only for "randomized".
    remove_zero_eig : bool, default=False
    random_state : int or RandomState, optional
        Seeds the matrix-free solver. The default is a fixed seed.
    copy_X : bool, default=True
        Whether `X_fit_` is a copy.

    Attributes
    ----------
    eigenvalues_, eigenvectors_
        Of the centred kernel matrix. Each vector's largest entry is positive.
    dual_coef_, X_transformed_fit_, X_fit_, gamma_
        As in scikit-learn.
    residual_, n_iter_
        The matrix-free solver's largest ‖Kv − λv‖ over the largest λ, and its passes; else 0 and 1.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.cache_size = cache_size
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _check_parameters(self) -> None:
        for name in ("n_components", "max_iter"):
            check_number(name, getattr(self, name), at_least=1, integer=True, optional=True)
        for name in ("alpha", "tol"):
            check_number(name, getattr(self, name), at_least=0)
        for name in ("fit_inverse_transform", "remove_zero_eig", "copy_X"):
            check_flag(name, getattr(self, name))
        check_option("eigen_solver", self.eigen_solver, ("auto", "dense", "arpack", "randomized"))
        if self.iterated_power != "auto":
            check_number("iterated_power", self.iterated_power, at_least=0, integer=True)
        if self.fit_inverse_transform and self.kernel == "precomputed":
            raise ValueError("Cannot fit_inverse_transform with a precomputed kernel.")

    def _eigenpairs(self, matrix: Matrix) -> tuple[Eigenpairs, Array]:
        """And the mean of each row of the kernel matrix."""
        n, memory = len(matrix), spare_memory(self.cache_size)
        k = min(self.n_components or (self.n_features_in_ if matrix.operator.factored else n), n)
        automatic, steps = self.eigen_solver == "auto", self.max_iter or MAX_STEPS
        if self.eigen_solver == "dense" or (wants_dense(n, k) if automatic else 2 * k + 4 > n):
            return dense_eigenpairs(matrix, k), _means(matrix)
        if self.eigen_solver == "randomized" and self.iterated_power != "auto":
            steps = int(self.iterated_power) + 1
        with progress_bar(self.verbose, "KernelPCA", 1) as progress:
            seed = seed_of(self.random_state or 0)
            matrix = matrix.stored_if_cheaper(USUAL_STEPS, memory)
            found = top_eigenpairs(matrix, k, self.tol or TOL, steps, seed, progress)
        if not found.converged:
            warnings.warn(
                f"KernelPCA stopped after {found.steps} passes, at a relative residual of "
                f"{found.residual:.3g}. Raise max_iter, or use eigen_solver='dense'.",
                ConvergenceWarning,
                stacklevel=user_level(),
            )
        return found, _means(matrix)

    def _without_rounding(self, values: Array, matrix: Matrix, single: bool) -> Array:
        zero, negative = (share * max(values[0], 0) for share in LIMITS[single])
        epsilon = np.finfo(np.float32 if single else np.float64).eps
        rounding = 4 * epsilon * np.abs(matrix.diagonal()).sum()  # centring cancels this much
        if values[-1] < -max(negative, rounding):
            raise ValueError(
                f"There are significant negative eigenvalues (down to {values[-1]:.3g}), so the "
                f"kernel is not positive semi-definite. n_components can be at most "
                f"{np.count_nonzero(values > 0)}."
            )
        return np.where(values > max(zero, rounding), values, 0)

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of rows X."""
        self._check_parameters()
        X = check_input(self, X)
        kernel = kernel_of(self, X)
        operator = operator_on(kernel, X, thread_count(self.n_jobs), shiftable=True)
        matrix = Matrix.weighted(operator, None, centred=True)
        found, means = self._eigenpairs(matrix)
        rounded = operator.stored and precision_of(X) == np.float32
        values = self._without_rounding(found.values, matrix, rounded)
        kept = (values > 0) | (not self.remove_zero_eig and self.n_components is not None)
        self.eigenvalues_, self.eigenvectors_ = values[kept], found.vectors[:, kept]
        self.eigenvectors_ *= fixed_signs(self.eigenvectors_)
        self.residual_, self.n_iter_ = found.residual, found.steps

        roots = np.sqrt(self.eigenvalues_)
        coef = matrix.project(self.eigenvectors_ / np.where(roots > 0, roots, np.inf))
        # The coefficients sum to zero, so only the training rows' mean is left to take out.
        intercept = -np.einsum("i,ij", means - means.mean(), coef)
        self._model = expansion_of(operator, matrix.rows, Weights.dense(coef), intercept)
        self.X_fit_ = X.copy() if self.copy_X else X
        self.gamma_ = getattr(kernel, "gamma", self.gamma or 1 / getattr(self, "n_features_in_", 1))
        self._inverse: KernelRidge | None = None
        for name in ("X_transformed_fit_", "dual_coef_"):
            self.__dict__.pop(name, None)
        if self.fit_inverse_transform:
            self._fit_inverse(kernel, self.eigenvectors_ * roots, X)
        return self

    def _fit_inverse(self, kernel: Any, components: Array, X: Any) -> None:
        shared = {name: getattr(self, name) for name in ("cache_size", "verbose", "n_jobs")}
        self._inverse = KernelRidge(self.alpha, kernel=kernel, **shared)
        self._inverse.fit(components, dense(X))
        self.X_transformed_fit_, self.dual_coef_ = components, self._inverse.dual_coef_

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Find the components, and return those of the rows X."""
        self.fit(X)
        return _like(self.eigenvectors_ * np.sqrt(self.eigenvalues_), self.X_fit_)

    def transform(self, X: Any) -> Array:
        """The components of each row."""
        return _like(scores_of(self, X), X)

    def inverse_transform(self, X: Any) -> Array:
        """Rows that have about these components."""
        check_is_fitted(self, "_model")
        if self._inverse is None:
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True")
        return _like(self._inverse._model.scores(as_matrix(X), self.n_jobs), X)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)


def _means(matrix: Matrix) -> Array:
    return matrix.kernel_times(np.ones((len(matrix), 1)))[:, 0] / len(matrix)


def _like(result: Array, X: Any) -> Array:
    return result.astype(precision_of(X), copy=False)
