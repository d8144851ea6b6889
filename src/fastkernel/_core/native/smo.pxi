# SMO with second-order selection (Fan, Chen and Lin, 2005) on a batch of small problems, which
# `solvers/problems.py` states. The residual is g = p - Kb.
#
# Each step raises the variable with the largest g, net of the price of its move, and lowers the
# partner that gains most. Once the budget for |b| is spent, steps alternate between two views of
# the variables, which between them hold every pair that does not need more of it.
# A row of K is fetched when first used, because most variables never move.

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs
from openmp cimport omp_get_wtime

cdef double BATCH_SECONDS = 0.1  # then Python gets to see Ctrl-C and the clock

cdef double HAIR = 3e-14  # of the longest step so far

cdef enum:
    EVERY_PAIR, POSITIVE_FALLS, NEGATIVE_RISES, N_VIEWS

cdef enum:
    REST = 8  # steps before a view that has no violator is looked at again

cdef struct Terms:  # as `Term` in `_core/structures.py`
    double positive_level, negative_level, epsilon, slack, tol

cdef struct Block:
    # Kernel values are computed from `source` or, if that is NULL, read from `matrix`.
    const Source* source
    Panel* panel
    const real* matrix
    index_t matrix_size
    const index_t* rows  # NULL if the block is the whole matrix
    index_t size, n_vectors
    double* beta
    const double* lower
    const double* upper
    # Working arrays, padded to whole vectors.
    real* residual
    real* diagonal
    double* held  # the level that has been taken from each residual, to keep its precision
    real* costs  # [view][rising, falling][variable]: a move's price, or infinity at a bound
    real* cannot_rise  # those of the view in use
    real* cannot_fall
    double prices[N_VIEWS][2][2]  # [view][rising, falling][positive side, negative side]
    int n_views
    double hair
    const real** known  # each variable's row of K, or NULL
    real* spare  # where the next row goes
    char padding[CACHE_LINE]


cdef inline vec lane_numbers() noexcept nogil:
    cdef vec numbers
    cdef int lane
    for lane in range(LANES):
        (<real*>&numbers)[lane] = lane
    return numbers


cdef inline Candidate best_lane(vec scores, vec indices) noexcept nogil:
    cdef real score = (<real*>&scores)[0], index = 1e9, other
    cdef int lane
    for lane in range(1, LANES):
        other = (<real*>&scores)[lane]
        score = other if other > score else score
    indices = if_greater(splat(score), scores, splat(index), indices)
    for lane in range(LANES):
        other = (<real*>&indices)[lane]
        index = other if other < index else index
    return Candidate(score, <index_t>index)


cdef inline void mark_bounds(Block* b, index_t k) noexcept nogil:
    cdef index_t padded = b.n_vectors * LANES
    cdef double beta = b.beta[k]
    cdef int view
    for view in range(b.n_views):
        b.costs[2 * view * padded + k] = (
            b.prices[view][0][beta < 0] - b.held[k] if beta < b.upper[k] else INFINITY
        )
        b.costs[(2 * view + 1) * padded + k] = (
            b.held[k] - b.prices[view][1][beta <= 0] if beta > b.lower[k] else INFINITY
        )


cdef inline void use_view(Block* b, int view) noexcept nogil:
    b.cannot_rise = b.costs + 2 * view * b.n_vectors * LANES
    b.cannot_fall = b.cannot_rise + b.n_vectors * LANES


cdef real* new_row(Block* b, index_t k) noexcept nogil:
    cdef real* row = b.spare
    (<vec*>row)[b.n_vectors - 1] = splat(0)
    b.known[k] = row
    b.spare += b.n_vectors * LANES
    return row


