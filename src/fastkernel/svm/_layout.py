"""Which rows take part in which problem: one problem for each pair of classes, or one in all."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import Array
from ..kernels._linear import LinearOperator
from ..kernels._operator import Operator
from ..solvers.limits import Settings
from ..solvers.smo import Solver
from ._duplicates import merge_duplicates
from ._linear_start import linear_start

BATCH_VARIABLES = 1 << 18  # a batch holds a dozen arrays of this length


class Variables(NamedTuple):
    """Those of some problems, end to end."""

    offsets: Array
    rows: Array  # groups of the layout
    y: Array  # a target, or else +1 for a pair's first class and −1 for its second
    bounds: Array  # C times the weight
    kernel_size: float  # the largest K[i, i]


class Layout:
    """The rows in use, in `order` by class. Each group of identical ones is one variable."""

    def __init__(
        self, operator: Operator, settings: Settings, labels: Array, targets: Array | None,
        bounds: Array,
    ) -> None:  # fmt: skip
        """`labels` are class numbers, or all 0 if there are `targets`; −1 leaves a row out."""
        self.operator = operator
        self.order = labels.astype(np.int16).argsort(kind="stable")[np.count_nonzero(labels < 0) :]
        self.labels = labels[self.order]
        identity = self.labels if targets is None else targets[self.order]
        self.merged = merge_duplicates(operator, self.order, identity, bounds[self.order])
        leaders = self.order[self.merged.leaders]
        self.targets = None if targets is None else targets[leaders]
        self.counts = np.bincount(labels[leaders])
        classes = np.arange(len(self.counts))
        # For each problem, its classes.
        self.sides = (
            np.array((classes[:, None] < classes).nonzero()).T if targets is None else classes[None]
        )
        self.sizes = self.counts[self.sides].sum(axis=1)
        starter = None
        if isinstance(operator, LinearOperator):
            starter = partial(linear_start, operator, settings)
        self.solver = Solver(operator, leaders, settings, starter)

    def batches(self, copies: int = 1) -> Iterator[slice]:
        ends, first = np.cumsum(self.sizes), 0
        while first < len(ends):
            # Large pairs still come a few at a time, so that they can be solved side by side.
            room = max(BATCH_VARIABLES // copies, 2 * self.sizes[first])
            last = int(np.searchsorted(ends, ends[first] - self.sizes[first] + room, "right"))
            yield slice(first, last)
            first = last

    def variables(self, which: slice | list[int], bounds: Array | None = None) -> Variables:
        """Of these problems. `bounds` can replace the groups' own."""
        sides, width = self.sides[which].ravel(), self.sides.shape[1]
        lengths = self.counts[sides]
        ends = lengths.cumsum()
        rows = np.arange(ends[-1]) + (self.counts.cumsum()[sides] - ends).repeat(lengths)
        if self.targets is None:
            y = (1.0 - 2 * (np.arange(len(sides)) & 1)).repeat(lengths)
        else:
            y = self.targets[rows]
        offsets = np.concatenate([[0], ends[width - 1 :: width]])
        bounds = self.merged.bounds if bounds is None else bounds
        return Variables(offsets, rows, y, bounds[rows], self.solver.lengths.max() ** 2)

    def places(self, problem: Array, second: Array) -> Array:
        """The row of `dual_coef_` for variables of these problems, in their first or second class.

        A vector's coefficients are listed by the other class of the pair, skipping its own.
        """
        if self.targets is not None:
            return np.zeros(len(problem), np.intp)
        return np.where(second, self.sides[problem, 0], self.sides[problem, 1] - 1)
