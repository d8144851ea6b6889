"""The Nyström approximation."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.utils.validation import check_is_fitted

from .._binding import check_input, operator_on
from .._checks import check_memory, check_number, user_level
from .._core import Array, thread_count
from .._validation import all_or_nothing, seed_of
from ..kernels._builtin import NAMES, parameters_of
from ..kernels._gram import KernelLike, resolve
from ..kernels._operator import Operator
from ..kernels._supplied import count, take
from ..serving._features import landmark_features
from ..solvers.landmarks import Landmarks, candidates
from ._base import FeatureMap


class Nystroem(FeatureMap):
    """Features from a few landmark rows, which randomly pivoted Cholesky chooses.

    The parameters are scikit-learn's. `kernel` takes every kind of kernel, and a function is called
    on blocks, as k(A, B).

    Attributes
    ----------
    components_, component_indices_
        The landmarks. There are fewer than `n_components` if they already span the data, and then
        the remaining features are 0.
    normalization_ : array of shape (n_components, n_landmarks)
        The features are k(X, components_) @ normalization_.T.
    """

    def __init__(
        self,
        kernel: KernelLike = "rbf",
        *,
        gamma: float | None = None,
        coef0: float | None = None,
        degree: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.coef0 = coef0
        self.degree = degree
        self.kernel_params = kernel_params
        self.n_components = n_components
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _bind(self, X: Any) -> Operator:
        named = {name: getattr(self, name) for name in ("gamma", "coef0", "degree")}
        given = {name: value for name, value in named.items() if value is not None}
        params = (self.kernel_params or {}) | given
        if isinstance(self.kernel, str) and self.kernel in NAMES:
            unused = named.keys() - set(parameters_of(self.kernel))
            params = {name: value for name, value in params.items() if name not in unused}
        elif given:
            raise ValueError(
                f"{', '.join(given)} can be set only for a kernel that is given by name"
            )
        return operator_on(resolve(self.kernel, params, X), X, thread_count(self.n_jobs))

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the landmarks."""
        check_number("n_components", self.n_components, at_least=1, integer=True)
        X = check_input(self, X)
        n, rng = count(X), np.random.default_rng(seed_of(self.random_state))
        rank = min(self.n_components, n)
        if rank < self.n_components:
            warnings.warn(
                f"n_components is more than the {n} rows, so it is {n}", stacklevel=user_level()
            )
        size = min(n, candidates(rank))
        check_memory(8.0 * rank * (size + 2 * rank), f"n_components={rank}", "Lower it.")
        operator, pivots, root, definite = Landmarks.pivoted(self._bind(X), rank, rng)
        if definite:
            self.normalization_ = np.zeros((rank, len(pivots)))
            if len(pivots):
                self.normalization_[: len(pivots)] = solve_triangular(root, np.eye(len(root)), "T")
        else:
            warnings.warn(
                "The kernel is not positive semi-definite on X, so no features can reproduce it. "
                "These use random landmarks, and approximate its positive part.",
                stacklevel=user_level(),
            )
            pivots = rng.choice(n, rank, replace=False)
            values, vectors = np.linalg.eigh(operator.square(pivots))
            # Eigenvalues smaller than the negative ones would only magnify those.
            sizes = np.maximum(values, max(-values[0], 1e-12 * values[-1]) or 1)
            self.normalization_ = vectors.T / np.sqrt(sizes)[:, None]
        self.component_indices_, self._n_features_out = pivots, rank
        self.components_ = take(X, self.component_indices_)
        self._basis = operator.restrict(self.component_indices_)
        return self

    def transform(self, X: Any) -> Array:
        """The features of each row."""
        check_is_fitted(self, "_basis")
        X = check_input(self, X, self._basis)
        return landmark_features(self._basis, self.normalization_, X, self.n_jobs)
