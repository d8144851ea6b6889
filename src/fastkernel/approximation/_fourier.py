"""Random Fourier features (Rahimi and Recht, 2007)."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._binding import checked_rows, scale_gamma
from .._checks import check_memory, check_number, check_option
from .._core import Array, Function, Metric
from .._validation import all_or_nothing, check_features, seed_of
from ..kernels import Kernel
from ..kernels._builtin import NAMES
from ..kernels._data import check_finite, is_sparse
from ..serving._features import fourier_features
from ._base import FeatureMap


def _frequencies(kernel: Kernel, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    """Rows drawn from the kernel's Fourier transform."""
    (function, metric, a, b, c), *rest = kernel.steps()
    if not rest and function == Function.MATERN:  # Student's t, with 2ν degrees of freedom
        freedom = 1 + 2 * (b > 0) + 2 * (c > 0)
        return rng.normal(size=shape) * np.sqrt(a / rng.chisquare(freedom, (shape[0], 1)))
    if not rest and (function, metric) == (Function.EXP, Metric.SQUARED):
        return rng.normal(0, np.sqrt(-2 * a), shape)
    if not rest and (function, metric) == (Function.EXP, Metric.ABSOLUTE):
        return -a * rng.standard_cauchy(shape)
    raise ValueError(
        f"kernel must be RBF, Gaussian, Laplacian, Exponential or Matern, got {kernel!r}. "
        "Nystroem takes any kernel."
    )


class RandomFourierFeatures(FeatureMap):
    """Cosines and sines of random projections, for a kernel that depends only on x − y.

    Parameters
    ----------
    kernel : "rbf", "laplacian", or an RBF, Gaussian, Laplacian, Exponential or Matern object
    gamma : "scale" or float, default=1.0
        For a named kernel.
    n_components : int, default=100
        The error of a kernel value falls as its root.
    random_state : int, RandomState or None

    Attributes
    ----------
    frequencies_ : array of shape (⌈n_components / 2⌉, n_features)
    phases_ : array of shape (⌈n_components / 2⌉,)
    """

    def __init__(
        self,
        kernel: str | Kernel = "rbf",
        *,
        gamma: float | str = 1.0,
        n_components: int = 100,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_components = n_components
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the frequencies."""
        check_number("n_components", self.n_components, at_least=1, integer=True)
        scaled, kernel = self.gamma == "scale", self.kernel
        X = check_features(self, X, reset=True, canonical=scaled)
        check_finite(X.data if is_sparse(X) else X, "X")
        if not isinstance(kernel, Kernel):
            check_option("kernel", kernel, ("rbf", "laplacian"))
            gamma: Any = scale_gamma(checked_rows(X, "X"), None, True) if scaled else self.gamma
            kernel = NAMES[kernel](**{"gamma": gamma})
        shape = ((self.n_components + 1) // 2, X.shape[1])
        check_memory(16.0 * shape[0] * shape[1], "The table of frequencies", "Use Nystroem.")
        rng = np.random.default_rng(seed_of(self.random_state))
        self.frequencies_ = np.asfortranarray(_frequencies(kernel, shape, rng))
        # A cosine and sine pair needs no phase, but an odd one out does.
        self.phases_ = rng.uniform(0, 2 * np.pi, shape[0])
        self._n_features_out = self.n_components
        return self

    def transform(self, X: Any) -> Array:
        """The features of each row."""
        check_is_fitted(self, "frequencies_")
        X = check_features(self, X, reset=False, canonical=False)
        return fourier_features(self.frequencies_, self.phases_, self._n_features_out, X)
