"""Starts a fit from the last one.

Any β is a valid start, so other data can cost only time. The last residuals, which save most of
the work, are used only if a digest shows that the kernel and the old rows are the same.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from .._core import Array
from ..solvers.problems import Problems, Solutions, Start
from ..solvers.smo import SMALL_ALONE
from ._layout import Layout, Variables


@dataclass
class Memory:
    """Tables have a column for each row of X, and rows as in `dual_coef_`."""

    labels: Array  # −1 for a row that was left out
    price: float
    beta: csc_array
    keys: Array | None  # fingerprints of the rows
    digest: bytes | None
    products: Array | None  # Kβ, and bounds on its errors


class WarmStart:
    def __init__(
        self, last: Memory | None, enabled: bool, layout: Layout, n_rows: int, price: float
    ) -> None:
        self.layout, self.enabled, self.price = layout, enabled, price
        self.last: Memory | None = None
        if not enabled:
            return
        operator, height = layout.operator, max(len(layout.counts) - 1, 1)
        self.labels, self.groups = np.full((2, n_rows), -1)
        self.labels[layout.order], self.groups[layout.order] = layout.labels, layout.merged.groups
        self.leaders = layout.order[layout.merged.leaders]
        self.keys = operator.fingerprints(np.arange(n_rows))
        self.entries: list[tuple[Array, Array, Array]] = []
        # The engine's small problems compute their residuals in passing.
        worthwhile = layout.sizes.max() > SMALL_ALONE[0] and not operator.factored
        self.products = np.full((2, height, n_rows), np.inf) if worthwhile else None
        if last is not None and last.beta.shape[0] == height:
            self._recall(last)

    def _recall(self, last: Memory) -> None:
        n, old = len(self.labels), last.beta.tocoo()
        same = np.zeros(len(last.labels), bool)
        same[:n] = (last.labels[:n] == self.labels[: len(same)]) & (last.labels[:n] >= 0)
        operator = self.layout.operator
        if self.keys is not None and last.keys is not None and not operator.factored:
            same[:n] &= last.keys[:n] == self.keys[: len(same)]
        kept = same[old.col]
        if 2 * np.count_nonzero(kept) <= len(kept):
            return
        shape = (old.shape[0], len(self.leaders))
        self.beta = csc_array((old.data[kept], (old.row[kept], self.groups[old.col[kept]])), shape)
        self.last, self.known = last, None
        whole = last.products is not None and last.digest and kept.all() and n >= len(same)
        if whole and operator.digest(len(same)) == last.digest:
            self.known = np.flatnonzero(np.pad(same, (0, n - len(same)))[self.leaders])

    def _places(self, batch: slice, variables: Variables, problems: Problems) -> Array:
        numbers = problems.each(np.arange(batch.start, batch.stop))
        return self.layout.places(numbers, variables.y < 0)

    def start(self, batch: slice, variables: Variables, problems: Problems) -> Start | None:
        if self.last is None:
            return None
        places = self._places(batch, variables, problems)
        start = Start(np.ravel(self.beta[places, problems.rows]))
        if self.known is not None and self.last.products is not None:
            known = np.isin(problems.rows, self.known, kind="table")
            rows = self.leaders[problems.rows] * known
            products, errors = self.last.products[:, places, rows]
            residual = problems.linear - np.where(known, products, 0)
            start = Start(start.beta, residual, np.where(known, errors, np.inf))
        factor = self.price / self.last.price
        return start.rescaled(problems, factor) if 0 < factor < math.inf else start

    def keep(
        self, batch: slice, variables: Variables, problems: Problems, found: Solutions
    ) -> None:
        if not self.enabled:
            return
        places, rows = self._places(batch, variables, problems), self.leaders[problems.rows]
        used = found.beta != 0
        self.entries.append((found.beta[used], places[used], rows[used]))
        if self.products is not None:
            self.products[:, places, rows] = problems.linear - found.residual, found.errors

    def memory(self) -> Memory | None:
        if not self.enabled:
            return None
        n, digest = len(self.labels), None
        beta, places, rows = map(np.concatenate, zip(*self.entries, strict=True))
        table = csc_array((beta, (places, rows)), (max(len(self.layout.counts) - 1, 1), n))
        if self.products is not None:
            digest, order = self.layout.operator.digest(n), self.layout.order
            self.products[:, :, order] = self.products[:, :, self.leaders[self.groups[order]]]
        return Memory(self.labels, self.price, table, self.keys, digest, self.products)
