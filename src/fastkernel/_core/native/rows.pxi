# One row of data against a float64 vector of weights.

cdef enum:
    DOT_SUMS = 16  # independent partial sums, enough for any vector width
    LOOKAHEAD = 6  # rows; about the latency of memory


cdef inline double row_dot(const Rows* data, index_t i, const double* w) noexcept nogil:
    cdef double sums[DOT_SUMS]
    cdef const real* x
    cdef const column_t* columns
    cdef index_t n, j = 0
    cdef int k
    for k in range(DOT_SUMS):
        sums[k] = 0
    if data.indptr == NULL:
        x, n = data.values + i * data.n_features, data.n_features
        while j + DOT_SUMS <= n:
            for k in range(DOT_SUMS):
                sums[k] += x[j + k] * w[j + k]
            j += DOT_SUMS
        for k in range(4):
            sums[k] = (sums[k] + sums[k + 4]) + (sums[k + 8] + sums[k + 12])
        while j + 4 <= n:
            for k in range(4):
                sums[k] += x[j + k] * w[j + k]
            j += 4
        while j < n:
            sums[0] += x[j] * w[j]
            j += 1
    else:
        x, columns = data.values + data.indptr[i], data.indices + data.indptr[i]
        n = data.indptr[i + 1] - data.indptr[i]
        while j + 4 <= n:
            for k in range(4):
                sums[k] += x[j + k] * w[columns[j + k]]
            j += 4
        while j < n:
            sums[0] += x[j] * w[columns[j]]
            j += 1
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline void add_row(
    const Rows* data, index_t i, double factor, double* w, index_t stride
) noexcept nogil:
    """w += factor x. Dense rows have a stride of 1."""
    cdef const real* x
    cdef index_t j
    if data.indptr == NULL:
        x = data.values + i * data.n_features
        for j in range(data.n_features):
            w[j] += factor * x[j]
    else:
        for j in range(data.indptr[i], data.indptr[i + 1]):
            w[data.indices[j] * stride] += factor * data.values[j]


cdef inline void look_ahead(
    const Rows* data, const index_t* order, index_t place, index_t n
) noexcept nogil:
    """Start fetching a row that a shuffled pass will soon reach."""
    cdef index_t i = order[min(place + LOOKAHEAD, n - 1)], first, length, line
    if data.indptr == NULL:
        first, length = i * data.n_features, data.n_features
    else:
        prefetch(data.indptr + order[min(place + 2 * LOOKAHEAD, n - 1)])
        first, length = data.indptr[i], data.indptr[i + 1] - data.indptr[i]
        for line in range(min(length * <index_t>sizeof(column_t) // CACHE_LINE + 2, 12)):
            prefetch(<const char*>(data.indices + first) + line * CACHE_LINE)
    # The processor follows a longer row by itself.
    for line in range(min(length * <index_t>sizeof(real) // CACHE_LINE + 2, 24)):
        prefetch(<const char*>(data.values + first) + line * CACHE_LINE)
