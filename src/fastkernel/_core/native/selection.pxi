# Passes over all variables that find the ones worth working on.

from libc.math cimport INFINITY

cdef struct Candidate:
    double score
    index_t index

cdef struct Shortlist:
    # The best candidates so far. It holds twice as many as are wanted, and is halved when full.
    Candidate* items
    index_t size, wanted
    double bar  # what a newcomer must beat


cdef inline bint outranks(Candidate a, Candidate b) noexcept nogil:
    return (a.score > b.score) | ((a.score == b.score) & (a.index < b.index))


cdef void trim(Shortlist* best) noexcept nogil:
    """Keep the wanted number, by quickselect with a partition that does not branch."""
    cdef index_t low = 0, high = best.size - 1, split, k
    cdef Candidate* items = best.items
    cdef Candidate pivot, item
    if best.size <= best.wanted:
        return
    while low < high:
        k = (low + high) // 2
        pivot, items[k] = items[k], items[high]
        split = low
        for k in range(low, high):
            item = items[k]
            items[k] = items[split]
            items[split] = item
            split += outranks(item, pivot)
        items[high] = items[split]
        items[split] = pivot
        if split <= best.wanted:
            low = split + 1
        if split >= best.wanted:
            high = split - 1
    best.size, best.bar = best.wanted, items[best.wanted].score


cdef inline void offer(Shortlist* best, double score, index_t index) noexcept nogil:
    if score > best.bar:
        best.items[best.size] = Candidate(score, index)
        best.size += 1
        if best.size > 2 * best.wanted:
            trim(best)


def extremes(const double[::1] residual, const unsigned char[::1] moves):
    # By a variable's moves: what bars it from each, and whether it is free on each side (twice).
    cdef double barred[16][4]
    cdef double free[16][4]
    cdef double best[4]  # for each move, the largest residual times its direction
    cdef double sums[4]  # of the free residuals on each side, and then of ones
    cdef double value
    cdef index_t k
    cdef int move
    for move in range(4):
        best[move], sums[move] = -INFINITY, 0
        for k in range(16):
            barred[k][move], free[k][move] = 0 if k >> move & 1 else INFINITY, k == 5 << move % 2
    with nogil:
        for k in range(residual.shape[0]):
            for move in range(4):
                value = (1 - (move & 2)) * residual[k] - barred[moves[k]][move]
                best[move] = value if value > best[move] else best[move]
                sums[move] += free[moves[k]][move] * (residual[k] if move < 2 else 1)
    return (best[0], best[1]), (-best[2], -best[3]), (sums[0], sums[1]), (sums[2], sums[3])


def distances(
    const double[::1] residual, const unsigned char[::1] moves, double positive, double negative,
    double[::1] out,
):
    cdef double rise, fall
    cdef index_t k, count = 0
    with nogil:
        for k in range(residual.shape[0]):
            rise = (positive if moves[k] & 1 else negative if moves[k] & 2 else INFINITY)
            fall = (positive if moves[k] & 4 else negative if moves[k] & 8 else -INFINITY)
            rise, fall = rise - residual[k], residual[k] - fall
            out[k] = rise if rise < fall else fall
            count += out[k] <= 0
    return count


def select(
    const double[::1] residual, const unsigned char[::1] moves, double epsilon,
    unsigned char[::1] chosen, index_t count,
):
    cdef Scratch scratch = Scratch()
    cdef Candidate* items = <Candidate*>scratch.take((2 * count + 1) * sizeof(Candidate))
    cdef Shortlist best
    cdef double price[3]  # of no move, and of one on the positive and on the negative side
    cdef double sign
    cdef index_t k
    cdef int falling, move
    with nogil:
        for falling in range(2):
            best, sign = Shortlist(items, 0, count, -INFINITY), 1 - 2 * falling
            price[0], price[1], price[2] = INFINITY, sign * epsilon, -sign * epsilon
            for k in range(residual.shape[0]):
                move = (moves[k] >> 2 * falling) & (chosen[k] - 1) & 3
                offer(&best, sign * residual[k] - price[move], k)
            trim(&best)
            for k in range(best.size):
                chosen[items[k].index] = 1
