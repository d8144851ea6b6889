"""Kernel canonical correlation analysis."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._binding import KernelEstimator, check_input, operator_on, pairwise_kernel, scores_of
from .._checks import check_memory, check_number
from .._core import Array, Weights, thread_count
from .._progress import progress_bar
from .._validation import all_or_nothing, check_lengths, require_y, seed_of
from ..kernels._data import as_matrix, is_sparse
from ..kernels._gram import KernelLike, is_function
from ..kernels._operator import Operator
from ..kernels._supplied import CallableOperator, StoredOperator, as_items, count
from ..serving import Expansion, expansion_of
from ..serving._expansion import primal_expansion
from ..solvers.dense import product, whiten
from ..solvers.eigen import dense_eigenpairs, fixed_signs, top_eigenpairs, wants_dense
from ..solvers.landmarks import Landmarks, moments
from ..solvers.matrix import Matrix

EXACT_ROWS, DEFAULT_CENTRES = 4000, 2000
SIGN_ROWS = 100  # among the first of these, a component's largest value is positive
LEAST_RIDGE = 1e-13  # of the features' squared lengths: what centring leaves as rounding
UNRELATED = 1e-7  # a regularised correlation below this is rounding


def _second_view(y: Any, items: bool) -> Any:
    if items:
        return as_items(y)
    y = y if is_sparse(y) else np.asarray(y)
    return as_matrix(y[:, None] if y.ndim == 1 else y, "y")


def _singular_pairs(cross: Array, k: int) -> tuple[Array, Array]:
    """The left and right singular vectors, up to k, whose singular values are not rounding."""
    if not cross.size:
        return cross[:, :0], cross.T[:, :0]
    square = product(cross, cross.T)
    matrix, k = Matrix(StoredOperator(square, 1), np.arange(len(cross))), min(k, *cross.shape)
    found = None if wants_dense(len(cross), k) else top_eigenpairs(matrix, k, 1e-10, 40, 0)
    values, left, *_ = found if found and found.converged else dense_eigenpairs(matrix, k)
    left = left[:, values > UNRELATED**2]
    return left, product(cross.T, left)


def _functions(
    operator: Any, view: Landmarks, weights: Array, means: Array
) -> tuple[Array | None, Array, Expansion]:
    coef, intercept = view.dual(weights), -means @ weights
    if view.operator is not operator:
        return None, coef, primal_expansion(operator, coef, intercept)
    return view.rows, coef, expansion_of(operator, view.rows, Weights.dense(coef), intercept)


class KernelCCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Pairs of functions, of two views X and y of the same rows, that are most correlated.

    With centred kernel matrices, it maximises aᵀ Kx Ky b while aᵀ (Kx² + alpha Kx) a is 1, and
    likewise for b. Linear kernels and alpha=0 give ordinary CCA.

    Parameters
    ----------
    n_components : int, default=2
        Components beyond what the views have in common are 0.
    kernel : name, kernel object, function k(A, B) or "precomputed", default="rbf"
    gamma, degree, coef0, verbose, n_jobs
        As for `KernelRidge`.
    alpha : float, default=1.0
        The ridge. Without one, a flexible kernel correlates any two views perfectly.
    kernel_y, gamma_y, alpha_y : optional
        For the second view. The defaults are `kernel`, `gamma` and `alpha`.
    n_centers : int, optional
        Approximate each view on this many rows, chosen by pivoted Cholesky. The default is to be
        exact up to 4,000 rows, and to take 2,000 beyond that.
    random_state : int or RandomState, optional
        Draws the centres. The default is a fixed seed.

    Attributes
    ----------
    correlations_ : array of shape (n_components,)
        On the training rows, where each component has mean 0 and variance 1.
    x_centers_, y_centers_, x_dual_coef_, y_dual_coef_
        The rows that each view's functions are built on, and their coefficients. A linear kernel
        on few features has no centres, and a coefficient for each feature.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        kernel: KernelLike = "rbf",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        alpha: float = 1.0,
        kernel_y: KernelLike | None = None,
        gamma_y: float | None = None,
        alpha_y: float | None = None,
        n_centers: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.alpha = alpha
        self.kernel_y = kernel_y
        self.gamma_y = gamma_y
        self.alpha_y = alpha_y
        self.n_centers = n_centers
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def _for_y(self, name: str) -> Any:
        own = getattr(self, name + "_y")
        return getattr(self, name) if own is None else own

    def _bind(self, kernel: KernelLike, gamma: float | None, data: Any, name: str) -> Operator:
        kernel = pairwise_kernel(kernel, data, gamma=gamma, degree=self.degree, coef0=self.coef0)
        return operator_on(kernel, data, thread_count(self.n_jobs), True, name)

    def _landmarks(self, operators: list[Operator], n: int) -> list[Landmarks]:
        size = min(self.n_centers or (n if n <= EXACT_ROWS else DEFAULT_CENTRES), n)
        check_memory(96.0 * size * size, f"KernelCCA on {size} centres", "Lower n_centers.")
        rng = np.random.default_rng(seed_of(self.random_state or 0))
        views = [
            Landmarks.axes(one, size)
            or (
                Landmarks.among(one, np.arange(n))
                if size == n
                else Landmarks.pivoted(one, size, rng)
            )
            for one in operators
        ]
        for view, name in zip(views, "Xy", strict=True):
            if not view.definite:
                raise ValueError(f"The kernel on {name} is not positive semi-definite")
        return views

    def _directions(
        self, sums: Array, means: Array, sides: tuple[slice, slice], n: int
    ) -> list[Array]:
        """Each view's weights, by ridge CCA on the features whose moments these are."""
        roots, k = [], self.n_components
        for side, alpha in zip(sides, (self.alpha, self._for_y("alpha")), strict=True):
            own = sums[side, side].copy()
            floor = LEAST_RIDGE * (own.diagonal() + n * means[side] ** 2)
            np.einsum("ii->i", own)[:] += np.maximum(alpha, np.where(floor > 0, floor, 1))
            roots.append(cholesky(own.T, lower=True, overwrite_a=True, check_finite=False).T)
        cross = whiten(roots[1], whiten(roots[0], sums[sides].copy()).T.copy()).T
        weights = []
        for root, axes, side in zip(roots, _singular_pairs(cross, k), sides, strict=True):
            part = solve_triangular(root, axes, check_finite=False) if axes.size else axes
            variances = (part * product(sums[side, side], part)).sum(axis=0) / n
            part = part / np.sqrt(np.where(variances > 0, variances, np.inf))
            weights.append(np.pad(part, ((0, 0), (0, k - part.shape[1]))))
        return weights

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to two views, with a row for each sample."""
        check_number("n_components", self.n_components, at_least=1, integer=True)
        check_number("n_centers", self.n_centers, at_least=1, integer=True, optional=True)
        check_number("alpha", self.alpha, at_least=0)
        check_number("alpha_y", self.alpha_y, at_least=0, optional=True)
        require_y(self, y)
        X, y = check_input(self, X), _second_view(y, is_function(self._for_y("kernel")))
        check_lengths(n := count(X), count(y))
        operators = [
            self._bind(self.kernel, self.gamma, X, "X"),
            self._bind(self._for_y("kernel"), self._for_y("gamma"), y, "y"),
        ]
        views = self._landmarks(operators, n)
        with progress_bar(self.verbose, "KernelCCA", 1) as progress:
            parts = [(len(view.rows), view.features) for view in views]
            sums, means = moments(parts, np.arange(n), None, True, progress)
        sides = slice(len(views[0].rows)), slice(len(views[0].rows), None)
        weights = self._directions(sums, means, sides, n)
        first = np.empty((len(views[0].rows), min(n, SIGN_ROWS)))
        views[0].features(np.arange(first.shape[1]), first)
        signs = fixed_signs(product(first.T - means[sides[0]], weights[0]))
        weights = [part * signs for part in weights]
        self.correlations_ = (weights[0] * product(sums[sides], weights[1])).sum(axis=0) / n
        self.x_centers_, self.x_dual_coef_, self._model = _functions(
            operators[0], views[0], weights[0], means[sides[0]]
        )
        self.y_centers_, self.y_dual_coef_, self._y_model = _functions(
            operators[1], views[1], weights[1], means[sides[1]]
        )
        self._n_features_out = self.n_components
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """The components of X; or, with y, those of X and those of y."""
        scores = scores_of(self, X)
        if y is None:
            return scores
        y = _second_view(y, isinstance(self._y_model.basis, CallableOperator))
        return scores, self._y_model.scores(y, self.n_jobs, "y")

    def score(self, X: Any, y: Any) -> float:
        """The mean correlation of the pairs of components, on these rows."""
        first, second = (part - part.mean(axis=0) for part in map(np.asarray, self.transform(X, y)))
        check_lengths(len(first), len(second))
        norms = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
        return float(np.mean((first * second).sum(axis=0) / np.where(norms > 0, norms, np.inf)))
