"""What a search shows a scorer: a fold's model, whose scores on its held-out rows are known."""

import inspect
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from .._core import Array
from .._validation import Labelled
from ..kernels._supplied import take
from ..serving import Sigmoids
from ..serving._one_against_one import tally, vote


class HeldOut(BaseEstimator):
    def __init__(self, rows: Any, scores: Array) -> None:
        self.rows, self.scores = rows, scores

    def _scores(self, X: Any) -> Array:
        if X is not self.rows:
            raise ValueError("In this search, a scorer can predict only for the X that it is given")
        return self.scores


class HeldOutRegressor(RegressorMixin, HeldOut):
    def predict(self, X: Any) -> Array:
        return self._scores(X)[:, 0]


class HeldOutClassifier(ClassifierMixin, HeldOut):
    def __init__(self, rows: Any, scores: Array, classes: Array, sigmoids: Sigmoids | None) -> None:
        super().__init__(rows, scores)
        self.classes = self.classes_ = classes
        self.sigmoids = sigmoids

    def decision_function(self, X: Any) -> Array:
        n_classes, scores = len(self.classes), self._scores(X)
        return -scores[:, 0] if n_classes == 2 else tally(scores, n_classes)

    def predict(self, X: Any) -> Array:
        if self.sigmoids:
            return self.classes.take(np.argmax(self.predict_proba(X), axis=1))
        return self.classes.take(vote(self._scores(X), len(self.classes)))

    @available_if(lambda self: self.sigmoids is not None)
    def predict_proba(self, X: Any) -> Array:
        assert self.sigmoids is not None
        return self.sigmoids.probabilities(self._scores(X))


class Judge(NamedTuple):
    """A scorer, and the data whose rows it scores."""

    scorer: Any
    X: Any
    y: Array
    data: Labelled
    classifies: bool

    def score(self, test: Array, scores: Array, sigmoids: Sigmoids | None) -> float:
        rows, weights, extra = take(self.X, test), self.data.sample_weight, {}
        metric = getattr(self.scorer, "_score_func", self.scorer)
        if weights is not None and "sample_weight" in inspect.signature(metric).parameters:
            extra["sample_weight"] = weights[test]
        model: HeldOut = HeldOutRegressor(rows, scores)
        if self.classifies:
            model = HeldOutClassifier(rows, scores, self.data.classes, sigmoids)
        return float(self.scorer(model, rows, self.y[test], **extra))
