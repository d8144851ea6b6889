"""What classifiers with a score for each class share."""

from typing import Any, Self

from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .._core import Array
from .._validation import check_features
from ..kernels._data import is_sparse
from ..serving import linear_labels, linear_scores
from ..serving._linear import rest_decision


class OneAgainstRest(ClassifierMixin, BaseEstimator):
    classes_: Array

    def _scores(self, X: Any) -> Array:
        raise NotImplementedError

    def decision_function(self, X: Any) -> Array:
        """A score for each class or, with two classes, one score that favours the second."""
        return rest_decision(self._scores(X))

    def predict(self, X: Any) -> Array:
        """The class with the highest score. With two classes, a score of 0 gives the first."""
        return linear_labels(self._scores(X), self.classes_)


class LinearClassifier(OneAgainstRest):
    coef_: Any
    intercept_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: Any) -> Array:
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        X = check_features(self, X, reset=False, canonical=False)
        return linear_scores(X, self.coef_, self.intercept_)

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an array."""
        check_is_fitted(self)
        self.coef_ = self.coef_.toarray() if is_sparse(self.coef_) else self.coef_
        return self
