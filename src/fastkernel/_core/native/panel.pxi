# Rows of data, and panels: a few rows transposed so that one vector holds a feature of several.
# Packing a panel costs about as much as a dozen rows of kernel values against it. So panels are
# packed as they are needed, and a subset of the data is only a list of indices.

from libc.stdlib cimport calloc, free
from libc.string cimport memset

cdef enum:
    PANEL_VECTORS = 8  # the widest panel; a sparse row keeps this many sums in registers
    PANEL_ROWS = PANEL_VECTORS * LANES
    STRIP = 24  # rows of a tile, which then fills a fifth of the L1 cache
    TILE_VECTORS = STRIP * PANEL_VECTORS
    PANEL_BYTES = 1 << 18  # a dense panel stays within this, half of a small L2 cache
    NARROW_FEATURES = 2048  # up to here a sparse panel has a slot for every feature
    CACHE_LINE = 64

cdef struct Rows:
    const real* values
    const column_t* indices  # NULL if dense
    const offset_t* indptr
    const real* norms
    index_t n_features, longest

cdef struct Source:
    const Step* steps
    int n_steps
    Rows left, right

cdef struct Panel:
    vec* values  # dense: [pair of vectors][feature][2]; sparse: [slot][PANEL_VECTORS]
    column_t* slots  # wide: each feature's slot, where slot 0 holds zeros
    vec* stack  # a tile for each step of the program
    const index_t* rows
    int count, width  # rows held, and vectors across
    index_t n_slots
    const vec* run_norms  # only for a run of panels that one row meets; otherwise NULL
    vec norms[PANEL_VECTORS]
    vec from_zero[N_METRICS][PANEL_VECTORS]  # sparse: distances from a row of zeros
    bint knows_from_zero[N_METRICS]
    index_t tasks  # that its thread has done, and their time
    double seconds
    char padding[CACHE_LINE]  # threads write to neighbouring panels


cdef Rows view_rows(rows) except *:
    """Pointers into a `_core.Rows`, which the caller keeps alive."""
    cdef const real[::1] values = rows.values.reshape(-1), norms = rows.norms
    cdef const column_t[::1] indices
    cdef const offset_t[::1] indptr
    cdef Rows view = Rows(&values[0], NULL, NULL, &norms[0], rows.n_features, rows.longest)
    if rows.indptr is not None:
        indices, indptr = rows.indices, rows.indptr
        view.indices, view.indptr = &indices[0], &indptr[0]
    return view


cdef Source view_source(source) except *:
    cdef const double[:, ::1] program = source.program
    cdef Rows left = view_rows(source.left)
    cdef Rows right = left if source.right is source.left else view_rows(source.right)
    return Source(<const Step*>&program[0, 0], program.shape[0], left, right)


cdef int widest_panel(const Rows* rows) noexcept nogil:
    if rows.indptr != NULL:
        return PANEL_VECTORS
    cdef index_t pairs = PANEL_BYTES // (2 * rows.n_features * sizeof(vec))
    return min(PANEL_VECTORS, 2 * max(pairs, 1))


cdef inline void* aligned(void* block) noexcept nogil:
    return <void*>((<size_t>block + CACHE_LINE - 1) & ~<size_t>(CACHE_LINE - 1))


cdef class Scratch:
    """Zeroed, aligned memory that lasts for one call."""

    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    def __dealloc__(self):
        for address in self.blocks or ():
            free(<void*><size_t>address)

    cdef void* take(self, size_t size) except NULL:
        cdef void* block = calloc(size + CACHE_LINE, 1)
        if block == NULL:
            raise MemoryError(f"cannot allocate {size} bytes of working memory")
        self.blocks.append(<size_t>block)
        return aligned(block)

    cdef Panel* panels(self, const Source* source, int width, int threads) except NULL:
        """One panel for each thread, for the source's right-hand rows."""
        cdef Panel* panels = <Panel*>self.take(threads * sizeof(Panel))
        cdef index_t depth = source.right.n_features
        cdef int thread
        cdef bint wide = source.right.indptr != NULL and depth > NARROW_FEATURES
        if wide:
            depth = 1 + min(depth, PANEL_ROWS * source.right.longest)
        for thread in range(threads):
            panels[thread].values = <vec*>self.take(depth * width * sizeof(vec))
            panels[thread].stack = <vec*>self.take(source.n_steps * TILE_VECTORS * sizeof(vec))
            if wide:
                panels[thread].slots = <column_t*>self.take(
                    source.right.n_features * sizeof(column_t)
                )
        return panels


