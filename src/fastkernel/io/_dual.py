"""An SVM as LIBSVM holds it, which is also how scikit-learn does."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import svm
from .._binding import pairwise_kernel
from .._core import Array, Weights
from ..kernels import Kernel
from ..kernels._computed import bind_steps
from ..kernels._data import as_matrix, dense
from ..kernels._operator import Operator
from ..kernels._supplied import StoredColumns
from ..serving import Expansion, OneAgainstOne, Sigmoids
from ..serving._one_against_one import pair_numbers, reordered_pairs


@dataclass
class Dual:
    """The vectors are grouped by class, and a positive score favours the first class of a pair."""

    vectors: Any  # a matrix, or for a precomputed kernel None
    support: Array  # their numbers among the training rows
    coef: Array  # for each vector, a row for each other class
    intercept: Array
    counts: Array  # of each class's vectors
    labels: Array | None = None
    sigmoids: Sigmoids | None = None

    @classmethod
    def of(cls, model: Any) -> "Dual":
        """From the public attributes of an SVM, ours or scikit-learn's, but for probabilities."""
        labels, vectors = getattr(model, "classes_", None), model.support_vectors_
        sign, n = -1 if labels is not None and len(labels) == 2 else 1, len(model.support_)
        return cls(
            vectors if vectors.shape[1] else None,
            np.array(model.support_),
            sign * dense(model.dual_coef_).reshape(1 if labels is None else len(labels) - 1, n),
            sign * np.array(model.intercept_, float),
            np.array([n] if labels is None else model.n_support_),
            labels,
        )

    def _sides(self) -> tuple[Array, Array]:
        """For each coefficient, its vector's class and the other class."""
        own, rows = np.arange(len(self.counts)).repeat(self.counts), np.arange(len(self.coef))
        return np.broadcast_to(own, self.coef.shape), rows[:, None] + (rows[:, None] >= own)

    def reordered(self, order: Array) -> "Dual":
        """With the classes in this order."""
        assert self.labels is not None
        (own, other), rank, coef = self._sides(), order.argsort(), np.empty(self.coef.shape)
        flipped = (own < other) != (rank[own] < rank[other])
        places = rank[other] - (rank[other] > rank[own])
        np.put_along_axis(coef, places, np.where(flipped, -self.coef, self.coef), axis=0)
        rows, (pairs, signs) = rank[own[0]].argsort(kind="stable"), reordered_pairs(order)
        lines = self.sigmoids and Sigmoids(
            self.sigmoids.slopes[pairs], self.sigmoids.offsets[pairs] * signs
        )
        return replace(
            self,
            vectors=None if self.vectors is None else self.vectors[rows],
            support=self.support[rows],
            coef=coef[:, rows],
            intercept=self.intercept[pairs] * signs,
            counts=self.counts[order],
            labels=self.labels[order],
            sigmoids=lines,
        )

    def weights(self) -> Weights:
        """A row for each vector and a column for each pair."""
        if len(self.intercept) == 1:
            return Weights(self.coef[0].copy())
        used = self.coef.T != 0
        pairs = pair_numbers(*self._sides(), len(self.counts)).T[used].astype(np.int32)
        starts = np.append(0, used.sum(axis=1).cumsum()).astype(np.int64)
        return Weights(self.coef.T[used], pairs, starts, len(self.intercept))

    def _basis(self, model: Any, gamma: float, n_features: int) -> Operator:
        if self.vectors is None:
            return StoredColumns(self.support.astype(np.intp), n_features)
        rows = as_matrix(self.vectors, "A support vector") if len(self.support) else self.vectors
        kernel = pairwise_kernel(
            model.kernel, rows, gamma=gamma, degree=model.degree, coef0=model.coef0
        )
        assert isinstance(kernel, Kernel)
        operator = bind_steps(kernel.steps(), rows)
        if len(self.support):
            operator.check("A support vector")
        return operator

    def estimator(
        self, name: str, parameters: dict[str, Any], gamma: float, n_features: int
    ) -> Any:
        """It votes, as the original does. The gaps are NaN, because they need the training rows."""
        model, order, dual = getattr(svm, name)(**parameters), None, self
        if self.labels is not None and (self.labels[1:] < self.labels[:-1]).any():
            order = self.labels.argsort().argsort().astype(np.int64)
            dual = self.reordered(self.labels.argsort())
        expansion = Expansion(dual._basis(model, gamma, n_features), dual.weights(), dual.intercept)
        k, model._model = len(dual.intercept), expansion
        if dual.labels is not None:
            model.classes_, model.class_weight_ = dual.labels, np.ones(len(dual.labels))
            model._model = OneAgainstOne(expansion, dual.labels, dual.sigmoids, False, order)
        model.n_features_in_, model._gamma = n_features, gamma
        vectors = np.empty((0, 0)) if dual.vectors is None else dual.vectors
        model._publish(dual.support, dual.counts, vectors, dual.coef, dual.intercept)
        model.kkt_gap_, model.duality_gap_, model._squared_norms = np.full((3, k), np.nan)
        model.n_iter_, model.fit_status_ = 0 if dual.labels is None else np.zeros(k, np.int32), 0
        if name == "OneClassSVM":
            model.offset_ = -model.intercept_
            expansion.intercept = np.nextafter(dual.intercept, -np.inf)  # there, 0 is an outlier
        elif dual.labels is None:
            model.epsilon_ = float(parameters.get("epsilon", np.nan))
        return model
