"""One-against-one classification, whatever the problem that each pair solves."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._binding import check_input
from .._checks import check_flag, check_option
from .._core import Array
from .._validation import Labelled, all_or_nothing, check_classes
from ..kernels._supplied import count
from ..serving import Expansion, OneAgainstOne
from ._base import SupportVectorMachine


class PairwiseClassifier(ClassifierMixin, SupportVectorMachine):
    decision_function_shape: str
    break_ties: bool

    @property
    def _sign(self) -> int:
        return -1 if len(self.classes_) == 2 else 1  # a lone pair scores for its second class

    @property
    def _expansion(self) -> Expansion:
        return self._model.expansion

    def _subject(self, problem: int) -> str:
        first, second = self.classes_[np.transpose(np.triu_indices(len(self.classes_), 1))[problem]]
        return f" for classes {first} and {second}"

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> tuple[Labelled, None]:
        data = check_classes(self, y, sample_weight, count(X))
        self.classes_, self.class_weight_ = data.classes, data.class_weights
        return data, None

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to rows X with labels y. A sample weight multiplies its row's bound, like a count."""
        settings = self._settings()
        check_flag("break_ties", self.break_ties)
        check_option("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        X = check_input(self, X)
        expansion, _, sigmoids = self._fit(X, *self._examples(X, y, sample_weight), settings)
        self._model = OneAgainstOne(expansion, self.classes_, sigmoids, bool(self.probability))
        return self

    def decision_function(self, X: Any) -> Array:
        """Scores: one a row for two classes, otherwise as `decision_function_shape` says."""
        X = self._checked(X)
        return self._model.decision(X, self.n_jobs, self.decision_function_shape)

    def predict(self, X: Any) -> Array:
        """The class that wins most pairs or, after a fit with `probability`, the likeliest."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X = self._checked(X)
        return self._model.predict(X, self.n_jobs, self.break_ties)

    def _has_probabilities(self) -> bool:
        if not self.probability:
            raise AttributeError("predict_proba is not available when probability=False")
        return True

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, calibrated out of fold."""
        X = self._checked(X)
        if self._model.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._model.probabilities(X, self.n_jobs)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def probA_(self) -> Array:
        """Each pair's A, where its first class has the probability 1 / (1 + exp(A score + B))."""
        check_is_fitted(self, "_model")
        return -self._model.sigmoids.slopes if self._model.sigmoids else np.empty(0)

    @property
    def probB_(self) -> Array:
        """Each pair's B."""
        check_is_fitted(self, "_model")
        return -self._model.sigmoids.offsets if self._model.sigmoids else np.empty(0)