cdef void compute_rows(Block* b, index_t needed, double middle) noexcept nogil:
    """Compute the needed row. Support vectors, then the worst violators, fill up its panel."""
    cdef int wanted = (2 if b.source.left.indptr == NULL else PANEL_VECTORS) * LANES
    cdef Candidate items[2 * PANEL_ROWS]
    cdef index_t chosen[PANEL_ROWS]
    cdef Shortlist best = Shortlist(&items[0], 0, wanted - 1, -INFINITY)
    cdef real* out = new_row(b, needed)
    cdef double rise, fall
    cdef index_t k, count
    for k in range(b.size):
        rise = b.residual[k] - b.cannot_rise[k] - middle
        fall = middle - b.residual[k] - b.cannot_fall[k]
        rise = INFINITY if b.beta[k] != 0 else rise if rise > fall else fall
        if rise > best.bar and b.known[k] == NULL:
            offer(&best, rise, k)
    trim(&best)
    chosen[0] = b.rows[needed]
    for k in range(best.size):
        chosen[k + 1] = b.rows[items[k].index]
        new_row(b, items[k].index)
    pack(b.panel, &b.source.right, chosen, best.size + 1)
    k = 0
    while k < b.size:
        count = min(STRIP, b.size - k)
        store_transposed(
            evaluate(b.source, b.rows + k, count, b.panel), count, b.panel, out + k,
            b.n_vectors * LANES,
        )
        k += count
    unpack(b.panel, &b.source.right)


cdef inline const real* kernel_row(Block* b, index_t k, double middle) noexcept nogil:
    cdef real* row
    cdef index_t column
    if b.known[k] != NULL:
        return b.known[k]
    if b.source != NULL:
        compute_rows(b, k, middle)
    elif b.rows != NULL:
        gather_row(b.matrix + b.rows[k] * b.matrix_size, b.rows, b.size, new_row(b, k))
    elif b.size % LANES == 0:
        b.known[k] = b.matrix + k * b.size
    else:
        row = new_row(b, k)
        for column in range(b.size):
            row[column] = b.matrix[k * b.size + column]
    return b.known[k]


cdef inline Candidate move_and_find_top(
    Block* b, const real* raised, const real* lowered, double step, double* bottom
) noexcept nogil:
    """Apply a step to g. Return the largest g that can rise, and the smallest that can fall."""
    cdef vec* residual = <vec*>b.residual
    cdef const vec* cannot_rise = <vec*>b.cannot_rise
    cdef const vec* cannot_fall = <vec*>b.cannot_fall
    cdef vec top = splat(-INFINITY), depth = top, where = splat(0), index = lane_numbers(), g
    cdef vec length = splat(step)
    cdef index_t v, n_vectors = b.n_vectors
    for v in range(n_vectors):
        g = residual[v] - length * ((<const vec*>raised)[v] - (<const vec*>lowered)[v])
        residual[v] = g
        depth = vmax(-g - cannot_fall[v], depth)
        g = g - cannot_rise[v]
        where = vmax(if_greater(g, top, index, splat(0)), where)
        top = vmax(g, top)
        index = index + splat(LANES)
    bottom[0] = -best_lane(depth, index).score
    return best_lane(top, where)


cdef inline real flattest_of(const Block* b, index_t i) noexcept nogil:
    """A smaller curvature is rounding, or an indefinite kernel."""
    if SINGLE:
        return max(fabs(b.diagonal[i]) * 2.4e-7, 1e-25)
    return max(fabs(b.diagonal[i]) * 4.5e-16, 1e-200)


cdef inline Candidate find_partner(
    Block* b, index_t i, const real* row, real flattest
) noexcept nogil:
    """The j that maximises (g_i - g_j)^2 / (K_ii + K_jj - 2 K_ij) among those that can fall."""
    cdef const vec* residual = <vec*>b.residual
    cdef const vec* diagonal = <vec*>b.diagonal
    cdef const vec* cannot_fall = <vec*>b.cannot_fall
    cdef vec top = splat(b.residual[i] - b.cannot_rise[i]), own = splat(b.diagonal[i])
    cdef vec zero = splat(0)
    cdef vec best = zero, where = zero, index = lane_numbers(), slope, gain
    cdef index_t v
    for v in range(b.n_vectors):
        slope = vmax(top - (residual[v] + cannot_fall[v]), zero)  # exactly 0 for i itself
        gain = slope * slope / vmax(
            (own + diagonal[v]) - splat(2) * (<const vec*>row)[v], splat(flattest)
        )
        where = vmax(if_greater(gain, best, index, zero), where)
        best = vmax(gain, best)
        index = index + splat(LANES)
    return best_lane(best, where)


