# A product with a symmetric kernel matrix, which computes each value once for both its uses.
# Blocks of rows meet in rounds, as in a tournament. A block is in one task of each round, so
# tasks never share an output, and the thread count never changes a bit.

cdef enum:
    BLOCKS = 32  # wanted, so that a round has enough tasks
    SHORTEST_SIDE = 256  # repays packing dense panels
    LONGEST_SIDE = 1024  # keeps a task short enough for Ctrl-C


cdef void add_across(
    const vec* tile, int count, int width, const vec* weights, index_t stride, double* out
) noexcept nogil:
    """A fixed length stays in registers. What it takes from the next row has weights of 0."""
    cdef vec held[PANEL_VECTORS]
    cdef vec total
    cdef int r, v
    for v in range(PANEL_VECTORS):
        held[v] = weights[v]
    for r in range(count):
        total = tile[r * width] * held[0]
        for v in range(1, PANEL_VECTORS):
            total += tile[r * width + v] * held[v]
        out[r * stride] += vsum(total)


cdef void meet_panel(
    const Job* job, index_t top, index_t bottom, index_t left, Panel* panel, int thread
) noexcept nogil:
    """The rows top:bottom that lie above the diagonal, against the panel at `left`."""
    cdef index_t stride = job.n_outputs, row = top, count, output, r, k
    bottom = min(bottom, left + panel.count)
    cdef double* sums = job.sums + thread * stride * PANEL_ROWS
    cdef real* weights = job.panel_weights + thread * stride * PANEL_ROWS
    cdef vec* tile
    for output in range(stride):
        for k in range(PANEL_ROWS):
            sums[output * PANEL_ROWS + k] = 0
            weights[output * PANEL_ROWS + k] = (
                job.weights[(left + k) * stride + output] if k < panel.count else 0
            )
    while row < bottom:
        count = min(STRIP, bottom - row)
        tile = <vec*>evaluate(&job.source, job.rows + row, count, panel)
        memset(tile + count * panel.width, 0, (PANEL_VECTORS - panel.width) * sizeof(vec))
        for r in range(max(left - row, 0), count):
            memset(tile + r * panel.width, 0, (row + r - left + 1) * sizeof(real))
        for output in range(stride):
            add_weighted(
                tile, count, panel.width, job.weights + row * stride + output, stride,
                sums + output * PANEL_ROWS,
            )
            add_across(
                tile, count, panel.width, <const vec*>weights + output * PANEL_VECTORS, stride,
                job.result + row * stride + output,
            )
        row += count
    for k in range(panel.count):
        for output in range(stride):
            job.result[(left + k) * stride + output] += sums[output * PANEL_ROWS + k]


cdef void meet(
    const Job* job, index_t top, index_t bottom, index_t left, Panel* panel, int thread
) noexcept nogil:
    cdef index_t right = min(left + job.row_span, job.n_rows)
    while left < right:
        pack(panel, &job.source.right, job.rows + left, min(job.panel_rows, right - left))
        meet_panel(job, top, bottom, left, panel, thread)
        unpack(panel, &job.source.right)
        left += job.panel_rows


cdef void meeting_task(const Job* job, index_t task, Panel* panel, int thread) noexcept nogil:
    """Blocks meet in the round whose number is the sum of theirs, modulo their count."""
    cdef index_t n_blocks = ceil_div(job.n_rows, job.row_span)
    cdef index_t one = ((job.round + 1) // 2 + task) % n_blocks
    cdef index_t other = (job.round // 2 + n_blocks - task) % n_blocks
    cdef index_t top = min(one, other) * job.row_span
    meet(job, top, top + job.row_span, max(one, other) * job.row_span, panel, thread)


cdef void visiting_task(const Job* job, index_t task, Panel* panel, int thread) noexcept nogil:
    """Each block of the shorter side meets the next of the longer side's."""
    cdef index_t guests = ceil_div(job.n_guests, job.row_span)
    cdef index_t hosts = ceil_div(job.n_rows - job.n_guests, job.row_span)
    cdef index_t turn = (task + job.round) % max(guests, hosts)
    cdef index_t top = (task if guests < hosts else turn) * job.row_span
    cdef index_t left = job.n_guests + (turn if guests < hosts else task) * job.row_span
    meet(job, top, min(top + job.row_span, job.n_guests), left, panel, thread)


def hollow_product(
    source, const index_t[::1] rows, const double[:, ::1] weights, double[:, ::1] out, int threads,
    index_t n_guests=0,
):
    cdef Job job = start_job(source, rows, rows)
    cdef Scratch scratch = Scratch()
    cdef index_t shortest = min(n_guests, job.n_rows - n_guests) if n_guests else job.n_rows
    cdef index_t least = SHORTEST_SIDE * (1 if job.source.right.indptr == NULL else 3)
    cdef index_t side = min(max(shortest // BLOCKS, least), LONGEST_SIDE), number
    job.row_span, job.n_guests = side // job.panel_rows * job.panel_rows, n_guests
    job.weights, job.result, job.n_outputs = &weights[0, 0], &out[0, 0], out.shape[1]
    job.sums = <double*>scratch.take(threads * job.n_outputs * PANEL_ROWS * sizeof(double))
    job.panel_weights = <real*>scratch.take(threads * job.n_outputs * PANEL_ROWS * sizeof(real))
    cdef index_t n_rounds = ceil_div(max(n_guests, job.n_rows - n_guests), job.row_span)
    cdef double saved = 0, values = job.row_span * job.row_span
    for number in range(n_rounds):
        job.round = number
        if n_guests:
            saved += run(visiting_task, &job, ceil_div(shortest, job.row_span), values, threads)
        else:
            saved += run(meeting_task, &job, (n_rounds + 2 - number % 2) // 2, values, threads)
    return saved
