# Blocks of, and products with, kernel values that are already in memory.

from cython.parallel cimport prange

cdef enum:
    COMBINE_SPAN = 1024  # outputs that stay in the L1 cache while rows stream past
    GATHERED = 16  # rows of a task
    AT_ONCE = 4  # rows added in one pass over the outputs


cdef inline void gather_row(
    const real* row, const index_t* columns, index_t n, real* out
) noexcept nogil:
    cdef index_t k
    for k in range(n):
        out[k] = row[columns[k]]


def gather(
    const real[:, ::1] matrix, const index_t[::1] rows, const index_t[::1] columns,
    real[:, ::1] out, int threads,
):
    cdef index_t r
    for r in prange(
        rows.shape[0], nogil=True, num_threads=threads, schedule="dynamic", chunksize=GATHERED
    ):
        if rows[r] >= 0:
            gather_row(&matrix[rows[r], 0], &columns[0], columns.shape[0], &out[r, 0])


cdef void mirror_strip(
    const real* matrix, index_t stride, const index_t* rows, const index_t* columns, index_t n,
    index_t top, real* out,
) noexcept nogil:
    """The strip's rows left of their own square, from above or, if that is absent, the matrix."""
    cdef index_t r, c
    for c in range(top):
        for r in range(top, min(top + GATHERED, n)):
            if rows[c] >= 0:
                out[r * n + c] = out[c * n + r]
            elif rows[r] >= 0:
                out[r * n + c] = matrix[rows[r] * stride + columns[c]]


def gather_square(
    const real[:, ::1] matrix, const index_t[::1] rows, const index_t[::1] columns,
    real[:, ::1] out, int threads,
):
    cdef index_t n = rows.shape[0], r, top
    for r in prange(n, nogil=True, num_threads=threads, schedule="dynamic", chunksize=GATHERED):
        top = r - r % GATHERED
        if rows[r] >= 0:
            gather_row(&matrix[rows[r], 0], &columns[top], n - top, &out[r, top])
    for r in prange(ceil_div(n, GATHERED), nogil=True, num_threads=threads, schedule="dynamic"):
        mirror_strip(
            &matrix[0, 0], matrix.shape[1], &rows[0], &columns[0], n, r * GATHERED, &out[0, 0]
        )


cdef void combine_span(
    const real* matrix, index_t stride, const index_t* rows, const double* weights, index_t n_rows,
    index_t n, double* out,
) noexcept nogil:
    cdef const real* row[AT_ONCE]
    cdef double weight[AT_ONCE]
    cdef double total
    cdef index_t group, k, r
    for k in range(n):
        out[k] = 0
    for group in range(ceil_div(n_rows, AT_ONCE)):
        for r in range(AT_ONCE):
            k = group * AT_ONCE + r
            row[r] = matrix + rows[min(k, n_rows - 1)] * stride
            weight[r] = weights[k] if k < n_rows else 0
        for k in range(n):
            total = out[k]
            for r in range(AT_ONCE):
                total += weight[r] * row[r][k]
            out[k] = total


def combine(
    const real[:, ::1] matrix, const index_t[::1] rows, const double[::1] weights,
    double[::1] out, int threads,
):
    cdef index_t n = matrix.shape[1], span
    for span in prange(
        ceil_div(n, COMBINE_SPAN), nogil=True, num_threads=threads, schedule="dynamic"
    ):
        combine_span(
            &matrix[0, span * COMBINE_SPAN], n, &rows[0], &weights[0], rows.shape[0],
            min(COMBINE_SPAN, n - span * COMBINE_SPAN), &out[span * COMBINE_SPAN],
        )
