"""The linear kernel, whose products can go through w = Xᵀβ."""

import numpy as np

from .._core import Array, Rows, Weights, engine
from ._builtin import Linear
from ._computed import ComputedOperator, bind_steps
from ._data import Matrix, as_rows, is_sparse, to_matrix, without_offsets
from ._operator import Operator

GATHERED_SHARE = 0.25  # of the rows; for more, a pass over all is quicker than copying them


class LinearOperator(ComputedOperator):
    """While Σβ = 0, shifting the data changes only the intercept, so offsets can be taken out."""

    def __init__(self, data: Rows, threads: int, shiftable: bool) -> None:
        data, origin = without_offsets(data) if shiftable else (data, None)
        super().__init__(Linear().steps(), data, threads)
        self.origin, self.matrix = origin, to_matrix(data)
        self.factored = True

    def rough(self) -> None:
        return None

    def matvec(self, rows: Array, weights: Array, columns: Array) -> Array:
        X, few = self.matrix, len(columns) < GATHERED_SHARE * self.shape[0]
        if self.sparse:
            w = X[rows].T @ weights
            return X[columns] @ w if few else (X @ w)[columns]
        w = np.empty(X.shape[1])
        engine().combine(X, rows, weights, w, 1)
        return np.einsum("ij,j", X[columns], w) if few else np.einsum("ij,j", X, w)[columns]

    def hollow_product(self, rows: Array, weights: Array) -> Array:
        X = self.matrix if np.array_equal(rows, np.arange(self.shape[0])) else self.matrix[rows]
        return X @ (X.T @ weights) - self.left.norms[rows, None] * weights

    def axes(self) -> ComputedOperator:
        """Unit vectors against the rows, whose kernel values are the features themselves.

        Solving for w through these keeps small columns, which XXᵀ would round away.
        """
        from scipy.sparse import eye_array

        units = eye_array(self.left.n_features, format="csr")
        axes = ComputedOperator(self.steps, as_rows(units, np.float64, self.sparse), self.threads)
        return axes.beside(self.left)

    def collapses(self, support: Array, weights: Weights) -> bool:
        """Whether a model should keep each output's w, and not the support vectors."""
        stored = len(support) * self.left.values.size / self.shape[0]
        smaller = weights.n_outputs * self.left.n_features <= 2 * stored
        return weights.n_outputs > 0 and (self.origin is not None or smaller)

    def collapsed(self, support: Array, weights: Weights) -> tuple[Operator, Array]:
        """An operator on each output's w, and each one's score at the data's true origin."""
        from scipy.sparse import csr_array

        return self.holding(csr_array(weights.as_matrix()).T @ self.matrix[support])

    def holding(self, w: Matrix) -> tuple[Operator, Array]:
        """The same, from a row of w for each output."""
        w = w.toarray() if is_sparse(w) and self.origin is not None else w
        at_origin = np.zeros(w.shape[0]) if self.origin is None else -(w * self.origin).sum(1)
        return bind_steps(self.steps, w.tocsr().sorted_indices() if is_sparse(w) else w), at_origin
