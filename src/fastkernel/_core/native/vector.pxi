# The vector type, and elementary functions on it.

from libc.math cimport sqrt

cdef extern from "vector.h" nogil:
    # Cython needs to know only that both take arithmetic. The header decides what they are.
    ctypedef double real
    ctypedef double vec
    enum:
        LANES
        SINGLE
    vec splat(real x)
    vec if_greater(vec a, vec b, vec x, vec y)
    vec to_exponent(vec x)
    vec vmax(vec a, vec b)
    unsigned flush_subnormals()
    void restore_subnormals(unsigned mode)

cdef enum:
    GROUP = 4  # vectors worked on side by side, to hide the latency of a polynomial


cdef inline index_t ceil_div(index_t a, index_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline real smallest_normal() noexcept nogil:
    return 1.2e-38 if SINGLE else 2.3e-308


cdef inline vec vsqrt(vec x) noexcept nogil:
    cdef vec root
    cdef int lane
    for lane in range(LANES):
        (<real*>&root)[lane] = sqrt((<real*>&x)[lane])
    return root


cdef inline void horner(vec* total, const vec* x, real coefficient) noexcept nogil:
    cdef int k
    for k in range(GROUP):
        total[k] = total[k] * x[k] + splat(coefficient)


cdef inline void split_exp(const vec* x, vec* power, vec* rest) noexcept nogil:
    """exp(x) = power (1 + rest) for a group, within an ulp, and 0 where that underflows.

    With x = n ln 2 + r, power is 2^n and rest is a Chebyshev fit to exp(r) - 1.
    """
    # Adding this rounds to an integer, and leaves n plus the exponent's bias in the low bits.
    cdef vec rounder = splat(12582912.0 + 127 if SINGLE else 6755399441055744.0 + 1023)
    cdef vec r[GROUP]
    cdef vec n
    cdef int k
    for k in range(GROUP):
        r[k] = vmax(x[k], splat(-88.0 if SINGLE else -709.0))
        n = r[k] * splat(1.4426950408889634) + rounder
        power[k] = to_exponent(n)
        n = n - rounder
        r[k] = r[k] - n * splat(0.693359375 if SINGLE else 0.6931471803691238)
        r[k] = r[k] - n * splat(-2.1219444005469057e-4 if SINGLE else 1.9082149292705877e-10)
        rest[k] = splat(1.3926183587713494e-3 if SINGLE else 2.510038549551032e-8)
    if SINGLE:
        horner(rest, r, 8.363179052722578e-3)
        horner(rest, r, 4.1666554617204574e-2)
        horner(rest, r, 0.16666576989698775)
    else:
        horner(rest, r, 2.7620088445409746e-7)
        horner(rest, r, 2.7557268459997064e-6)
        horner(rest, r, 2.4801521295954376e-5)
        horner(rest, r, 1.9841269863053618e-4)
        horner(rest, r, 1.3888888917213717e-3)
        horner(rest, r, 8.333333333330062e-3)
        horner(rest, r, 4.166666666662413e-2)
        horner(rest, r, 0.16666666666666669)
    horner(rest, r, 0.5)
    horner(rest, r, 1.0)
    for k in range(GROUP):
        rest[k] = rest[k] * r[k]


cdef inline void vexp(vec* x) noexcept nogil:
    """exp of a group of values that are at most 0, in place."""
    cdef vec power[GROUP]
    cdef vec rest[GROUP]
    cdef int k
    split_exp(x, power, rest)
    for k in range(GROUP):
        x[k] = power[k] * rest[k] + power[k]


cdef inline void vtanh(vec* x) noexcept nogil:
    """tanh of a group in place, through exp(2x) - 1 so that it is accurate near 0."""
    cdef vec power[GROUP]
    cdef vec rest[GROUP]
    cdef vec grown
    cdef int k
    for k in range(GROUP):
        x[k] = -vmax(splat(-2) * x[k], splat(-40))  # beyond this, tanh rounds to 1
    split_exp(x, power, rest)
    for k in range(GROUP):
        grown = power[k] * rest[k] + (power[k] - splat(1))
        x[k] = grown / (grown + splat(2))
