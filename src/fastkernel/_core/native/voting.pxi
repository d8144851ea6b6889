# One-against-one voting.

from libc.math cimport fabs


def vote(
    const double[:, ::1] scores, const double[::1] row_doubt, const double[::1] pair_doubt,
    index_t n_classes, index_t[::1] winners,
):
    cdef Scratch scratch = Scratch()
    cdef int* votes = <int*>scratch.take(2 * n_classes * sizeof(int))
    cdef int* doubts = votes + n_classes
    cdef const double* score
    cdef const double* doubt
    cdef index_t row, first, second, winner
    cdef int sure, won, wins, unsure, best
    with nogil:
        for row in range(scores.shape[0]):
            for first in range(2 * n_classes):
                votes[first] = 0
            score, doubt = &scores[row, 0], &pair_doubt[0]
            winner = 0
            for first in range(n_classes):
                wins = unsure = 0
                for second in range(first + 1, n_classes):
                    sure = fabs(score[second - first - 1]) >= (
                        row_doubt[row] * doubt[second - first - 1]
                    )
                    won = score[second - first - 1] > 0
                    wins += sure & won
                    unsure += 1 - sure
                    votes[second] += sure & (1 - won)
                    doubts[second] += 1 - sure
                votes[first] += wins
                doubts[first] += unsure
                score += n_classes - first - 1
                doubt += n_classes - first - 1
                if votes[first] > votes[winner]:
                    winner = first
            winners[row], best = winner, votes[winner]
            for first in range(n_classes):
                if first != winner and votes[first] + doubts[first] + (first < winner) > best:
                    winners[row] = -1