cdef void fetch_diagonal(Block* b) noexcept nogil:
    cdef index_t k
    b.n_vectors = ceil_div(b.size, LANES)
    (<vec*>b.diagonal)[b.n_vectors - 1] = splat(0)
    if b.source != NULL:
        fill_diagonal(b.source, b.rows, b.size, b.panel, b.diagonal)
    for k in range(b.size):
        if b.source == NULL:
            b.diagonal[k] = b.matrix[(k if b.rows == NULL else b.rows[k]) * (b.matrix_size + 1)]
        b.known[k] = NULL


cdef void set_prices(Block* b, const Terms* t) noexcept nogil:
    cdef double plus = t.positive_level, minus = t.negative_level, middle = (plus + minus) / 2
    b.n_views = 1 if t.slack == INFINITY else N_VIEWS
    b.prices[EVERY_PAIR][0] = [middle + t.epsilon, middle - t.epsilon]
    b.prices[EVERY_PAIR][1] = [middle + t.epsilon, middle - t.epsilon]
    b.prices[POSITIVE_FALLS][0] = [plus, plus - 2 * t.epsilon]
    b.prices[POSITIVE_FALLS][1] = [plus, -INFINITY]
    b.prices[NEGATIVE_RISES][0] = [INFINITY, minus]
    b.prices[NEGATIVE_RISES][1] = [minus + 2 * t.epsilon, minus]


cdef void prepare(Block* b, const double* residual, const Terms* t, bint fresh) noexcept nogil:
    cdef index_t padded = b.n_vectors * LANES, k, v
    cdef const vec* row
    set_prices(b, t)
    b.hair = 0
    for k in range(b.size):
        b.held[k] = (
            t.positive_level
            if fabs(residual[k] - t.positive_level) < fabs(residual[k] - t.negative_level)
            else t.negative_level
        )
        b.residual[k] = residual[k] - b.held[k]
        mark_bounds(b, k)
    for k in range(b.size, padded):
        b.residual[k] = 0
        for v in range(2 * b.n_views):
            b.costs[v * padded + k] = INFINITY
    use_view(b, EVERY_PAIR if t.slack > 0 else POSITIVE_FALLS)
    for k in range(b.size if fresh else 0):
        if b.beta[k] != 0:
            row = <const vec*>kernel_row(b, k, 0)
            for v in range(b.n_vectors):
                (<vec*>b.residual)[v] -= splat(b.beta[k]) * row[v]


cdef inline double take_step(
    Block* b, index_t i, index_t j, double step, Terms* t
) noexcept nogil:
    """Raise i and lower j, but not past a bound, zero or the budget. Returns how far."""
    cdef double high = min(b.upper[i], 0.0) if b.beta[i] < 0 else b.upper[i]
    cdef double low = max(b.lower[j], 0.0) if b.beta[j] > 0 else b.lower[j]
    cdef double rise = high - b.beta[i], fall = b.beta[j] - low
    cdef int growth = 2 * ((b.beta[i] >= 0) - (b.beta[j] > 0))  # of |b|, for a unit step
    step = min(step, rise, fall, t.slack / 2 if growth > 0 else INFINITY)
    # Unbounded, or rounding has swamped g.
    if not (step < 1e150 and step * flattest_of(b, i) < 1e6):
        return 0
    # A variable that rounding leaves a hair from its bound would count as free.
    b.hair = max(b.hair, HAIR * step)
    b.beta[i] = high if rise <= step + b.hair else b.beta[i] + step
    b.beta[j] = low if fall <= step + b.hair else b.beta[j] - step
    t.slack -= growth * step
    mark_bounds(b, i)
    mark_bounds(b, j)
    return step


