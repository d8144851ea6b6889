# One row of data against a float64 vector of weights.

cdef enum:
    DOT_SUMS = 16  # independent partial sums, enough for any vector width
    LOOKAHEAD = 6  # rows; about the latency of memory


cdef inline void fetch_entries(const Rows* data, offset_t first, offset_t end) noexcept nogil:
    cdef index_t line, per_line = CACHE_LINE // sizeof(real)
    # The processor follows a longer row by itself.
    for line in range(min((end - first) // per_line + 2, 24)):
        prefetch(data.values + first + line * per_line)
        if data.indices != NULL:
            prefetch(data.indices + first + line * per_line)


cdef inline double row_dot(
    const Rows* data, index_t i, index_t coming, const double* w
) noexcept nogil:
    """x_i . w. A sparse row `coming` is fetched along the way, which beats a burst by a fifth."""
    cdef double sums[DOT_SUMS]
    cdef const real* x
    cdef const column_t* columns
    cdef index_t n, j = 0
    cdef offset_t ahead, end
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
        ahead, end = data.indptr[coming], data.indptr[coming + 1]
        while j + 4 <= n:
            prefetch(data.values + ahead)
            prefetch(data.indices + ahead)
            ahead = min(ahead + 4, end)
            for k in range(4):
                sums[k] += x[j + k] * w[columns[j + k]]
            j += 4
        fetch_entries(data, ahead, end)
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


cdef inline index_t look_ahead(
    const Rows* data, const index_t* order, index_t place, index_t n
) noexcept nogil:
    """The row that a shuffled pass will soon reach. If it is dense, start fetching it."""
    cdef index_t i = order[min(place + LOOKAHEAD, n - 1)]
    if data.indptr == NULL:
        fetch_entries(data, i * data.n_features, (i + 1) * data.n_features)
    else:
        prefetch(data.indptr + order[min(place + 2 * LOOKAHEAD, n - 1)])
    return i


cdef inline real squared_length(const real* values, index_t n) noexcept nogil:
    cdef vec sums = splat(0), last = splat(0)
    cdef index_t k
    for k in range(n // LANES):
        sums = vfused((<const vec*>values)[k], (<const vec*>values)[k], sums)
    for k in range(n % LANES):
        (<real*>&last)[k] = values[n - 1 - k]
    return vsum(vfused(last, last, sums))


def row_norms(const real[::1] values, const offset_t[::1] indptr, real[::1] out):
    cdef index_t i, d = values.shape[0] // max(out.shape[0], 1)
    cdef bint dense = indptr is None
    with nogil:
        for i in range(out.shape[0]):
            if dense:
                out[i] = squared_length(&values[i * d], d)
            else:
                out[i] = squared_length(&values[indptr[i]], indptr[i + 1] - indptr[i])
