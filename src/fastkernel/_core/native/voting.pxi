# From the scores of class pairs to winners, class scores and probabilities.

from libc.math cimport exp, fabs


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


def tally(const double[:, ::1] scores, double[:, ::1] out):
    cdef index_t k = out.shape[1], row, first, second
    cdef Scratch scratch = Scratch()
    cdef double* sums = <double*>scratch.take(k * sizeof(double))
    cdef const double* score
    with nogil:
        for row in range(scores.shape[0]):
            score = &scores[row, 0]
            for first in range(k):
                out[row, first] = sums[first] = 0
            for first in range(k):
                for second in range(first + 1, k):
                    out[row, first] += score[0] >= 0
                    out[row, second] += score[0] < 0
                    sums[first] += score[0]
                    sums[second] -= score[0]
                    score += 1
                out[row, first] += sums[first] / (3 * (fabs(sums[first]) + 1))


cdef void couple_row(
    const double* odds, index_t k, double least, double* matrix, double* p
) noexcept nogil:
    cdef index_t first, second
    cdef double win, total = 0
    if k == 2:
        p[0], p[1] = 1 / (1 + exp(-odds[0])), 1 / (1 + exp(odds[0]))
        return
    for first in range(k):
        matrix[first * k + first] = p[first] = 1
    for first in range(k):
        for second in range(first + 1, k):
            win = min(max(1 / (1 + exp(-odds[0])), least), 1 - least)
            matrix[first * k + second] = 1 - win * (1 - win)
            matrix[first * k + first] += (1 - win) * (1 - win)
            matrix[second * k + second] += win * win
            odds += 1
    factorise(matrix, k)
    solve_factored(matrix, k, p)
    for first in range(k):
        p[first] = max(p[first], 1e-300)
        total += p[first]
    for first in range(k):
        p[first] /= total


def couple(const double[:, ::1] odds, double least, double[:, ::1] out, int threads):
    cdef index_t k = out.shape[1], row
    cdef Scratch scratch = Scratch()
    cdef index_t size = k * k + CACHE_LINE
    cdef double* matrices = <double*>scratch.take(threads * size * sizeof(double))
    for row in prange(odds.shape[0], nogil=True, num_threads=threads):
        couple_row(&odds[row, 0], k, least, matrices + threadid() * size, &out[row, 0])
