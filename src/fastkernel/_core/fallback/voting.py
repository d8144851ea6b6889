"""From the scores of class pairs to winners, class scores and probabilities."""

import numpy as np
from scipy.special import expit

from ..structures import Array


def vote(
    scores: Array, row_doubt: Array, pair_doubt: Array, n_classes: int, winners: Array
) -> None:
    sure = np.abs(scores) >= np.outer(row_doubt, pair_doubt)
    first_wins, second_wins = sure & (scores > 0), sure & (scores <= 0)
    votes, losses = np.zeros((2, len(scores), n_classes), np.intp)
    start = 0
    for first in range(n_classes - 1):
        pairs = slice(start, start + n_classes - first - 1)
        for counts, own, other in (
            (votes, first_wins, second_wins),
            (losses, second_wins, first_wins),
        ):
            counts[:, first] += own[:, pairs].sum(axis=1)
            counts[:, first + 1 :] += other[:, pairs]
        start = pairs.stop
    winners[:] = votes.argmax(axis=1)
    classes, winner = np.arange(n_classes), winners[:, None]
    at_best = n_classes - 1 - losses + (classes < winner)
    winners[((at_best > votes.max(axis=1, keepdims=True)) & (classes != winner)).any(axis=1)] = -1


def tally(scores: Array, out: Array) -> None:
    votes, sums = np.zeros((2, *out.T.shape))
    scores = np.ascontiguousarray(scores.T)
    for first in range(len(votes) - 1):
        own, scores = np.split(scores, [len(votes) - first - 1])
        lost = own < 0
        votes[first] += len(own) - lost.sum(axis=0)
        votes[first + 1 :] += lost
        sums[first] += own.cumsum(axis=0)[-1]  # in order, for one row as for many
        sums[first + 1 :] -= own
    out[:] = (votes + sums / (3 * (np.abs(sums) + 1))).T


def couple(odds: Array, least: float, out: Array, threads: int) -> None:
    n, k = out.shape
    if k == 2:
        out[:] = expit(odds * [1, -1])
        return
    r, (first, second), own = np.zeros((n, k, k)), np.triu_indices(k, 1), np.arange(k)
    wins = np.clip(expit(odds), least, 1 - least)
    r[:, first, second], r[:, second, first] = wins, 1 - wins
    matrix = 1 - r * r.transpose(0, 2, 1)
    matrix[:, own, own] += np.einsum("nji,nji->ni", r, r)
    p = np.maximum(np.linalg.solve(matrix, np.ones((n, k, 1)))[:, :, 0], 1e-300)
    out[:] = p / p.sum(axis=1, keepdims=True)
