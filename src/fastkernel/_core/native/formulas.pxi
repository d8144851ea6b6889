# Each kernel's formula: a sum over features, then a scalar function.
# The codes and the layout of a step are those of `_core/program.py`.

from libc.math cimport M_LOG2E, pow

cdef enum:
    DOT, COSINE, EXPANDED_SQUARED, SQUARED, ABSOLUTE, CHI_SQUARED, N_METRICS

cdef enum:
    ADD, MULTIPLY, SCALE, POWER, TANH, EXP, MATERN

cdef struct Step:
    double function, metric, a, b, c

# Tags that make the compiler specialise a loop for one kind of term.
cdef struct Product:
    char unused
cdef struct Expanded:
    char unused
cdef struct SquaredGap:
    char unused
cdef struct AbsoluteGap:
    char unused
cdef struct ChiGap:
    char unused

ctypedef fused Term:
    Product
    Expanded
    SquaredGap
    AbsoluteGap
    ChiGap


cdef inline vec add_term(Term* _kind, vec total, vec x, vec y) noexcept nogil:
    cdef vec gap = x - y
    if Term is Product or Term is Expanded:
        return vfused(x, y, total)
    elif Term is SquaredGap:
        return vfused(gap, gap, total)
    elif Term is AbsoluteGap:
        return total + vmax(gap, -gap)
    else:
        return vfused(gap, gap / vmax(x + y, splat(smallest_normal())), total)


cdef inline vec finish_sum(Term* _kind, vec total, vec norm_x, vec norm_y) noexcept nogil:
    if Term is Expanded:  # for near-duplicates this can round below zero
        return vmax((norm_x + norm_y) - (total + total), splat(0))
    else:
        return total


cdef inline vec inverse_length(vec norm) noexcept nogil:
    """1 / |x| from |x|^2, and 0 for a row of zeros."""
    return if_greater(norm, splat(smallest_normal()), splat(1) / vsqrt(norm), splat(0))


cdef inline void raise_group(vec* x, double degree) noexcept nogil:
    cdef vec base[GROUP]
    cdef index_t whole = <index_t>degree
    cdef int k
    if whole != degree:
        for k in range(GROUP * LANES):
            (<real*>x)[k] = pow((<real*>x)[k], degree)
        return
    for k in range(GROUP):
        base[k] = x[k]
        x[k] = base[k] if whole & 1 else splat(1)
    while whole > 1:
        whole >>= 1
        for k in range(GROUP):
            base[k] = base[k] * base[k]
            if whole & 1:
                x[k] = x[k] * base[k]


cdef void apply_function(const Step* step, vec* tile, int size) noexcept nogil:
    """Replace each sum in the tile by the kernel's value. The tile has room for whole groups."""
    cdef vec a = splat(step.a), b = splat(step.b), c = splat(step.c)
    cdef vec x[GROUP]
    cdef vec r[GROUP]
    cdef vec* end = tile + size
    cdef int k
    if step.function == EXP:
        a = splat(step.a * M_LOG2E)
        while tile < end:
            for k in range(GROUP):
                x[k] = a * tile[k]
            vexp2(x)
            for k in range(GROUP):
                tile[k] = x[k]
            tile += GROUP
    elif step.function == MATERN:
        while tile < end:
            for k in range(GROUP):
                # The cap keeps the polynomial finite where exp is 0 anyway.
                r[k] = -vmax(-vsqrt(a * tile[k]), splat(-1000))
                x[k] = r[k] * splat(-M_LOG2E)
            vexp2(x)
            for k in range(GROUP):
                tile[k] = ((c * r[k] + b) * r[k] + splat(1)) * x[k]
            tile += GROUP
    else:
        for k in range(size):
            tile[k] = a * tile[k] + b
        while tile < end:
            if step.function == TANH:
                vtanh(tile)
            else:
                raise_group(tile, step.c)
            tile += GROUP
