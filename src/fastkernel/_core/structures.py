"""The plain arrays that cross into the engines."""

from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# The moves open to an SMO variable, each on the positive or the negative side of zero.
RISE_POSITIVE, RISE_NEGATIVE, FALL_POSITIVE, FALL_NEGATIVE = 1, 2, 4, 8
ROW_PADDING = 16  # lanes of the widest vector


class Column(IntEnum):
    """The columns of the table of coordinate descent. A row of it fills a cache line."""

    BETA = 0
    LINEAR = 1
    RIDGE = 2
    LOWER = 3
    UPPER = 4
    EXTRA = 5
    CURVATURE = 6  # positive
    UNUSED = 7


class Term(IntEnum):
    """The columns of SMO's table, which has a row for each problem."""

    POSITIVE_LEVEL = 0  # about where the residuals of positive variables will end
    NEGATIVE_LEVEL = 1
    EPSILON = 2
    SLACK = 3  # by how much ‖β‖₁ may still grow
    TOL = 4


class Rows(NamedTuple):
    """A data matrix: dense and C-ordered, or CSR with sorted, distinct indices."""

    values: Array
    indices: Array | None  # int32
    indptr: Array | None  # int64
    norms: Array  # each row's squared length, in the dtype of `values`
    n_features: int
    longest: int  # the most values that a row stores


class Source(NamedTuple):
    """K[i, j] = program(left[i], right[j]). Both sides have the same layout and dtype."""

    program: Array
    left: Rows
    right: Rows


class Weights(NamedTuple):
    """Right-hand sides of a product, in float64: a flattened dense matrix, or a CSR one."""

    values: Array
    outputs: Array | None = None  # int32
    starts: Array | None = None  # int64
    n_outputs: int = 1

    @classmethod
    def dense(cls, matrix: Array) -> "Weights":
        return cls(np.require(matrix, np.float64, ["C", "A"]).ravel(), n_outputs=matrix.shape[1])

    def as_matrix(self) -> Any:
        """An array or a SciPy matrix, with a column for each output."""
        if self.starts is None:
            return self.values.reshape(-1, self.n_outputs)
        from scipy.sparse import csr_array

        shape = (len(self.starts) - 1, self.n_outputs)
        return csr_array((self.values, self.outputs, self.starts), shape)
