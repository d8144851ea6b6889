# SMO with second-order selection (Fan, Chen and Lin, 2005) on a batch of small problems:
#
#     min 1/2 b'Kb - p'b,  lower <= b <= upper,  sum(b) fixed,   with residual g = p - Kb.
#
# Each step raises the variable with the largest g and lowers the partner that gains most.
# A row of K is fetched when first used, because most variables never move.

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, fabs
from openmp cimport omp_get_wtime

cdef double BATCH_SECONDS = 0.1  # then Python gets to see Ctrl-C and the clock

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
    real* cannot_rise  # infinity at the upper bound, else 0
    real* cannot_fall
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
    b.cannot_rise[k] = 0 if b.beta[k] < b.upper[k] else INFINITY
    b.cannot_fall[k] = 0 if b.beta[k] > b.lower[k] else INFINITY


cdef real* new_row(Block* b, index_t k) noexcept nogil:
    cdef real* row = b.spare
    (<vec*>row)[b.n_vectors - 1] = splat(0)
    b.known[k] = row
    b.spare += b.n_vectors * LANES
    return row


cdef void compute_rows(Block* b, index_t needed, double middle) noexcept nogil:
    """Compute the needed row, and fill the rest of its panel with the worst violators."""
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
        rise = rise if rise > fall else fall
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


cdef inline Candidate find_partner(
    Block* b, index_t i, const real* row, real flattest
) noexcept nogil:
    """The j that maximises (g_i - g_j)^2 / (K_ii + K_jj - 2 K_ij) among those that can fall."""
    cdef const vec* residual = <vec*>b.residual
    cdef const vec* diagonal = <vec*>b.diagonal
    cdef const vec* cannot_fall = <vec*>b.cannot_fall
    cdef vec top = splat(b.residual[i]), own = splat(b.diagonal[i]), zero = splat(0)
    cdef vec best = zero, where = zero, index = lane_numbers(), slope, gain
    cdef index_t v
    for v in range(b.n_vectors):
        slope = vmax(top - residual[v] - cannot_fall[v], zero)
        gain = slope * slope / vmax(
            (own + diagonal[v]) - splat(2) * (<const vec*>row)[v], splat(flattest)
        )
        where = vmax(if_greater(gain, best, index, zero), where)
        best = vmax(gain, best)
        index = index + splat(LANES)
    return best_lane(best, where)


cdef void prepare(Block* b, const double* residual, double shift) noexcept nogil:
    cdef index_t k
    b.n_vectors = ceil_div(b.size, LANES)
    if b.source != NULL:
        fill_diagonal(b.source, b.rows, b.size, b.panel, b.diagonal)
    for k in range(b.size):
        if b.source == NULL:
            b.diagonal[k] = b.matrix[(k if b.rows == NULL else b.rows[k]) * (b.matrix_size + 1)]
        b.residual[k], b.known[k] = residual[k] - shift, NULL
        mark_bounds(b, k)
    for k in range(b.size, b.n_vectors * LANES):
        b.residual[k] = b.diagonal[k] = 0
        b.cannot_rise[k] = b.cannot_fall[k] = INFINITY


cdef index_t solve_block(
    Block* b, double* residual, double shift, double tol, index_t max_steps
) noexcept nogil:
    cdef unsigned mode = flush_subnormals()
    cdef real flattest
    cdef const real* raised = b.diagonal
    cdef const real* lowered = b.diagonal
    cdef double step = 0, bottom, rise, fall, curvature
    cdef index_t steps = 0, i, j
    cdef Candidate top, partner
    prepare(b, residual, shift)
    while True:
        top = move_and_find_top(b, raised, lowered, step, &bottom)
        if steps == max_steps or not top.score - bottom > tol:
            break
        i = top.index
        raised = kernel_row(b, i, (top.score + bottom) / 2)
        # A smaller curvature is rounding, or an indefinite kernel.
        flattest = max(fabs(b.diagonal[i]) * 2.4e-7, 1e-25) if SINGLE else (
            max(fabs(b.diagonal[i]) * 4.5e-16, 1e-200)
        )
        partner = find_partner(b, i, raised, flattest)
        if not partner.score > 0:
            break
        j = partner.index
        lowered = kernel_row(b, j, (top.score + bottom) / 2)
        curvature = max((b.diagonal[i] + b.diagonal[j]) - 2 * raised[j], flattest)
        rise, fall = b.upper[i] - b.beta[i], b.beta[j] - b.lower[j]
        step = min((top.score - b.residual[j]) / curvature, rise, fall)
        if not (step < 1e150 and step * flattest < 1e6):  # unbounded; rounding has swamped g
            break
        # A variable that rounding leaves a hair from its bound would count as free.
        b.beta[i] = b.upper[i] if rise <= step * (1 + 1e-13) else b.beta[i] + step
        b.beta[j] = b.lower[j] if fall <= step * (1 + 1e-13) else b.beta[j] - step
        mark_bounds(b, i)
        mark_bounds(b, j)
        steps += 1
    for i in range(b.size):
        residual[i] = b.residual[i] + shift
    restore_subnormals(mode)
    return steps


def smo(
    source, const index_t[::1] rows, const index_t[::1] offsets, double[::1] beta,
    double[::1] residual, const double[::1] lower, const double[::1] upper, double shift,
    double tol, const index_t[::1] max_steps, index_t[::1] steps, real[:, ::1] workspace,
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
    cdef index_t padded = 0, problem, first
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
        b.residual = <real*>scratch.take(4 * padded * sizeof(real))
        b.diagonal = b.residual + padded
        b.cannot_rise = b.diagonal + padded
        b.cannot_fall = b.cannot_rise + padded
        b.known = <const real**>scratch.take(padded * sizeof(void*))

    pause = omp_get_wtime() + BATCH_SECONDS
    for problem in prange(steps.shape[0], nogil=True, num_threads=threads, schedule="dynamic"):
        if steps[problem] >= 0 or (problem > 0 and omp_get_wtime() > pause):
            continue
        b, first = blocks + threadid(), offsets[problem]
        b.size = offsets[problem + 1] - first
        b.rows = NULL if indices == NULL else <index_t*>indices + first
        b.beta, b.lower, b.upper = &beta[first], &lower[first], &upper[first]
        b.spare = &workspace[threadid(), 0]
        steps[problem] = solve_block(b, &residual[first], shift, tol, max_steps[problem])
