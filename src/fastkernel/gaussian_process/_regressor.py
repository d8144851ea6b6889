"""Gaussian process regression."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin, clone
from sklearn.gaussian_process import kernels as theirs
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from .._binding import KernelEstimator, check_items, operator_on, pairwise_kernel
from .._checks import check_flag, check_memory, check_number, check_option
from .._core import Array, Weights, thread_count
from .._progress import progress_bar
from .._validation import all_or_nothing, check_features, check_targets
from ..kernels import Kernel
from ..kernels._data import check_finite, chunks, is_sparse
from ..kernels._supplied import count, take
from ..serving import Expansion
from ..solvers.dense import independent_part, product, subtract_product, whiten
from ..solvers.likelihood import Likelihood
from ._translation import Translation
from ._tuning import tune

USUAL_STEPS = 30  # of a search, for the progress bar


@dataclass
class Noise:
    level: float | None


class GaussianProcessRegressor(MultiOutputMixin, RegressorMixin, KernelEstimator):
    """Exact Gaussian process regression, with hyperparameters of greatest marginal likelihood.

    Parameters
    ----------
    kernel : kernel object of ours or of scikit-learn's, name, function k(A, B) or "precomputed"
        The default is scikit-learn's `ConstantKernel() * RBF()`. In our kernels, each scale, gamma,
        sigma and length_scale is tuned, within a factor of 10⁵.
    noise : float, optional
        Where to start the variance of white noise, which is added to the kernel and tuned with it.
    alpha : float, or one for each row, default=1e-10
        A fixed variance that is added to the training rows only.
    optimizer : "fmin_l_bfgs_b", function or None
    n_restarts_optimizer, normalize_y, copy_X_train, n_targets, random_state
        As in scikit-learn.
    verbose, n_jobs
        As for `KernelRidge`.

    Attributes
    ----------
    kernel_, noise_
        With the hyperparameters that were found.
    X_train_, y_train_, L_, alpha_, log_marginal_likelihood_value_
        As in scikit-learn.
    """

    def __init__(
        self,
        kernel: Any = None,
        *,
        noise: float | None = None,
        alpha: Any = 1e-10,
        optimizer: Any = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        copy_X_train: bool = True,
        n_targets: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.noise = noise
        self.alpha = alpha
        self.optimizer = optimizer
        self.n_restarts_optimizer = n_restarts_optimizer
        self.normalize_y = normalize_y
        self.copy_X_train = copy_X_train
        self.n_targets = n_targets
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _checked(self, X: Any, kernel: Any, reset: bool) -> Any:
        if callable(kernel) and not isinstance(kernel, (Kernel, theirs.Kernel)):
            return check_items(self, X, reset=reset)
        X = check_features(self, X, reset=reset)
        check_finite(X.data if is_sparse(X) else X, "X")
        return X

    def _prior(self, X: Any) -> Any:
        check_number("noise", self.noise, above=0, optional=True)
        check_number("n_targets", self.n_targets, at_least=1, integer=True, optional=True)
        if self.kernel is None:
            return theirs.ConstantKernel() * theirs.RBF()
        if isinstance(self.kernel, (Kernel, theirs.Kernel)):
            return clone(self.kernel)
        return pairwise_kernel(self.kernel, X)

    def _translate(self, kernel: Any, noise: Noise, X: Any) -> Translation:
        if isinstance(kernel, str):  # a precomputed kernel, whose items are row numbers
            kernel = partial(_lookup, self.X_train_)
        return Translation(kernel, noise, X.shape[-1] if hasattr(X, "shape") else None)

    def _likelihood(self) -> Likelihood:
        n, alpha = len(self.y_train_), np.asarray(self.alpha)
        if alpha.ndim > 1 or alpha.size not in (1, n):
            raise ValueError(f"alpha must be a number or have {n} values, got shape {alpha.shape}")
        if not (alpha.dtype.kind in "iuf" and np.isfinite(alpha).all() and alpha.min() >= 0):
            raise ValueError(f"alpha must be finite and >= 0, got {self.alpha!r}")
        advice = "KernelRidge gives the same mean without storing the matrix."
        check_memory(8.0 * n * n, f"A Gaussian process on {n:,} rows", advice)
        items = np.arange(n) if isinstance(self.kernel_, str) else self.X_train_
        return Likelihood(items, self.y_train_.reshape(n, -1), alpha)

    def _evaluate(
        self, likelihood: Likelihood, kernel: Any, noise: Noise, theta: Any, gradient: bool
    ) -> Any:
        self._translate(kernel, noise, self.X_train_).assign(theta)
        covariance = self._translate(kernel, noise, self.X_train_).covariance
        value = likelihood.value(covariance)
        if not gradient:
            return value
        return value, likelihood.gradient(covariance) if value > -np.inf else np.zeros(len(theta))

    def _tune(self, likelihood: Likelihood, noise: Noise) -> None:
        start = self._translate(self.kernel_, noise, self.X_train_)
        if self.optimizer is None or not start.free:
            return
        total = USUAL_STEPS * (1 + self.n_restarts_optimizer)
        with progress_bar(self.verbose, type(self).__name__, total) as progress:

            def loss(theta: Array, eval_gradient: bool = True) -> Any:
                found = self._evaluate(likelihood, self.kernel_, noise, theta, eval_gradient)
                if progress:
                    progress(1, np.nan)
                return (-found[0], -found[1]) if eval_gradient else -found

            rng = check_random_state(self.random_state)
            tune(loss, start, self.optimizer, self.n_restarts_optimizer, rng)

    @all_or_nothing
    def fit(self, X: Any, y: Any) -> Self:
        """Tune the hyperparameters, and condition the process on rows X with targets y."""
        check_number("n_restarts_optimizer", self.n_restarts_optimizer, at_least=0, integer=True)
        for name in ("normalize_y", "copy_X_train"):
            check_flag(name, getattr(self, name))
        if not callable(self.optimizer):
            check_option("optimizer", self.optimizer, ("fmin_l_bfgs_b", None))
        X, threads = self._checked(X, self.kernel, reset=True), thread_count(self.n_jobs)
        y, self.kernel_ = check_targets(self, y, count(X), several=True), self._prior(X)
        columns = y.reshape(len(y), -1)
        if self.n_targets not in (None, k := columns.shape[1]):
            raise ValueError(f"y has {k} targets, but n_targets is {self.n_targets}")
        means, self._spreads = np.zeros(k), np.ones(k)
        if self.normalize_y:
            means, spreads = columns.mean(axis=0), columns.std(axis=0)
            self._spreads = np.where(spreads > 1e-15 * np.abs(means), spreads, 1)
        self.y_train_ = ((columns - means) / self._spreads).reshape(y.shape)
        self.X_train_ = X = X.copy() if self.copy_X_train else X
        translated = isinstance(self.kernel_, theirs.Kernel)
        if not translated:  # this checks the values
            operator_on(self.kernel_, X, threads).square(np.arange(min(len(y), 256)))

        likelihood, noise = self._likelihood(), Noise(self.noise)
        self._tune(likelihood, noise)
        self.noise_ = noise.level
        covariance = self._translate(self.kernel_, noise, X).covariance
        self._covariance = None if isinstance(self.kernel_, str) else covariance
        self.log_marginal_likelihood_value_ = likelihood.value(covariance)
        if self.log_marginal_likelihood_value_ == -np.inf:
            raise np.linalg.LinAlgError(
                f"The kernel, {self.kernel_}, is not returning a positive definite matrix. Raise "
                "alpha or add white noise, as repeated or nearly repeated rows need."
            )
        self.L_, self.alpha_ = likelihood.lower, likelihood.coef.reshape(y.shape)
        operator = operator_on(covariance if translated else self.kernel_, X, threads)
        weights = Weights.dense(likelihood.coef * self._spreads)
        self._model = Expansion(operator.restrict(np.arange(len(y))), weights, means)
        return self

    def log_marginal_likelihood(
        self, theta: Any = None, eval_gradient: bool = False, clone_kernel: bool = True
    ) -> Any:
        """At the logarithms `theta` of the hyperparameters; by default, at the fitted ones.

        They are in the order of `kernel_.theta`, or as written in one of our kernels, with a scale
        before its kernel and `noise` last. The fitted model never changes.
        """
        check_is_fitted(self, "_model")
        if theta is None and eval_gradient:
            raise ValueError("The gradient can be evaluated only for a theta that is given")
        if theta is None:
            return self.log_marginal_likelihood_value_
        kernel = self.kernel_
        kernel = clone(kernel) if isinstance(kernel, (Kernel, theirs.Kernel)) else kernel
        return self._evaluate(self._likelihood(), kernel, Noise(self.noise_), theta, eval_gradient)

    def _explained(self, X: Any) -> Array:
        """V, where VᵀV is what the training rows take from the covariance of the rows X."""
        if not hasattr(self, "_model"):
            return np.empty((0, count(X)))
        operator = self._model.basis.using(thread_count(self.n_jobs)).against(X)
        return whiten(self.L_.T, operator.block(*map(np.arange, operator.shape)))

    def _mean(self, X: Any) -> tuple[Any, Array]:
        fitted = hasattr(self, "_model")
        X = self._checked(X, self.kernel_ if fitted else self.kernel, reset=False)
        if fitted:
            return X, self._model.scores(X, self.n_jobs)
        return X, np.zeros((count(X), self.n_targets or 1))

    def _uncertainty(self, X: Any, whole: bool) -> tuple[Array, Array]:
        """The covariance matrix or its diagonal, and what multiplies its root for each target."""
        if getattr(self, "kernel_", self.kernel) == "precomputed":
            raise ValueError(
                "A precomputed kernel gives only the mean, as it has no values among the new rows"
            )
        if hasattr(self, "_model"):
            prior, spreads, n = self._covariance, self._spreads, len(self.L_)
        else:
            prior = self._translate(self._prior(X), Noise(self.noise), X).covariance
            spreads, n = np.ones(self.n_targets or 1), 0
        assert prior is not None
        m = count(X)
        if whole:
            size = 8.0 * m * (n + m * (2 + len(spreads)))
            check_memory(size, f"The covariance of {m:,} rows", "return_std needs little.")
            explained = self._explained(X)
            return subtract_product(prior(X, X, True), explained, explained), spreads
        variances = np.empty(m)
        for part in chunks(m, 1, max((1 << 22) // (n + 1), 256)):
            explained = self._explained(batch := take(X, part))
            variances[part] = prior.diagonal(batch) - np.einsum("ij,ij->j", explained, explained)
        return np.maximum(variances, 0), spreads  # rounding can leave them just below

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """The mean at each row, and its standard deviation or the covariance between the rows.

        Before a fit, they are those of the prior. Several targets add a last axis.
        """
        if return_std and return_cov:
            raise RuntimeError("At most one of return_std or return_cov can be requested.")
        X, mean = self._mean(X)
        if not (return_std or return_cov):
            return _squeezed(mean)
        variances, spreads = self._uncertainty(X, return_cov)
        variances = _squeezed(variances[..., None] * spreads**2)
        return _squeezed(mean), variances if return_cov else np.sqrt(variances)

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Array:
        """Draws from the process at the rows X, along the last axis."""
        check_number("n_samples", n_samples, at_least=0, integer=True)
        X, mean = self._mean(X)
        covariance, spreads = self._uncertainty(X, whole=True)
        order, factor = independent_part(covariance)
        rng, k = check_random_state(random_state), len(spreads)
        draws = product(factor.T, rng.standard_normal((len(factor), k * n_samples)))[
            order.argsort()
        ]
        draws = mean[..., None] + draws.reshape(len(mean), k, n_samples) * spreads[:, None]
        return draws[:, 0] if k == 1 else draws


def _lookup(matrix: Array, rows: Array, columns: Array) -> Array:
    return matrix[np.ix_(rows, columns)]


def _squeezed(values: Array) -> Array:
    return values[..., 0] if values.shape[-1] == 1 else values
