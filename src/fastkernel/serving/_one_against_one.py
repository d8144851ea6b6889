"""From the scores of class pairs to labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core import Array, engine
from ..kernels._supplied import count, take
from ._expansion import Expansion
from ._probabilities import Sigmoids


def vote(scores: Array, n_classes: int, doubts: tuple[Array, Array] | None = None) -> Array:
    """Each row's winner, or −1 if errors of doubts[0][row] · doubts[1][pair] could change it."""
    winners = np.empty(len(scores), np.intp)
    row_doubt, pair_doubt = doubts or (np.zeros(len(scores)), np.zeros(scores.shape[1]))
    engine().vote(scores, row_doubt, pair_doubt, n_classes, winners)
    return winners


def tally(scores: Array, n_classes: int) -> Array:
    """Each class's votes, plus its summed scores squashed to within ±1/3 to break ties."""
    votes, sums = np.zeros((2, n_classes, len(scores)))
    scores = np.ascontiguousarray(scores.T)
    for first in range(n_classes - 1):
        own, scores = np.split(scores, [n_classes - first - 1])
        lost = own < 0
        votes[first] += len(own) - lost.sum(axis=0)
        votes[first + 1 :] += lost
        sums[first] += own.cumsum(axis=0)[-1]  # in order, for one row as for many
        sums[first + 1 :] -= own
    return (votes + sums / (3 * (np.abs(sums) + 1))).T


@dataclass
class OneAgainstOne:
    """A classifier with an output for each pair of classes: (0, 1), (0, 2), ..., (1, 2), ...

    A positive score is a vote for the first of its pair, and the first of tied classes wins.
    """

    expansion: Expansion
    classes: Array
    sigmoids: Sigmoids | None = None
    by_probability: bool = False  # whether the label is the likeliest class, and not the vote

    def probabilities(self, X: Any, threads: int = 1) -> Array:
        assert self.sigmoids is not None
        out = np.empty((count(X), len(self.classes)))
        for part, batch in self.expansion.batches(X):
            out[part] = self.sigmoids.probabilities(self.expansion.scores(batch, threads))
        return out

    def class_scores(self, X: Any, threads: int = 1) -> Array:
        out = np.empty((count(X), len(self.classes)))
        for part, batch in self.expansion.batches(X):
            out[part] = tally(self.expansion.scores(batch, threads), len(self.classes))
        return out

    def predict(self, X: Any, threads: int = 1) -> Array:
        """The labels that float64 scores give. Rows that float32 already settles skip them."""
        if self.by_probability:
            return self.classes.take(self.probabilities(X, threads).argmax(axis=1))
        winners = np.empty(count(X), np.intp)
        for part, batch in self.expansion.batches(X):
            rough = self.expansion.rough_scores(batch, threads)
            if rough is None:
                winners[part] = self._exact_vote(batch, threads)
                continue
            winners[part] = vote(rough[0], len(self.classes), rough[1:])
            if len(unsure := np.flatnonzero(winners[part] < 0)):
                winners[part][unsure] = self._exact_vote(take(batch, unsure), threads)
        return self.classes.take(winners)

    def _exact_vote(self, X: Any, threads: int) -> Array:
        return vote(self.expansion.scores(X, threads), len(self.classes))
