"""Kernel ridge regression that chooses alpha by exact leave-one-out."""

from typing import Any, Self

import numpy as np

from .._checks import check_flag
from .._core import Array
from .._progress import progress_bar
from .._validation import all_or_nothing
from ..kernels._gram import KernelLike
from ..solvers.dense import product
from ..solvers.eigen import dense_eigenpairs
from ._base import Ridge, check_alphas

DEFAULT_ALPHAS = np.logspace(-4, 3, 22)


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
        advice = "Search alpha on fewer rows, or with GridSearchCV over KernelRidge."
        with progress_bar(self.verbose, "KernelRidgeCV", 2 + len(alphas)) as progress:
            values, vectors, *_ = dense_eigenpairs(matrix, len(matrix), advice)
            vectors = np.asfortranarray(matrix.project(vectors))
            rounding = len(matrix) * np.finfo(float).eps * np.abs(matrix.diagonal()).max()
            values[np.abs(values) < rounding] = 0
            with np.errstate(divide="ignore"):  # an indefinite kernel can cancel an alpha
                gains = 1 / (values[:, None] + alphas)
            # With A = K + alpha I, row i's error when it is left out is (A⁻¹y)ᵢ / (A⁻¹)ᵢᵢ.
            diagonals, rotated = product(vectors**2, gains), product(vectors.T, data.targets())
            stored = np.zeros((n * bool(self.store_cv_results), k, len(alphas)))
            errors = np.empty((k, len(alphas)))
            for j in range(len(alphas)):
                with np.errstate(all="ignore"):
                    solution = product(vectors, rotated * gains[:, j, None])
                    squares = (solution / diagonals[:, j, None] * data.sizes) ** 2
                errors[:, j] = squares.sum(axis=0)
                if self.store_cv_results:
                    stored[matrix.rows, :, j] = squares
                if progress:
                    progress(1, np.nan)
        errors[np.isnan(errors)] = np.inf
        errors /= n if data.weights is None else data.weights.sum()
        each = self.alpha_per_target and not data.flat
        best: Any = errors.argmin(axis=1) if each else errors.sum(axis=0).argmin()
        solution = product(vectors, rotated * gains[:, best].reshape(len(matrix), -1))
        self._keep_exact(data, solution)
        self.alphas_, self.alpha_ = alphas, alphas[best]
        self.loo_errors_ = errors[0] if data.flat else errors
        least: Array = errors[np.arange(k), best]
        self.best_score_ = -least if each else -least.mean()
        self.__dict__.pop("cv_results_", None)
        if self.store_cv_results:
            self.cv_results_ = stored[:, 0] if data.flat else stored
        return self
