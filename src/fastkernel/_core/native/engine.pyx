"""The compiled engine. `engine.pyi` documents its functions."""

from libc.stdint cimport int32_t, int64_t

ctypedef Py_ssize_t index_t
ctypedef int32_t column_t
ctypedef int64_t offset_t

include "vector.pxi"
include "formulas.pxi"
include "panel.pxi"
include "tile.pxi"
include "products.pxi"
include "symmetric.pxi"
include "stored.pxi"
include "skinny.pxi"
include "selection.pxi"
include "smo.pxi"
include "cholesky.pxi"
include "voting.pxi"
include "rows.pxi"
include "linear.pxi"
include "online.pxi"
include "scorer.pxi"
