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
    cdef double top = -INFINITY, bottom = INFINITY, value
    cdef double blocked[2]
    cdef index_t k
    blocked[0], blocked[1] = INFINITY, 0
    with nogil:
        for k in range(residual.shape[0]):
            value = residual[k] - blocked[moves[k] & 1]
            top = value if value > top else top
            value = residual[k] + blocked[moves[k] >> 1]
            bottom = value if value < bottom else bottom
    return top, bottom


def select(
    const double[::1] residual, const unsigned char[::1] moves, unsigned char[::1] chosen,
    index_t count,
):
    cdef Scratch scratch = Scratch()
    cdef Candidate* items = <Candidate*>scratch.take((2 * count + 1) * sizeof(Candidate))
    cdef Shortlist best
    cdef double blocked[2]
    cdef index_t k
    cdef int side
    blocked[0], blocked[1] = INFINITY, 0
    with nogil:
        for side in range(2):
            best = Shortlist(items, 0, count, -INFINITY)
            for k in range(residual.shape[0]):
                offer(
                    &best,
                    (1 - 2 * side) * residual[k] - blocked[(moves[k] >> side) & ~chosen[k] & 1],
                    k,
                )
            trim(&best)
            for k in range(best.size):
                chosen[items[k].index] = 1
