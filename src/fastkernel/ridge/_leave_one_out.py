"""Kernel ridge regression that chooses alpha by exact leave-one-out."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.linalg import svd
from sklearn.exceptions import ConvergenceWarning

from .._checks import check_flag, user_level
from .._core import Array
from .._progress import progress_bar
from .._validation import all_or_nothing
from ..kernels._gram import KernelLike
from ..solvers.dense import product
from ..solvers.eigen import dense_eigenpairs
from ._base import Data, Ridge, check_alphas

DEFAULT_ALPHAS = np.logspace(-4, 3, 22)
MAGNIFIED = 1e6
EPSILON = float(np.finfo(float).eps)


def _spectrum(data: Data) -> tuple[Array, Array, Array | None, float]:
    """Eigenvalues and vectors, a linear kernel's right singular vectors, and the rounding."""
    matrix, n = data.matrix, len(data.matrix)
    if matrix.operator.factored and 2 * data.X.shape[1] <= n:
        vectors, roots, axes = svd(data.features(), full_matrices=False, check_finite=False)
        kept = roots > 4 * EPSILON * roots[0]
        return roots[kept] ** 2, vectors[:, kept], axes[kept].T, (4 * EPSILON * roots[0]) ** 2
    advice = "Search alpha on fewer rows, or with GridSearchCV over KernelRidge."
    values, vectors, *_ = dense_eigenpairs(matrix, n, advice)
    rounding = 4 * EPSILON * np.abs(matrix.diagonal()).sum()
    values[np.abs(values) < rounding] = 0
    return values, np.asfortranarray(matrix.project(vectors)), None, rounding


class KernelRidgeCV(Ridge):
    """`KernelRidge` with the alpha of least leave-one-out error, from one eigendecomposition.

    Parameters
    ----------
    alphas : list of positive float, optional
        The default is 22 values from 10⁻⁴ to 10³.
    alpha_per_target : bool, default=False
    store_cv_results : bool, default=False

    The other parameters, and the attributes of the fitted function, are those of `KernelRidge`.

    Attributes
    ----------
    alpha_ : float, or one for each target
    alphas_, loo_errors_ : arrays of shape (n_alphas,) and (n_alphas,) or (n_targets, n_alphas)
        The alphas, and the weighted mean of the squared errors at each.
    best_score_ : float, or one for each target
        Minus the error at `alpha_`.
    cv_results_ : array of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        With `store_cv_results`, each row's squared error when it is left out, times its weight.
    """

    def __init__(
        self,
        alphas: Any = None,
        *,
        kernel: KernelLike = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = False,
        alpha_per_target: bool = False,
        store_cv_results: bool = False,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.alpha_per_target = alpha_per_target
        self.store_cv_results = store_cv_results
        self.verbose = verbose
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score each alpha and keep the best. A row is left out with all of its weight."""
        given = DEFAULT_ALPHAS if self.alphas is None else self.alphas
        alphas = check_alphas("alphas", given, positive=True)
        for name in ("alpha_per_target", "store_cv_results"):
            check_flag(name, getattr(self, name))
        data = self._data(X, y, sample_weight)
        matrix, (n, k) = data.matrix, data.columns.shape
        if len(matrix) < 2:
            raise ValueError("Leaving one out needs two rows with weight, got 1 sample")
        stored = np.zeros((n * bool(self.store_cv_results), k, len(alphas)))
        errors, targets = np.empty((k, len(alphas))), data.targets()
        with progress_bar(self.verbose, "KernelRidgeCV", 2 + len(alphas)) as progress:
            values, vectors, axes, rounding = _spectrum(data)
            rotated, squares = product(vectors.T, targets), vectors**2
            # With H the hat matrix, row i's error when it is left out is ((I − H) y)ᵢ / (I − H)ᵢᵢ.
            outside, unreached = np.zeros((len(matrix), k)), np.zeros((len(matrix), 1))
            if axes is not None:  # what the thin decomposition leaves out has the eigenvalue 0
                outside = targets - product(vectors, rotated)
                unreached[:, 0] = (
                    1 - squares.sum(axis=1) - (0 if matrix.null is None else matrix.null**2)
                )
            for j, alpha in enumerate(alphas):
                with np.errstate(all="ignore"):  # an indefinite kernel can cancel an alpha
                    shares = alpha / (values[:, None] + alpha)
                    misses = product(vectors, rotated * shares) + outside
                    misses = (misses / (product(squares, shares) + unreached) * data.sizes) ** 2
                errors[:, j] = misses.sum(axis=0)
                if self.store_cv_results:
                    stored[matrix.rows, :, j] = misses
                if progress:
                    progress(1, np.nan)
        errors[np.isnan(errors)] = np.inf
        errors /= n if data.weights is None else data.weights.sum()
        each = self.alpha_per_target and not data.flat
        best: Any = errors.argmin(axis=1) if each else errors.sum(axis=0).argmin()
        chosen = np.broadcast_to(alphas[best], k)
        rotated /= values[:, None] + chosen
        if axes is not None:
            self._keep_primal(data, product(axes, rotated * np.sqrt(values)[:, None]), chosen)
        else:  # a direction that is all rounding adds nothing else, and 1 / alpha magnifies that
            rotated[(values[:, None] == 0) & (chosen < MAGNIFIED * rounding)] = 0
            self._keep_exact(data, product(vectors, rotated))
        if chosen.min() < rounding:
            warnings.warn(
                f"The kernel matrix's rounding, about {rounding:.2g}, is larger than the alpha "
                "that was chosen, so its finer structure is lost. Standardise X.",
                ConvergenceWarning,
                stacklevel=user_level(),
            )
        self.alphas_, self.alpha_ = alphas, alphas[best]
        self.loo_errors_ = errors[0] if data.flat else errors
        least: Array = errors[np.arange(k), best]
        self.best_score_ = -least if each else -least.mean()
        self.__dict__.pop("cv_results_", None)
        if self.store_cv_results:
            self.cv_results_ = stored[:, 0] if data.flat else stored
        return self
