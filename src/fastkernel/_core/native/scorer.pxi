# A model's scores for a row or two. A batch packs its own rows into panels, which one row would
# leave nearly empty, so here the model's rows are packed, once. Every sum keeps the order that it
# has in `matvec`, and so the scores are the same to the bit.

from libc.math cimport isfinite
from libc.stdlib cimport malloc

cdef enum:
    BRIEF_WORK = 500000  # multiply-adds that end sooner than the GIL might come back


cdef class Scorer:
    cdef object source, weights  # they own what the pointers point into
    cdef Scratch memory
    cdef Job job
    cdef const vec* packed
    cdef const vec* norms
    cdef const double[::1] intercept
    cdef double largest_norm, least_value

    def __cinit__(self, source, weights, intercept, double largest_norm, double least_value):
        self.source, self.weights, self.intercept = source, weights, intercept
        self.memory = Scratch()
        self.largest_norm, self.least_value = largest_norm, least_value
        self.job.source, self.job.n_rows = view_source(source), len(source.left.norms)
        view_weights(&self.job, weights)
        cdef const Rows* data = &self.job.source.left
        cdef index_t n = self.job.n_rows, d = data.n_features, i, entry
        cdef size_t padded = ceil_div(n, PANEL_ROWS) * PANEL_ROWS * sizeof(real)
        cdef real* values = <real*>self.memory.take(padded * d)
        cdef real* norms = <real*>self.memory.take(padded)
        cdef real* lane
        for i in range(n):
            norms[i] = data.norms[i]
            lane = values + i // PANEL_ROWS * PANEL_ROWS * d + i % PANEL_ROWS
            if data.indptr == NULL:
                for entry in range(d):
                    lane[entry * PANEL_ROWS] = data.values[i * d + entry]
            else:
                for entry in range(data.indptr[i], data.indptr[i + 1]):
                    lane[data.indices[entry] * PANEL_ROWS] = data.values[entry]
        self.packed, self.norms = <vec*>values, <vec*>norms

    cdef void add_run(
        self, const real* values, index_t first, index_t n, double* out
    ) noexcept nogil:
        cdef const Job* job = &self.job
        cdef index_t stride = job.n_outputs, strip, output, r, entry
        cdef double total
        if job.starts != NULL:
            for r in range(n):
                for entry in range(job.starts[first + r], job.starts[first + r + 1]):
                    output = job.outputs[entry]
                    out[output] = fused(job.weights[entry], values[r], out[output])
            return
        for strip in range(ceil_div(n, STRIP)):
            for output in range(stride):
                total = 0
                for r in range(strip * STRIP, min((strip + 1) * STRIP, n)):
                    total = fused(job.weights[(first + r) * stride + output], values[r], total)
                out[output] += total

    cdef bint score(self, const real* x, vec* stack, double* out) noexcept nogil:
        cdef Source source = self.job.source
        cdef Panel run
        cdef index_t d = source.left.n_features, size = 0, k, first, n, unused = 0
        cdef real* values = <real*>(stack + source.n_steps * TILE_VECTORS)
        cdef column_t* indices = <column_t*>(values + d)
        cdef bint keeps_zeros = source.left.indptr == NULL, usable = True
        for k in range(d):
            values[size], indices[size] = x[k], k
            size += keeps_zeros | (x[k] != 0)
            usable &= x[k] >= self.least_value
        cdef real norm = squared_length(values, size)
        if not (usable and norm <= self.largest_norm):
            return False
        source.left = Rows(values, indices, NULL, &norm, d, size)
        run.stack, run.width = stack, PANEL_VECTORS
        memset(out, 0, self.job.n_outputs * sizeof(double))
        cdef unsigned mode = flush_subnormals()
        for k in range(ceil_div(self.job.n_rows, STRIP * PANEL_ROWS)):
            first = k * STRIP * PANEL_ROWS
            n = min(STRIP * PANEL_ROWS, self.job.n_rows - first)
            run.values = <vec*>self.packed + first // LANES * d
            run.run_norms = self.norms + first // LANES
            evaluate(&source, &unused, ceil_div(n, PANEL_ROWS), &run)
            self.add_run(<const real*>stack, first, n, out)
        restore_subnormals(mode)
        for k in range(self.job.n_outputs):
            out[k] += self.intercept[k]
            usable &= isfinite(out[k]) != 0
        return usable

    cdef bint score_all(self, const real* X, index_t n, vec* stack, double* out) noexcept nogil:
        cdef index_t i, d = self.job.source.left.n_features
        for i in range(n):
            if not self.score(X + i * d, stack, out + i * self.job.n_outputs):
                return False
        return True

    def __call__(self, const real[:, ::1] X, double[:, ::1] out):
        cdef index_t n = X.shape[0], d = X.shape[1]
        cdef size_t tiles = self.job.source.n_steps * TILE_VECTORS * sizeof(vec)
        cdef char* block = <char*>malloc(tiles + d * (sizeof(real) + sizeof(column_t)) + CACHE_LINE)
        if block == NULL:
            raise MemoryError()
        cdef vec* stack = <vec*>aligned(block)
        memset(stack, 0, tiles)  # functions run on whole groups, past the tile's end
        cdef bint usable
        if n * self.job.n_rows * (d + VALUE_COST) < BRIEF_WORK:
            usable = self.score_all(&X[0, 0], n, stack, &out[0, 0])
        else:
            with nogil:
                usable = self.score_all(&X[0, 0], n, stack, &out[0, 0])
        free(block)
        return usable


def scorer(source, weights, intercept, largest_norm, least_value):
    return Scorer(source, weights, intercept, largest_norm, least_value)
