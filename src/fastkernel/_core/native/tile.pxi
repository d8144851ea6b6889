# A tile: the kernel values of a strip of rows against a panel, laid out [row][panel.width].
# Each value is summed in feature order in its own lane, so it is the same wherever it falls.

cdef enum:
    REGISTER_ROWS = 6  # 6 x 2 sums, 2 panel vectors and a broadcast fill 16 registers
    LOOKUPS = 256


cdef void dense_sums(
    Term* kind, const Rows* data, const index_t* rows, int count, const Panel* panel, vec* tile
) noexcept nogil:
    cdef index_t d = data.n_features, feature, index
    cdef const real* row[REGISTER_ROWS]
    cdef real norms[REGISTER_ROWS]
    cdef vec sums[REGISTER_ROWS][2]
    cdef const vec* packed
    cdef vec x
    cdef vec* out
    cdef int group, pair, r, width = panel.width
    for group in range(ceil_div(count, REGISTER_ROWS)):
        for r in range(REGISTER_ROWS):
            index = rows[min(group * REGISTER_ROWS + r, count - 1)]
            row[r], norms[r] = data.values + index * d, data.norms[index]
        packed = panel.values
        for pair in range(width // 2):
            for r in range(REGISTER_ROWS):
                sums[r][0] = sums[r][1] = splat(0)
            for feature in range(d):
                for r in range(REGISTER_ROWS):
                    x = splat(row[r][feature])
                    sums[r][0] = add_term(kind, sums[r][0], x, packed[0])
                    sums[r][1] = add_term(kind, sums[r][1], x, packed[1])
                packed += 2
            out = tile + group * REGISTER_ROWS * width + 2 * pair
            for r in range(REGISTER_ROWS):
                x = splat(norms[r])
                out[r * width] = finish_sum(kind, sums[r][0], x, panel.norms[2 * pair])
                out[r * width + 1] = finish_sum(kind, sums[r][1], x, panel.norms[2 * pair + 1])


cdef inline real merged_sum(Term* kind, const Source* source, index_t i, index_t j) noexcept nogil:
    """The sum for one pair of sparse rows, term by term."""
    cdef const Rows* left = &source.left
    cdef const Rows* right = &source.right
    cdef offset_t a = left.indptr[i], b = right.indptr[j]
    cdef index_t feature_a, feature_b
    cdef vec total = splat(0)
    while a < left.indptr[i + 1] or b < right.indptr[j + 1]:
        feature_a = left.indices[a] if a < left.indptr[i + 1] else left.n_features
        feature_b = right.indices[b] if b < right.indptr[j + 1] else left.n_features
        total = add_term(
            kind,
            total,
            splat(left.values[a] if feature_a <= feature_b else 0),
            splat(right.values[b] if feature_b <= feature_a else 0),
        )
        a += feature_a <= feature_b
        b += feature_b <= feature_a
    return (<real*>&total)[0]


cdef inline real squared_gap(const real* x, const real* y, index_t n) noexcept nogil:
    cdef SquaredGap* kind = NULL
    cdef vec total = splat(0)
    cdef index_t k
    for k in range(n // LANES):
        total = add_term(kind, total, (<const vec*>x)[k], (<const vec*>y)[k])
    cdef real whole = vsum(total)
    for k in range(n - n % LANES, n):
        whole = fused(x[k] - y[k], x[k] - y[k], whole)
    return whole


cdef void mend_long_pairs(
    const Source* source, const index_t* rows, int count, const Panel* panel, real limit, real* tile
) noexcept nogil:
    """An expanded distance cancels only between two long rows. Sum those term by term."""
    cdef index_t d = source.left.n_features, i, j
    cdef int r, k
    for r in range(count):
        i = rows[r]
        for k in range(panel.count if source.left.norms[i] > limit else 0):
            j = panel.rows[k]
            if source.right.norms[j] > limit:
                tile[r * panel.width * LANES + k] = (
                    squared_gap(source.left.values + i * d, source.right.values + j * d, d)
                    if source.left.indptr == NULL
                    else merged_sum(<SquaredGap*>NULL, source, i, j)
                )


cdef inline const vec* distances_from_zero(Term* kind, int metric, Panel* panel) noexcept nogil:
    cdef vec* sums = panel.from_zero[metric]
    cdef index_t slot
    cdef int v
    if not panel.knows_from_zero[metric]:
        panel.knows_from_zero[metric] = True
        for v in range(PANEL_VECTORS):
            sums[v] = splat(0)
        for slot in range(panel.n_slots):
            for v in range(PANEL_VECTORS):
                sums[v] = add_term(kind, sums[v], splat(0), panel.values[slot * PANEL_VECTORS + v])
    return sums


cdef inline void sparse_distances(
    Term* kind, int metric, const Source* source, const index_t* rows, int count, Panel* panel,
    vec* tile,
) noexcept nogil:
    """A distance starts as that from zero, and each stored entry swaps in its own term."""
    cdef const Rows* data = &source.left
    cdef const vec* start = distances_from_zero(kind, metric, panel)
    cdef const vec* packed
    cdef vec sums[PANEL_VECTORS]
    cdef vec x, zero = splat(0)
    cdef offset_t entry
    cdef index_t slot
    cdef int r, v, k
    for r in range(count):
        for v in range(PANEL_VECTORS):
            sums[v] = start[v]
        for entry in range(data.indptr[rows[r]], data.indptr[rows[r] + 1]):
            x, slot = splat(data.values[entry]), data.indices[entry]
            if panel.slots != NULL:
                slot = panel.slots[slot]
            packed = panel.values + slot * PANEL_VECTORS
            for v in range(PANEL_VECTORS):
                sums[v] = sums[v] - add_term(kind, zero, zero, packed[v])
                sums[v] = add_term(kind, sums[v], x, packed[v])
        for v in range(PANEL_VECTORS):
            tile[v] = sums[v]
        for k in range(panel.count):
            if 8 * (<real*>tile)[k] < (<const real*>start)[k]:  # over three bits cancelled
                (<real*>tile)[k] = merged_sum(kind, source, rows[r], panel.rows[k])
        tile += PANEL_VECTORS


cdef inline void add_products(
    vec* sums, const real* values, const column_t* slots, index_t n, const vec* panel
) noexcept nogil:
    cdef const vec* packed
    cdef index_t entry
    cdef int v
    for entry in range(n):
        packed = panel + <index_t>slots[entry] * PANEL_VECTORS
        for v in range(PANEL_VECTORS):
            sums[v] = vfused(splat(values[entry]), packed[v], sums[v])


cdef inline void sparse_products(
    Term* kind, const Rows* data, const index_t* rows, int count, const Panel* panel, vec* tile
) noexcept nogil:
    cdef vec sums[PANEL_VECTORS]
    cdef real shared_values[LOOKUPS]
    cdef column_t shared_slots[LOOKUPS]
    cdef const column_t* slots = panel.slots
    cdef const column_t* indices = data.indices
    cdef const real* values = data.values
    cdef column_t slot
    cdef offset_t first, end, entry
    cdef index_t n
    cdef int r, v
    for r in range(count):
        first, end = data.indptr[rows[r]], data.indptr[rows[r] + 1]
        for v in range(PANEL_VECTORS):
            sums[v] = splat(0)
        if slots == NULL:
            add_products(sums, values + first, indices + first, end - first, panel.values)
        while slots != NULL and first < end:
            # Looking up many slots at once overlaps their cache misses, and drops the absent.
            n = 0
            for entry in range(first, min(first + LOOKUPS, end)):
                slot = slots[indices[entry]]
                shared_slots[n], shared_values[n] = slot, values[entry]
                n += slot != 0
            add_products(sums, shared_values, shared_slots, n, panel.values)
            first += LOOKUPS
        for v in range(PANEL_VECTORS):
            tile[v] = finish_sum(kind, sums[v], splat(data.norms[rows[r]]), panel.norms[v])
        tile += PANEL_VECTORS


cdef inline void lone_sums(
    Term* kind, const Rows* row, int count, const Panel* run, vec* tile
) noexcept nogil:
    """One sparse row against a run of `count` panels, each of which makes a row of the tile."""
    cdef vec sums[PANEL_VECTORS]
    cdef const vec* packed
    cdef index_t entry
    cdef int r, v
    for r in range(count):
        for v in range(PANEL_VECTORS):
            sums[v] = splat(0)
        for entry in range(row.longest):
            packed = run.values + (r * row.n_features + row.indices[entry]) * PANEL_VECTORS
            for v in range(PANEL_VECTORS):
                sums[v] = add_term(kind, sums[v], splat(row.values[entry]), packed[v])
        for v in range(PANEL_VECTORS):
            tile[r * PANEL_VECTORS + v] = finish_sum(
                kind, sums[v], splat(row.norms[0]), run.run_norms[r * PANEL_VECTORS + v]
            )


cdef void term_sums(
    Term* kind, int metric, const Source* source, const index_t* rows, int count, Panel* panel,
    vec* tile,
) noexcept nogil:
    if panel.run_norms != NULL:
        lone_sums(kind, &source.left, count, panel, tile)
    elif source.left.indptr == NULL:
        dense_sums(kind, &source.left, rows, count, panel, tile)
    elif Term is Product or Term is Expanded:
        sparse_products(kind, &source.left, rows, count, panel, tile)
    else:
        sparse_distances(kind, metric, source, rows, count, panel, tile)


cdef void measure(
    const Step* step, const Source* source, const index_t* rows, int count, Panel* panel, vec* tile
) noexcept nogil:
    """Fill the tile with a metric. With no `rows`, pair each row of the panel with itself."""
    cdef vec scales[PANEL_VECTORS]
    cdef vec norm
    cdef int r, v, width = panel.width, metric = <int>step.metric
    if rows == NULL:
        for v in range(width):
            tile[v] = panel.norms[v] if metric == DOT else splat(0)
            if metric == COSINE:
                tile[v] = if_greater(inverse_length(panel.norms[v]), splat(0), splat(1), splat(0))
        return
    if metric == EXPANDED_SQUARED:
        term_sums(<Expanded*>NULL, metric, source, rows, count, panel, tile)
        if step.b and panel.run_norms == NULL:  # a scorer declines a long row
            mend_long_pairs(source, rows, count, panel, step.b, <real*>tile)
    elif metric == SQUARED:
        term_sums(<SquaredGap*>NULL, metric, source, rows, count, panel, tile)
    elif metric == ABSOLUTE:
        term_sums(<AbsoluteGap*>NULL, metric, source, rows, count, panel, tile)
    elif metric == CHI_SQUARED:
        term_sums(<ChiGap*>NULL, metric, source, rows, count, panel, tile)
    else:
        term_sums(<Product*>NULL, metric, source, rows, count, panel, tile)

    if metric == COSINE and panel.run_norms != NULL:
        norm = inverse_length(splat(source.left.norms[0]))
        for v in range(count * width):
            tile[v] = tile[v] * (norm * inverse_length(panel.run_norms[v]))
    elif metric == COSINE:
        for v in range(width):
            scales[v] = inverse_length(panel.norms[v])
        for r in range(count):
            norm = inverse_length(splat(source.left.norms[rows[r]]))
            for v in range(width):
                tile[v] = tile[v] * (norm * scales[v])
            tile += width


cdef const vec* evaluate(
    const Source* source, const index_t* rows, int count, Panel* panel
) noexcept nogil:
    """Run the postfix program on a stack of tiles, and return the one that is left."""
    cdef vec* above = panel.stack
    cdef const Step* step
    cdef int s, v, size = count * panel.width
    for s in range(source.n_steps):
        step = source.steps + s
        if step.function == SCALE:
            for v in range(size):
                above[v - TILE_VECTORS] *= splat(step.a)
        elif step.function == ADD:
            above -= TILE_VECTORS
            for v in range(size):
                above[v - TILE_VECTORS] += above[v]
        elif step.function == MULTIPLY:
            above -= TILE_VECTORS
            for v in range(size):
                above[v - TILE_VECTORS] *= above[v]
        else:
            measure(step, source, rows, count, panel, above)
            apply_function(step, above, size)
            above += TILE_VECTORS
    return panel.stack
