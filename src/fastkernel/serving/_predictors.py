"""What `serving.load` returns: an estimator's predictions, without scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Array
from ..kernels._data import as_matrix, is_plain
from ._features import precision_of
from ._linear import linear_labels, outlier_labels, rest_decision
from ._one_against_one import OneAgainstOne
from ._probabilities import rest_probabilities

Scores = Callable[[Any, int | None], Array]  # from checked rows and n_jobs


@dataclass(repr=False, eq=False)
class Predictor:
    """It has the prediction methods of the estimator that was saved, with the same results."""

    name: str
    n_features_in_: int
    feature_names_in_: Array | None
    n_jobs: int | None

    def __repr__(self) -> str:
        return f"<{self.name} predictor, for {self.n_features_in_} features>"

    def _checked(self, X: Any) -> Any:
        if not is_plain(X):
            names, given = self.feature_names_in_, list(getattr(X, "columns", ()))
            named = names is not None and any(isinstance(name, str) for name in given)
            if named and given != (expected := np.asarray(names).tolist()):
                raise ValueError(f"X must have the columns {expected}, in that order; got {given}")
            X = as_matrix(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {X.shape[1]} features, but {self.n_features_in_} are expected")
        return X


@dataclass(repr=False, eq=False)
class Classifier(Predictor):
    classes_: Array

    def _calibration(self) -> Scores | None:
        raise NotImplementedError

    @property
    def predict_proba(self) -> Callable[[Any], Array]:
        """Absent, as on the estimator, if the model has no probabilities."""
        if (probabilities := self._calibration()) is None:
            raise AttributeError(f"This {self.name} was not fitted to give probabilities")
        return lambda X: probabilities(self._checked(X), self.n_jobs)

    @property
    def predict_log_proba(self) -> Callable[[Any], Array]:
        probabilities = self.predict_proba
        return np.errstate(divide="ignore")(lambda X: np.log(probabilities(X)))


@dataclass(repr=False, eq=False)
class PairwiseClassifier(Classifier):
    model: OneAgainstOne
    shape: str
    break_ties: bool

    def predict(self, X: Any) -> Array:
        return self.model.predict(self._checked(X), self.n_jobs, self.break_ties)

    def decision_function(self, X: Any) -> Array:
        return self.model.decision(self._checked(X), self.n_jobs, self.shape)

    def _calibration(self) -> Scores | None:
        return self.model.probabilities if self.model.sigmoids else None


@dataclass(repr=False, eq=False)
class RestClassifier(Classifier):
    scores: Scores
    loss: str | None

    def predict(self, X: Any) -> Array:
        return linear_labels(self.scores(self._checked(X), self.n_jobs), self.classes_)

    def decision_function(self, X: Any) -> Array:
        return rest_decision(self.scores(self._checked(X), self.n_jobs))

    def _calibration(self) -> Scores | None:
        if (loss := self.loss) not in ("log_loss", "modified_huber"):
            return None
        return lambda X, n_jobs: rest_probabilities(self.scores(X, n_jobs), str(loss))


@dataclass(repr=False, eq=False)
class Regressor(Predictor):
    scores: Scores
    flat: bool

    def predict(self, X: Any) -> Array:
        scores = self.scores(self._checked(X), self.n_jobs)
        return scores[:, 0] if self.flat else scores


@dataclass(repr=False, eq=False)
class OutlierDetector(Predictor):
    scores: Scores
    offset_: Array

    def decision_function(self, X: Any) -> Array:
        return self.scores(self._checked(X), self.n_jobs)[:, 0]

    def score_samples(self, X: Any) -> Array:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Array:
        return outlier_labels(self.decision_function(X))


@dataclass(repr=False, eq=False)
class Transformer(Predictor):
    features: Scores
    keeps_float32: bool = True

    def transform(self, X: Any) -> Array:
        features = self.features(X := self._checked(X), self.n_jobs)
        return features.astype(precision_of(X), copy=False) if self.keeps_float32 else features
