"""From the scores of class pairs to labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core import Array, engine
from ..kernels._supplied import count, take
from ._expansion import Expansion
from ._probabilities import Sigmoids


def vote(scores: Array, n_classes: int, doubts: tuple[Array, Array] | None = None) -> Array:
    """Each row's winner, or −1 if errors of doubts[0][row] · doubts[1][pair] could change it."""
    if n_classes == 2 and doubts is None:
        return (scores[:, 0] <= 0).astype(np.intp)
    winners = np.empty(len(scores), np.intp)
    row_doubt, pair_doubt = doubts or (np.zeros(len(scores)), np.zeros(scores.shape[1]))
    engine().vote(scores, row_doubt, pair_doubt, n_classes, winners)
    return winners


def tally(scores: Array, n_classes: int) -> Array:
    out = np.empty((len(scores), n_classes))
    engine().tally(scores, out)
    return out


def pair_numbers(one: Array, other: Array, n_classes: int) -> Array:
    """The places of these pairs of classes among (0, 1), (0, 2), ..., (1, 2), ..."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    return low * (2 * n_classes - low - 3) // 2 + high - 1


def reordered_pairs(order: Array) -> tuple[Array, Array]:
    """For each pair of the classes in this order: its number among sorted ones, and its sign."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    return pair_numbers(first, second, len(order)), np.where(first < second, 1.0, -1.0)


@dataclass
class OneAgainstOne:
    """A classifier with an output for each pair of classes: (0, 1), (0, 2), ..., (1, 2), ...

    A positive score is a vote for the first of its pair, and the first of tied classes wins.
    """

    expansion: Expansion
    classes: Array
    sigmoids: Sigmoids | None = None
    by_probability: bool = False  # whether the label is the likeliest class, and not the vote
    order: Array | None = None  # of the classes in a vote, if it is that of a LIBSVM file

    @cached_property
    def _pairs(self) -> tuple[Array, Array]:
        assert self.order is not None
        return reordered_pairs(self.order)

    def _vote(self, scores: Array, doubts: tuple[Array, Array] | None = None) -> Array:
        if self.order is None:
            return vote(scores, len(self.classes), doubts)
        pairs, signs = self._pairs
        doubts = doubts and (doubts[0], doubts[1][pairs])
        winners = vote(scores.take(pairs, axis=1) * signs, len(self.classes), doubts)
        return np.where(winners < 0, -1, self.order.take(winners))

    def probabilities(self, X: Any, n_jobs: int | None) -> Array:
        sigmoids = self.sigmoids
        assert sigmoids is not None
        return self.expansion.mapped(
            X, n_jobs, lambda scores: sigmoids.probabilities(scores, n_jobs)
        )

    def decision(self, X: Any, n_jobs: int | None, shape: str = "ovr") -> Array:
        """For two classes, a score that favours the second; else one for each class, or pair."""
        if len(self.classes) == 2:
            return -self.expansion.scores(X, n_jobs)[:, 0]
        if shape == "ovo":
            return self.expansion.scores(X, n_jobs)
        return self.expansion.mapped(X, n_jobs, lambda scores: tally(scores, len(self.classes)))

    def predict(self, X: Any, n_jobs: int | None, break_ties: bool = False) -> Array:
        """The labels that float64 scores give. Rows that float32 already settles skip them."""
        if self.by_probability:
            return self.classes.take(self.probabilities(X, n_jobs).argmax(axis=1))
        if break_ties and len(self.classes) > 2:
            return self.classes.take(self.decision(X, n_jobs).argmax(axis=1))
        if (scores := self.expansion.quick_scores(X)) is not None:
            return self.classes.take(self._vote(scores))
        winners = np.empty(count(X), np.intp)
        for part, batch in self.expansion.batches(X):
            rough = self.expansion.rough_scores(batch, n_jobs)
            if rough is None:
                winners[part] = self._vote(self.expansion.scores(batch, n_jobs))
                continue
            winners[part] = self._vote(rough[0], rough[1:])
            if len(unsure := np.flatnonzero(winners[part] < 0)):
                winners[part][unsure] = self._vote(
                    self.expansion.scores(take(batch, unsure), n_jobs)
                )
        return self.classes.take(winners)