cdef index_t solve_block(
    Block* b, double* residual, Terms* t, bint fresh, index_t max_steps
) noexcept nogil:
    cdef unsigned mode = flush_subnormals()
    cdef const real* raised = b.diagonal
    cdef const real* lowered = b.diagonal
    cdef double step = 0, bottom, curvature
    cdef index_t steps = 0, last_idle = -REST, i, j
    cdef int view = POSITIVE_FALLS
    cdef Candidate top, partner
    prepare(b, residual, t, fresh)
    while True:
        if t.slack == 0 and (step == 0 or steps >= last_idle + REST):
            view = POSITIVE_FALLS + NEGATIVE_RISES - view
        use_view(b, EVERY_PAIR if t.slack > 0 else view)
        top = move_and_find_top(b, raised, lowered, step, &bottom)
        if steps == max_steps:
            break
        if not top.score - bottom > t.tol:
            if t.slack > 0 or last_idle == steps:
                break
            step, last_idle = 0, steps
            continue
        i = top.index
        raised = kernel_row(b, i, (top.score + bottom) / 2)
        partner = find_partner(b, i, raised, flattest_of(b, i))
        if not partner.score > 0:
            break
        j = partner.index
        lowered = kernel_row(b, j, (top.score + bottom) / 2)
        curvature = max((b.diagonal[i] + b.diagonal[j]) - 2 * raised[j], flattest_of(b, i))
        step = take_step(b, i, j, (top.score - (b.residual[j] + b.cannot_fall[j])) / curvature, t)
        if step == 0:
            break
        steps += 1
    for i in range(b.size):
        residual[i] = b.residual[i] + b.held[i]
    restore_subnormals(mode)
    return steps


def smo(
    source, const index_t[::1] rows, const index_t[::1] offsets, index_t family, double[::1] beta,
    double[::1] residual, bint fresh, const double[::1] lower, const double[::1] upper,
    double[:, ::1] terms, const index_t[::1] max_steps, index_t[::1] steps, real[:, ::1] workspace,
):
    cdef Scratch scratch = Scratch()
    cdef int threads = workspace.shape[0], thread
    cdef Block* blocks = <Block*>scratch.take(threads * sizeof(Block))
    cdef Block* b
    cdef Source view
    cdef Panel* panels = NULL
    cdef const real[:, ::1] matrix
    cdef const index_t* indices = NULL if rows is None else <index_t*>&rows[0]
    cdef double pause
    cdef index_t padded = 0, n_families = steps.shape[0] // family, number, problem, first
    for problem in range(steps.shape[0]):
        padded = max(padded, LANES * ceil_div(offsets[problem + 1] - offsets[problem], LANES))
    if isinstance(source, tuple):
        view = view_source(source)
        panels = scratch.panels(&view, widest_panel(&view.right), threads)
    else:
        matrix = source
    for thread in range(threads):
        b = blocks + thread
        if panels != NULL:
            b.source, b.panel = &view, panels + thread
        else:
            b.matrix, b.matrix_size = &matrix[0, 0], matrix.shape[1]
        b.residual = <real*>scratch.take((2 + 2 * N_VIEWS) * padded * sizeof(real))
        b.diagonal = b.residual + padded
        b.costs = b.diagonal + padded
        b.held = <double*>scratch.take(padded * sizeof(double))
        b.known = <const real**>scratch.take(padded * sizeof(void*))

    pause = omp_get_wtime() + BATCH_SECONDS
    for number in prange(n_families, nogil=True, num_threads=threads, schedule="dynamic"):
        b = blocks + threadid()
        b.size = 0
        for problem in range(number * family, (number + 1) * family):
            if steps[problem] >= 0 or (problem > 0 and omp_get_wtime() > pause):
                continue
            first = offsets[problem]
            if b.size == 0:
                b.size, b.spare = offsets[problem + 1] - first, &workspace[threadid(), 0]
                b.rows = NULL if indices == NULL else <index_t*>indices + first
                fetch_diagonal(b)
            b.beta, b.lower, b.upper = &beta[first], &lower[first], &upper[first]
            steps[problem] = solve_block(
                b, &residual[first], <Terms*>&terms[problem, 0], fresh, max_steps[problem]
            )
