# The inner loops of the linear SVM solvers.

from libc.math cimport INFINITY, fabs
from libc.stdint cimport uint64_t

cdef double SHRINKING_SHARE = 0.2  # of the worst residual: a variable held more firmly is set aside

cdef struct Coordinate:  # a row of the table that `coordinate_descent` is given
    double beta, linear, ridge, lower, upper, extra, curvature, unused


cdef inline vec load_some(const real* values, index_t count) noexcept nogil:
    cdef vec loaded = splat(0)
    cdef index_t lane
    if count >= LANES:
        return (<const vec*>values)[0]
    for lane in range(count):
        (<real*>&loaded)[lane] = values[lane]
    return loaded


def respond(
    const real[::1] residual, const real[::1] change, double length, const real[::1] gain,
    const real[::1] lower, const real[::1] upper, double epsilon, real[::1] beta,
):
    cdef vec zero = splat(0), slopes = zero, bends = zero, r, d, g, low, high, b, inside
    cdef double slope = 0, bend = 0
    cdef index_t n = residual.shape[0], k = 0, lane
    with nogil:
        while k < n:
            d, g = load_some(&change[k], n - k), load_some(&gain[k], n - k)
            low, high = load_some(&lower[k], n - k), load_some(&upper[k], n - k)
            r = load_some(&residual[k], n - k) - splat(length) * d
            r = g * (vmax(r - splat(epsilon), zero) - vmax(-r - splat(epsilon), zero))
            b = zero - vmax(-vmax(r, low), -high)
            inside = if_greater(r, low, if_greater(high, r, g, zero), zero)
            slopes += b * d
            bends += if_greater(r * r, zero, inside, zero) * d * d
            if n - k >= LANES:
                (<vec*>&beta[k])[0] = b
            else:
                for lane in range(n - k):
                    beta[k + lane] = (<real*>&b)[lane]
            k += LANES
        for lane in range(LANES):
            slope += (<real*>&slopes)[lane]
            bend += (<real*>&bends)[lane]
    return slope, bend


cdef void permute(index_t* order, index_t n, uint64_t* seed) noexcept nogil:
    cdef index_t k, other
    for k in range(n - 1, 0, -1):
        seed[0] = seed[0] * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's MMIX
        other = (seed[0] >> 32) * (k + 1) >> 32
        order[k], order[other] = order[other], order[k]


def shuffle(index_t[::1] order, uint64_t seed):
    with nogil:
        permute(&order[0], order.shape[0], &seed)


cdef inline double best_value(
    const Coordinate* c, double pull, double epsilon, double curvature
) noexcept nogil:
    """The b within bounds that maximises pull b - epsilon |b| - curvature b^2 / 2."""
    pull = max(pull - epsilon, 0.0) + min(pull + epsilon, 0.0)
    return min(max(pull / curvature, c.lower), c.upper)


cdef inline double gain_of(
    const Coordinate* c, double pull, double epsilon, double curvature
) noexcept nogil:
    """How much greater that maximum is than the value at beta."""
    cdef double b = best_value(c, pull, epsilon, max(curvature, 1e-100))
    return (b - c.beta) * (pull - curvature * (b + c.beta) / 2) - epsilon * (fabs(b) - fabs(c.beta))


def coordinate_descent(
    rows, double[:, ::1] table, double epsilon, double[::1] weights, double[::1] coupling,
    double tol, double share, index_t max_visits, uint64_t seed,
):
    cdef Rows data = view_rows(rows)
    cdef Scratch scratch = Scratch()
    cdef index_t n = table.shape[0], active = 0, visits = 0, kept, place, i, coming
    cdef index_t* order = <index_t*>scratch.take(n * sizeof(index_t))
    cdef Coordinate* coordinates = <Coordinate*>&table[0, 0]
    cdef Coordinate* c
    cdef double total = coupling[0], bias = coupling[1], stiffness = coupling[2]
    cdef double gained = coupling[3], residual, pull, value, step, gap, worst, slack = INFINITY
    cdef bint whole, converged = False
    with nogil:
        while visits < max_visits and not converged:
            if slack == INFINITY:
                for i in range(n):
                    order[i] = i
                active = n
            permute(order, active, &seed)
            whole, kept, worst, gap = active == n, 0, 0, 0
            for place in range(active):
                coming = look_ahead(&data, order, place, active)
                prefetch(coordinates + coming)
                i = order[place]
                c = coordinates + i
                residual = c.linear - row_dot(&data, i, coming, &weights[0]) - c.ridge * c.beta
                residual -= c.extra * (bias + stiffness * total)
                pull = c.beta * c.curvature + residual
                value = best_value(c, pull, epsilon, c.curvature)
                step = value - c.beta
                if step != 0:
                    worst = max(worst, fabs(step) * c.curvature)
                    gained += gain_of(c, pull, epsilon, c.curvature)
                    gap += gain_of(c, c.beta * c.ridge + residual, epsilon, c.ridge)
                    c.beta = value
                    total += step * c.extra
                    add_row(&data, i, step, &weights[0], 1)
                elif slack < INFINITY and (
                    best_value(c, pull - slack, epsilon, c.curvature)
                    == best_value(c, pull + slack, epsilon, c.curvature)
                ):
                    continue  # held too firmly to move soon
                order[kept] = i
                kept += 1
            visits += active + 1
            active, slack = kept, SHRINKING_SHARE * worst
            if stiffness > 0:
                bias += stiffness * total
                if fabs(stiffness * total) > 2 * worst:  # only those set aside can mend the sum
                    slack = INFINITY
                worst = max(worst, fabs(stiffness * total))
            if worst <= tol or gap + fabs(stiffness * total * total) < share * gained:
                converged, slack = whole, INFINITY
    coupling[0], coupling[1], coupling[3] = total, bias, gained
    return visits, converged
