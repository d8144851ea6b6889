"""One-against-one voting."""

import numpy as np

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
        for tally, own, other in (
            (votes, first_wins, second_wins),
            (losses, second_wins, first_wins),
        ):
            tally[:, first] += own[:, pairs].sum(axis=1)
            tally[:, first + 1 :] += other[:, pairs]
        start = pairs.stop
    winners[:] = votes.argmax(axis=1)
    classes, winner = np.arange(n_classes), winners[:, None]
    at_best = n_classes - 1 - losses + (classes < winner)
    winners[((at_best > votes.max(axis=1, keepdims=True)) & (classes != winner)).any(axis=1)] = -1
