"""What the ridge regressors share: their data, and the model that a solution makes."""

import math
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._binding import KernelEstimator, check_input, kernel_of, operator_on, scores_of
from .._checks import check_flag, check_memory
from .._core import Array, Weights, thread_count
from .._validation import check_sample_weight, check_targets
from ..kernels._data import dense
from ..kernels._linear import LinearOperator
from ..kernels._supplied import count
from ..serving import expansion_of
from ..serving._expansion import primal_expansion
from ..solvers.matrix import Matrix


class Data(NamedTuple):
    X: Any
    matrix: Matrix
    weights: Array | None
    columns: Array  # of y, less their `means`
    means: Array  # 0 without an intercept
    sizes: Array  # each column was divided by this, to keep its squares in range
    flat: bool  # whether y was a vector

    def targets(self) -> Array:
        """The right-hand sides of the matrix's system."""
        return self.matrix.project(self.matrix.scale(self.columns[self.matrix.rows]))

    def features(self) -> Array:
        """F, where the matrix of a linear kernel is F Fᵀ."""
        rows = cast("LinearOperator", self.matrix.operator).matrix[self.matrix.rows]
        check_memory(
            32.0 * math.prod(rows.shape), "A dense copy of X", "Use KernelRidge(alpha > 0)."
        )
        return self.matrix.project(self.matrix.scale(dense(rows)))


def check_alphas(name: str, alphas: Any, positive: bool) -> Array:
    values = np.asarray(alphas)
    numbers = values.dtype.kind in "iuf" and values.ndim <= 1 and values.size
    if numbers and np.isfinite(values).all() and (values > 0 if positive else values >= 0).all():
        return np.atleast_1d(values).astype(np.float64)
    sign = ">" if positive else ">="
    raise ValueError(f"{name} must be a finite number {sign} 0 or a list of them, got {alphas!r}")


class Ridge(MultiOutputMixin, RegressorMixin, KernelEstimator):
    fit_intercept: bool
    n_jobs: int | None

    def _data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        check_flag("fit_intercept", self.fit_intercept)
        X, centred = check_input(self, X), bool(self.fit_intercept)
        y = check_targets(self, y, count(X), several=True)
        weights, columns = check_sample_weight(sample_weight, len(y)), y.reshape(len(y), -1)
        operator = operator_on(kernel_of(self, X), X, thread_count(self.n_jobs), centred)
        matrix = Matrix.weighted(operator, weights, centred)
        means = np.average(columns, 0, weights) if centred else np.zeros(columns.shape[1])
        columns = columns - means
        sizes = np.ldexp(1.0, np.frexp(np.abs(columns[matrix.rows]).max(axis=0))[1])
        return Data(X, matrix, weights, columns / sizes, means, sizes, y.ndim == 1)

    def _keep(self, data: Data, rows: Array | None, coef: Array, mean_scores: Array) -> Array:
        """The coefficients in the units of y: of these rows, or with None of the features."""
        coef, intercept = coef * data.sizes, data.means - mean_scores * data.sizes
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("The solution overflows float64. Raise alpha, or rescale X or y.")
        operator: Any = data.matrix.operator
        if rows is None:
            self._model = primal_expansion(operator, coef, intercept)
        else:
            self._model = expansion_of(operator, rows, Weights.dense(coef), intercept)
        self._flat = data.flat
        self.intercept_ = self._model.intercept[0] if data.flat else self._model.intercept
        return coef

    def _publish(self, data: Data, coef: Array) -> None:
        everywhere = np.zeros(data.columns.shape)
        everywhere[data.matrix.rows] = coef
        self.X_fit_, self.dual_coef_ = data.X, everywhere[:, 0] if data.flat else everywhere

    def _keep_exact(self, data: Data, solution: Array) -> None:
        matrix, mean_scores = data.matrix, np.zeros(solution.shape[1])
        coef = matrix.scale(solution)
        if matrix.null is not None:
            mean_scores = np.einsum("i,ij", matrix.null**2, matrix.kernel_times(coef))
        self._publish(data, self._keep(data, matrix.rows, coef, mean_scores))

    def _keep_primal(self, data: Data, w: Array, alphas: Array) -> None:
        """For the linear kernel. β follows from the errors or, with no ridge, from Xᵀβ = w."""
        matrix, operator = data.matrix, cast("LinearOperator", data.matrix.operator)
        scores = (operator.matrix @ w)[matrix.rows]
        shares = np.zeros(len(matrix)) if matrix.null is None else matrix.null**2
        self._keep(data, None, w, np.einsum("i,ij", shares, scores))
        beta = (data.targets() - matrix.project(matrix.scale(scores))) / np.where(alphas, alphas, 1)
        if (bare := alphas == 0).any():
            beta[:, bare] = np.linalg.lstsq(data.features().T, w[:, bare], rcond=None)[0]
        self._publish(data, matrix.scale(beta) * data.sizes)

    def predict(self, X: Any) -> Array:
        """The fitted function at each row, with a column for each target if y had columns."""
        scores = scores_of(self, X)
        return scores[:, 0] if self._flat else scores
