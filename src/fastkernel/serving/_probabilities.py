"""From scores to the probabilities of classes."""

import math
from dataclasses import dataclass

import numpy as np

from .._core import Array, engine, thread_count, threads_for

SMALLEST = 1e-7  # of a pair's probability, as in LIBSVM; it keeps the coupling regular
ODDS_COST = 400  # in multiply-adds


@dataclass
class Sigmoids:
    """For each pair, P(its first class | either) = logistic(slope · score + offset)."""

    slopes: Array
    offsets: Array

    def probabilities(self, scores: Array, n_jobs: int | None = 1) -> Array:
        out = np.empty((len(scores), math.isqrt(2 * len(self.slopes)) + 1))
        threads = threads_for(scores.size * ODDS_COST, thread_count(n_jobs)) if len(out) > 9 else 1
        engine().couple(
            np.multiply(scores, self.slopes, order="C") + self.offsets, SMALLEST, out, threads
        )
        return out


def rest_probabilities(scores: Array, loss: str) -> Array:
    """Each class's against the rest, normalised, for "log_loss" or "modified_huber"."""
    scores = np.c_[-scores, scores] if scores.shape[1] == 1 else scores
    if loss == "log_loss":
        logs = -np.logaddexp(0, -scores)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
    else:
        shares = np.clip(scores, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
    return shares / shares.sum(axis=1, keepdims=True)