cdef void pack(Panel* panel, const Rows* data, const index_t* rows, int count) noexcept nogil:
    cdef int k
    panel.rows, panel.count = rows, count
    prefetch_rows(data, rows, count)
    for k in range(PANEL_ROWS):
        (<real*>panel.norms)[k] = data.norms[rows[k]] if k < count else 0
    if data.indptr == NULL:
        pack_dense(panel, data)
    else:
        pack_sparse(panel, data)


cdef void pack_dense(Panel* panel, const Rows* data) noexcept nogil:
    cdef index_t d = data.n_features, feature
    cdef const real* rows[4]
    cdef real* out
    cdef int quad, first, k
    panel.width = 2 * ceil_div(panel.count, 2 * LANES)
    for quad in range(panel.width * LANES // 4):
        first = 4 * quad
        out = <real*>(panel.values + first // (2 * LANES) * 2 * d) + first % (2 * LANES)
        for k in range(4):  # spare lanes repeat the last row
            rows[k] = data.values + panel.rows[min(first + k, panel.count - 1)] * d
        for feature in range(d):
            for k in range(4):
                out[feature * 2 * LANES + k] = rows[k][feature]


cdef void pack_sparse(Panel* panel, const Rows* data) noexcept nogil:
    """Wide data gets a slot for each feature that these rows use, so that its panel is small."""
    cdef real* values = <real*>panel.values
    cdef column_t* slots = panel.slots
    cdef index_t slot, n_slots = 1
    cdef offset_t entry
    cdef int k
    for k in range(panel.count):
        for entry in range(data.indptr[panel.rows[k]], data.indptr[panel.rows[k] + 1]):
            slot = data.indices[entry]
            if slots != NULL:
                slot = slots[slot]
                slot += n_slots & -<index_t>(slot == 0)  # a branch here would be a coin toss
                n_slots += slot == n_slots
                slots[data.indices[entry]] = slot
            values[slot * PANEL_ROWS + k] = data.values[entry]
    panel.width, panel.n_slots = PANEL_VECTORS, data.n_features if slots == NULL else n_slots
    memset(panel.knows_from_zero, 0, sizeof(panel.knows_from_zero))


cdef void unpack(Panel* panel, const Rows* data) noexcept nogil:
    """Return a sparse panel to all zeros."""
    cdef offset_t entry
    cdef int k
    if data.indptr == NULL:
        return
    if panel.slots != NULL:
        memset(panel.values, 0, panel.n_slots * PANEL_VECTORS * sizeof(vec))
    for k in range(panel.count):
        for entry in range(data.indptr[panel.rows[k]], data.indptr[panel.rows[k] + 1]):
            if panel.slots != NULL:
                panel.slots[data.indices[entry]] = 0
            else:
                (<real*>panel.values)[data.indices[entry] * PANEL_ROWS + k] = 0


cdef inline void prefetch_rows(const Rows* data, const index_t* rows, index_t count) noexcept nogil:
    """Subsets are scattered, which the processor cannot foresee."""
    cdef index_t k
    cdef offset_t first
    for k in range(count):
        prefetch(data.norms + rows[k])
        if data.indptr == NULL:
            prefetch(data.values + rows[k] * data.n_features)
            prefetch(data.values + (rows[k] + 1) * data.n_features - 1)
        else:
            first = data.indptr[rows[k]]
            prefetch(data.values + first)
            prefetch(data.indices + first)


cdef inline void fetch_rows(const Rows* data, const index_t* rows, index_t count) noexcept nogil:
    """More of each than `prefetch_rows` asks for, since a tile reads several rows at once."""
    cdef index_t k, d = data.n_features
    for k in range(count):
        prefetch(data.norms + rows[k])
        if data.indptr == NULL:
            fetch_entries(data, rows[k] * d, (rows[k] + 1) * d)
        else:
            fetch_entries(data, data.indptr[rows[k]], data.indptr[rows[k] + 1])
