# Kernel blocks and fused kernel-times-vector products, tile by tile across threads.
# A task owns its outputs and sums in a fixed order, so the thread count never changes a bit.

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY
from openmp cimport omp_get_wtime

cdef enum:
    VALUE_COST = 24  # a scalar function and a store, in multiply-adds
    CACHED_ROWS = 2048  # more than this may have left the cache before the next panel meets them

# Multiply-adds that one thread does between two looks at Ctrl-C: about 50 ms.
cdef double SLICE_WORK = 2.5e8 * LANES

cdef struct Job:
    Source source
    const index_t* rows
    const index_t* columns
    index_t n_rows, n_columns, panel_rows
    # A block, cut into tasks of row_span x column_span.
    real* block
    index_t stride, row_span, column_span
    bint straight, mirror  # whether to store each value at [row, column], at [column, row]
    # A product. `outputs` and `starts` are NULL for dense weights.
    const double* weights
    const column_t* outputs
    const offset_t* starts
    index_t n_outputs
    double* result
    double* sums
    # A symmetric product, whose blocks have the side row_span.
    index_t round, n_guests
    real* panel_weights

ctypedef void (*Task)(const Job* job, index_t task, Panel* panel, int thread) noexcept nogil


cdef Job start_job(source, const index_t[::1] rows, const index_t[::1] columns) except *:
    cdef Job job
    job.source = view_source(source)
    job.rows, job.n_rows = &rows[0], rows.shape[0]
    job.columns, job.n_columns = &columns[0], columns.shape[0]
    job.panel_rows = widest_panel(&job.source.right) * LANES
    return job


cdef int view_weights(Job* job, weights) except -1:
    cdef const double[::1] values = weights.values
    cdef const column_t[::1] outputs
    cdef const offset_t[::1] starts
    job.weights, job.outputs, job.starts, job.n_outputs = &values[0], NULL, NULL, weights.n_outputs
    if weights.starts is not None:
        outputs, starts = weights.outputs, weights.starts
        job.outputs, job.starts = &outputs[0], &starts[0]
    return 0


cdef inline void timed(
    Task work, const Job* job, index_t task, Panel* panel, int thread
) noexcept nogil:
    cdef double started = omp_get_wtime()
    cdef unsigned mode = flush_subnormals()
    work(job, task, panel, thread)
    restore_subnormals(mode)
    panel.seconds += omp_get_wtime() - started
    panel.tasks += 1


