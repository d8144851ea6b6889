# A Cholesky factor A = U'U that is the same for any thread count, which LAPACK's is not.
# U overwrites the upper triangle, so that every inner loop runs along a row.

from libc.math cimport sqrt


cdef inline void subtract_multiple(
    double* row, const double* other, double factor, index_t first, index_t n
) noexcept nogil:
    cdef index_t k
    for k in range(first, n):
        row[k] -= factor * other[k]


cdef bint factorise(double* a, index_t n) noexcept nogil:
    cdef index_t i, k, group, r
    cdef double* row
    cdef const double* above
    cdef double factor[AT_ONCE]
    cdef double total
    for i in range(n):
        row = a + i * n
        for group in range(i // AT_ONCE):
            above = a + group * AT_ONCE * n
            for r in range(AT_ONCE):
                factor[r] = above[r * n + i]
            for k in range(i, n):
                total = row[k]
                for r in range(AT_ONCE):
                    total -= factor[r] * above[r * n + k]
                row[k] = total
        for r in range(i - i % AT_ONCE, i):
            subtract_multiple(row, a + r * n, a[r * n + i], i, n)
        if not row[i] > 0:
            return False
        total = 1 / sqrt(row[i])
        for k in range(i, n):
            row[k] *= total
    return True


def cholesky(double[:, ::1] matrix):
    cdef bint definite
    with nogil:
        definite = factorise(&matrix[0, 0], matrix.shape[0])
    return definite


cdef void solve_factored(const double* factor, index_t n, double* x) noexcept nogil:
    cdef index_t i, k, r
    cdef const double* row
    cdef double partial[AT_ONCE]
    for i in range(n):
        x[i] /= factor[i * n + i]
        subtract_multiple(x, factor + i * n, x[i], i + 1, n)
    for i in range(n - 1, -1, -1):
        for r in range(AT_ONCE):
            partial[r] = 0
        row, k = factor + i * n, i + 1
        while k + AT_ONCE <= n:
            for r in range(AT_ONCE):
                partial[r] += row[k + r] * x[k + r]
            k += AT_ONCE
        for r in range(k, n):
            x[i] -= row[r] * x[r]
        for r in range(AT_ONCE):
            x[i] -= partial[r]
        x[i] /= row[i]


def cholesky_solve(const double[:, ::1] factor, double[::1] x):
    with nogil:
        solve_factored(&factor[0, 0], x.shape[0], &x[0])


def cholesky_drop(double[:, ::1] factor, index_t dropped):
    cdef index_t n = factor.shape[0], i, k
    cdef double* spill = &factor[dropped, 0]
    cdef double* row
    cdef double length, cosine, sine, value
    with nogil:
        # Rotate the dropped row into the rows below it.
        for i in range(dropped + 1, n):
            row = &factor[i, 0]
            length = sqrt(row[i] * row[i] + spill[i] * spill[i])
            cosine, sine = row[i] / length, spill[i] / length
            for k in range(i, n):
                value = row[k]
                row[k] = cosine * value + sine * spill[k]
                spill[k] = cosine * spill[k] - sine * value
        for i in range(n):
            factor[i, dropped] = spill[i] = 0
        spill[dropped] = 1
