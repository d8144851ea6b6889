# The vector type, and elementary functions on it.

from libc.math cimport M_LOG2E, sqrt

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
    real vsum(vec x)
    vec vfused(vec a, vec b, vec c)
    double fused(double a, double b, double c)
    void prefetch(const void* address)
    unsigned flush_subnormals()
    void restore_subnormals(unsigned mode)

cdef enum:
    GROUP = 6  # vectors worked on side by side, to hide the latency of a polynomial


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


cdef inline void split_exp2(vec* r, vec* power, vec* slope) noexcept nogil:
    """Write 2^x as power (1 + r slope) for a group, within an ulp, and as 0 where it underflows.

    x comes in `r`, and is left there less its nearest integer n. power is 2^n, and slope is a
    Chebyshev fit to (2^r - 1) / r.
    """
    # Adding this rounds to an integer, and leaves n plus the exponent's bias in the low bits.
    cdef vec rounder = splat(12582912.0 + 127 if SINGLE else 6755399441055744.0 + 1023)
    cdef vec n
    cdef int k
    for k in range(GROUP):
        r[k] = vmax(r[k], splat(-127 if SINGLE else -1023))
        n = r[k] + rounder
        power[k] = to_exponent(n)
        r[k] = r[k] - (n - rounder)
        slope[k] = splat(0.0001545316294512069 if SINGLE else 4.4549605981865186e-10)
    if SINGLE:
        horner(slope, r, 0.0013390863364671234)
        horner(slope, r, 0.009618082557277852)
        horner(slope, r, 0.05550357114219078)
        horner(slope, r, 0.24022650760568126)
        horner(slope, r, 0.6931471880262288)
    else:
        horner(slope, r, 7.072585949269223e-09)
        horner(slope, r, 1.0178062445845774e-07)
        horner(slope, r, 1.321544258792169e-06)
        horner(slope, r, 1.525273382983612e-05)
        horner(slope, r, 0.0001540353044173605)
        horner(slope, r, 0.0013333558146416936)
        horner(slope, r, 0.009618129107606888)
        horner(slope, r, 0.0555041086648216)
        horner(slope, r, 0.24022650695910097)
        horner(slope, r, 0.6931471805599453)


cdef inline void vexp2(vec* x) noexcept nogil:
    """2^x for a group of values that are at most 0, in place."""
    cdef vec power[GROUP]
    cdef vec slope[GROUP]
    cdef int k
    split_exp2(x, power, slope)
    for k in range(GROUP):
        x[k] = power[k] * (x[k] * slope[k] + splat(1))


cdef inline void vtanh(vec* x) noexcept nogil:
    """tanh of a group in place, through exp(2x) - 1 so that it is accurate near 0."""
    cdef vec power[GROUP]
    cdef vec slope[GROUP]
    cdef vec grown
    cdef int k
    for k in range(GROUP):
        x[k] = -vmax(splat(-2 * M_LOG2E) * x[k], splat(-60))  # beyond this, tanh rounds to 1
    split_exp2(x, power, slope)
    for k in range(GROUP):
        grown = power[k] * (x[k] * slope[k]) + (power[k] - splat(1))
        x[k] = grown / (grown + splat(2))