cdef double run(
    Task work, const Job* job, index_t n_tasks, double values_per_task, int threads
) except? -1:
    """Returns about how many seconds longer one thread would have taken."""
    cdef Scratch scratch = Scratch()
    cdef Panel* panels = scratch.panels(&job.source, job.panel_rows // LANES, threads)
    cdef double cost = values_per_task * job.source.n_steps * (job.source.left.longest + VALUE_COST)
    cdef index_t at_once = threads * <index_t>(1 + SLICE_WORK / (cost + 1)), first, last, task
    cdef double started = omp_get_wtime(), pace = INFINITY
    cdef int thread
    for first in range(0, n_tasks, at_once):
        last = min(first + at_once, n_tasks)
        for task in prange(first, last, nogil=True, num_threads=threads, schedule="dynamic"):
            timed(work, job, task, panels + threadid(), threadid())
        PyErr_CheckSignals()
    for thread in range(threads):  # the quickest was the least interrupted
        if panels[thread].tasks:
            pace = min(pace, panels[thread].seconds / panels[thread].tasks)
    return pace * n_tasks - (omp_get_wtime() - started) if threads > 1 and n_tasks else 0


cdef void store(
    const vec* tile, int count, const Panel* panel, real* out, index_t stride
) noexcept nogil:
    cdef int r, k, whole = panel.count // LANES
    for r in range(count):
        for k in range(whole):
            (<vec*>out)[k] = tile[k]
        for k in range(whole * LANES, panel.count):
            out[k] = (<const real*>tile)[k]
        tile += panel.width
        out += stride


cdef void store_transposed(
    const vec* tile, int count, const Panel* panel, real* out, index_t stride
) noexcept nogil:
    cdef int r, k, across = panel.width * LANES
    for k in range(panel.count):
        for r in range(count):
            out[k * stride + r] = (<const real*>tile)[r * across + k]


cdef inline void prefetch_block(
    const real* first, index_t height, index_t width, index_t stride
) noexcept nogil:
    """Fetch where a tile will go while it is being computed."""
    cdef index_t r, line
    for r in range(height):
        for line in range(ceil_div(width * sizeof(real), CACHE_LINE)):
            prefetch(<const char*>(first + r * stride + width) - 1 - line * CACHE_LINE)


cdef void block_task(const Job* job, index_t task, Panel* panel, int _thread) noexcept nogil:
    # Neighbouring tasks take different rows, so that threads fault in different pages.
    cdef index_t n_spans = ceil_div(job.n_rows, job.row_span)
    cdef index_t top = task % n_spans * job.row_span, left = task // n_spans * job.column_span
    cdef index_t right = min(left + job.column_span, job.n_columns), bottom, row, count, above
    cdef real* straight
    cdef real* mirrored
    cdef const vec* tile
    while left < right:
        bottom = min(top + job.row_span, job.n_rows)
        if job.straight and job.mirror:  # later panels fill the rows below this one's square
            bottom = min(bottom, left + job.panel_rows)
        if top < bottom:
            pack(panel, &job.source.right, job.columns + left, min(job.panel_rows, right - left))
            row = top
            while row < bottom:
                count = min(STRIP, bottom - row)
                straight = job.block + row * job.stride + left
                mirrored = job.block + left * job.stride + row
                if job.straight:
                    prefetch_block(straight, count, panel.count, job.stride)
                if job.mirror:
                    prefetch_block(mirrored, panel.count, count, job.stride)
                tile = evaluate(&job.source, job.rows + row, count, panel)
                if job.straight:
                    store(tile, count, panel, straight, job.stride)
                if job.mirror:
                    above = min(count, left - row) if job.straight else count
                    store_transposed(tile, above, panel, mirrored, job.stride)
                row += count
            unpack(panel, &job.source.right)
        left += job.panel_rows


def block(
    source, const index_t[::1] rows, const index_t[::1] columns, real[:, ::1] out, bint mirror,
    int threads,
):
    cdef Job job = start_job(source, rows, columns)
    if job.n_rows == 0 or job.n_columns == 0:
        return 0
    job.block, job.stride, job.straight, job.mirror = &out[0, 0], out.shape[1], True, mirror
    if job.n_rows * 4 < min(job.n_columns, 16 * job.source.left.longest):
        # Few long rows: packing them, and not the many columns, repays storing the transpose.
        job.source.left, job.source.right = job.source.right, job.source.left
        job.rows, job.columns = job.columns, job.rows
        job.n_rows, job.n_columns = job.n_columns, job.n_rows
        job.straight, job.mirror = False, True
    # Short spans write to pages that are still in cache; tall ones pack each panel less often.
    cdef index_t tallest = 4 * STRIP * min(1 + job.source.left.longest // 32, 8)
    if job.source.left.indptr != NULL:
        tallest *= 4
    cdef index_t n_spans = ceil_div(job.n_rows, tallest)
    job.row_span = STRIP * ceil_div(job.n_rows, STRIP * n_spans)
    n_spans = ceil_div(job.n_rows, job.row_span)
    job.column_span = job.panel_rows * max(1, min(
        job.n_columns * n_spans // (job.panel_rows * 16 * threads),
        <index_t>(SLICE_WORK / 16)
        // (job.row_span * job.panel_rows * (job.source.left.longest + VALUE_COST)),
    ))
    return run(
        block_task, &job, n_spans * ceil_div(job.n_columns, job.column_span),
        job.row_span * job.column_span, threads,
    )


cdef void add_weighted(
    const vec* tile, int count, int width, const double* weights, index_t stride, double* sums
) noexcept nogil:
    """Sum a strip in the working precision, and the strips in float64."""
    cdef vec strip[PANEL_VECTORS]
    cdef vec weight
    cdef int r, v
    for v in range(PANEL_VECTORS):
        strip[v] = splat(0)
    for r in range(count):
        weight = splat(weights[r * stride])
        for v in range(PANEL_VECTORS):  # a fixed length stays in registers; extras go unused
            strip[v] = vfused(weight, tile[r * width + v], strip[v])
    for v in range(width * LANES):
        sums[v] += (<real*>strip)[v]


cdef void scatter_weighted(
    const Job* job, const vec* tile, index_t first, int count, int width, double* sums
) noexcept nogil:
    cdef double values[PANEL_ROWS]
    cdef double* out
    cdef double weight
    cdef offset_t entry
    cdef int r, k
    for r in range(count):
        for k in range(PANEL_ROWS):
            values[k] = (<const real*>(tile + r * width))[k]
        for entry in range(job.starts[first + r], job.starts[first + r + 1]):
            weight, out = job.weights[entry], sums + <index_t>job.outputs[entry] * PANEL_ROWS
            for k in range(PANEL_ROWS):
                out[k] = fused(weight, values[k], out[k])


cdef void matvec_task(const Job* job, index_t task, Panel* panel, int thread) noexcept nogil:
    cdef index_t left = task * job.panel_rows, row = 0, count, k, output, stride = job.n_outputs
    cdef double* sums = job.sums + thread * job.n_outputs * PANEL_ROWS
    cdef const vec* tile
    for k in range(job.n_outputs * PANEL_ROWS):
        sums[k] = 0
    pack(panel, &job.source.right, job.columns + left, min(job.panel_rows, job.n_columns - left))
    while row < job.n_rows:
        count = min(STRIP, job.n_rows - row)
        if job.n_rows > CACHED_ROWS:
            k = row + count
            fetch_rows(&job.source.left, job.rows + k, min(STRIP, job.n_rows - k))
        tile = evaluate(&job.source, job.rows + row, count, panel)
        if job.starts == NULL:
            for output in range(job.n_outputs):
                add_weighted(
                    tile, count, panel.width, job.weights + row * stride + output, stride,
                    sums + output * PANEL_ROWS,
                )
        else:
            scatter_weighted(job, tile, row, count, panel.width, sums)
        row += count
    unpack(panel, &job.source.right)
    for k in range(panel.count):
        for output in range(job.n_outputs):
            job.result[(left + k) * job.n_outputs + output] = sums[output * PANEL_ROWS + k]


def matvec(
    source, const index_t[::1] rows, weights, const index_t[::1] columns, double[:, ::1] out,
    int threads,
):
    cdef Job job = start_job(source, rows, columns)
    cdef Scratch scratch = Scratch()
    view_weights(&job, weights)
    job.result = &out[0, 0]
    job.sums = <double*>scratch.take(threads * job.n_outputs * PANEL_ROWS * sizeof(double))
    return run(
        matvec_task, &job, ceil_div(job.n_columns, job.panel_rows), job.n_rows * job.panel_rows,
        threads,
    )


cdef void fill_diagonal(
    const Source* source, const index_t* rows, index_t n, Panel* panel, real* out
) noexcept nogil:
    cdef index_t first = 0, k
    panel.width = PANEL_VECTORS
    while first < n:
        panel.count = min(PANEL_ROWS, n - first)
        for k in range(panel.count):
            (<real*>panel.norms)[k] = source.right.norms[rows[first + k]]
        store(evaluate(source, NULL, 1, panel), 1, panel, out + first, 0)
        first += PANEL_ROWS


def diagonal(source, const index_t[::1] rows, real[::1] out):
    cdef Source view = view_source(source)
    cdef Scratch scratch = Scratch()
    fill_diagonal(&view, &rows[0], rows.shape[0], scratch.panels(&view, 0, 1), &out[0])
