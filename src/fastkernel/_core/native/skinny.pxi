# Products of a few long rows, for iterations that also compute kernel values. BLAS would do as
# well, but its idle threads spin, which was seen to make the next kernel product 3 times slower.

from cython.parallel cimport prange

cdef enum:
    SIDE = 3  # of a tile of dot products, whose sums and rows then fit in 16 registers
    DOT_SPAN = 2048  # values of each row that stay in cache for all the other side's rows
    DOT_ROWS = 8 * SIDE
    MIX_ROWS = 4
    MIX_DEPTH = 16  # rows that the processor can follow at once
    MIX_SPAN = 512


cdef void add_dots(
    const real** left, const real** right, index_t first, index_t end, real* out
) noexcept nogil:
    cdef vec sums[SIDE][SIDE]
    cdef index_t k, whole = (end - first) // LANES
    cdef int i, j
    if end <= first:
        return
    for i in range(SIDE):
        for j in range(SIDE):
            sums[i][j] = splat(0)
    for k in range(whole):
        for i in range(SIDE):
            for j in range(SIDE):
                sums[i][j] += (<vec*>(left[i] + first))[k] * (<vec*>(right[j] + first))[k]
    for i in range(SIDE):
        for j in range(SIDE):
            out[i * SIDE + j] += vsum(sums[i][j])
            for k in range(first + whole * LANES, end):
                out[i * SIDE + j] += left[i][k] * right[j][k]


cdef void dot_tile(
    const real** left, const real** right, index_t first, index_t end, index_t hole, real* out
) noexcept nogil:
    """Over the span from `first` to `end`, leaving out right[j][hole + j]."""
    cdef index_t k, i, j
    memset(out, 0, SIDE * SIDE * sizeof(real))
    add_dots(left, right, first, min(end, hole), out)
    add_dots(left, right, max(first, hole + SIDE), end, out)
    for k in range(max(first, hole), min(end, hole + SIDE)):
        for i in range(SIDE):
            for j in range(SIDE):
                out[i * SIDE + j] += left[i][k] * right[j][k] if k != hole + j else 0


cdef void dots_task(
    const real* left, index_t n_left, const real* right, index_t n_right, index_t n, index_t top,
    bint hollow, real* out,
) noexcept nogil:
    cdef const real* some[SIDE]
    cdef const real* others[SIDE]
    cdef real tile[SIDE * SIDE]
    cdef index_t first, across, down, i, j
    for first in range(ceil_div(n, DOT_SPAN)):
        first *= DOT_SPAN
        for across in range(ceil_div(min(DOT_ROWS, n_right - top), SIDE)):
            across = top + across * SIDE
            for down in range(ceil_div(n_left, SIDE)):
                down *= SIDE
                for i in range(SIDE):
                    some[i] = left + min(down + i, n_left - 1) * n
                    others[i] = right + min(across + i, n_right - 1) * n
                dot_tile(
                    some, others, first, min(first + DOT_SPAN, n), across if hollow else n, tile
                )
                for i in range(min(SIDE, n_left - down)):
                    for j in range(min(SIDE, n_right - across)):
                        out[(down + i) * n_right + across + j] += tile[i * SIDE + j]


def dots(
    const real[:, ::1] left, const real[:, ::1] right, real[:, ::1] out, int threads,
    bint hollow=False,
):
    cdef index_t task, m = right.shape[0]
    for task in prange(ceil_div(m, DOT_ROWS), nogil=True, num_threads=threads, schedule="dynamic"):
        dots_task(
            &left[0, 0], left.shape[0], &right[0, 0], m, left.shape[1], task * DOT_ROWS, hollow,
            &out[0, 0],
        )


cdef inline void mix_tile(
    const real* weights, index_t across, const real* rows, index_t depth, index_t n, real* out,
    index_t height, index_t span,
) noexcept nogil:
    cdef vec sums[MIX_ROWS][2]
    cdef const vec* values
    cdef index_t pair, k, i, r
    for pair in range(span // (2 * LANES)):
        for i in range(MIX_ROWS):
            sums[i][0] = sums[i][1] = splat(0)
        for r in range(depth):
            values = <const vec*>(rows + r * n) + 2 * pair
            for i in range(MIX_ROWS):
                sums[i][0] += splat(weights[min(i, height - 1) * across + r]) * values[0]
                sums[i][1] += splat(weights[min(i, height - 1) * across + r]) * values[1]
        for i in range(MIX_ROWS):
            if i < height:
                (<vec*>(out + i * n))[2 * pair] += sums[i][0]
                (<vec*>(out + i * n))[2 * pair + 1] += sums[i][1]
    for k in range(span - span % (2 * LANES), span):
        for i in range(height):
            for r in range(depth):
                out[i * n + k] += weights[i * across + r] * rows[r * n + k]


def mix(const real[:, ::1] weights, const real[:, ::1] rows, real[:, ::1] out, int threads):
    cdef index_t k = weights.shape[0], m = rows.shape[0], n = rows.shape[1], task, first, top, down
    for task in prange(ceil_div(n, MIX_SPAN), nogil=True, num_threads=threads, schedule="dynamic"):
        first = task * MIX_SPAN
        for top in range(ceil_div(m, MIX_DEPTH)):
            top = top * MIX_DEPTH
            for down in range(ceil_div(k, MIX_ROWS)):
                down = down * MIX_ROWS
                mix_tile(
                    &weights[down, top], m, &rows[top, first], min(MIX_DEPTH, m - top), n,
                    &out[down, first], min(MIX_ROWS, k - down), min(MIX_SPAN, n - first),
                )
