"""The square of an operator on some of its rows, as a solver sees it, with or without a cache."""

from __future__ import annotations

import numpy as np

from .._core import Array, engine, threads_for
from ._data import chunks
from ._operator import Operator

# A cached value costs about this many multiply-adds to store, to read and to go without
# shrinking for. Cheaper values are recomputed.
CACHE_COST = 100
READ_COST = 8
SMALLEST_CACHED_SHARE = 1 / 8  # of the rows; a smaller cache evicts them before they are reused


class Subset:
    """K[rows, rows], indexed by position in `rows`. `memory` is the bytes that it may cache."""

    cached = False

    def __init__(self, operator: Operator, rows: Array, memory: float) -> None:
        self.operator, self.rows, self.memory = operator, rows, memory

    def square(self, which: Array) -> Array:
        return self.operator.square(self.rows[which])

    def matvec(self, which: Array, weights: Array, columns: Array | None = None) -> Array:
        """weights @ K[which, columns], over all columns by default."""
        others = self.rows if columns is None else self.rows[columns]
        return self.operator.matvec(self.rows[which], weights, others)

    def subset(self, which: Array) -> Subset:
        return subset_of(self.operator, self.rows[which], self.memory)


class CachedSubset(Subset):
    """Keeps the whole row of each variable that has moved, evicting the least recently used."""

    cached = True

    def __init__(self, operator: Operator, rows: Array, memory: float, capacity: int) -> None:
        super().__init__(operator, rows, memory)
        self.values = np.empty((capacity, len(rows)), operator.dtype)  # pages come as needed
        self.slots = np.full(len(rows), -1)
        self.owners = np.empty(capacity, np.intp)
        self.last_use = np.zeros(capacity, np.intp)
        self.filled = self.clock = 0
        self.parent: tuple[CachedSubset, Array] | None = None  # and our positions in it

    def _threads(self, values: int) -> int:
        return threads_for(values * READ_COST, self.operator.threads)

    def _compute(self, which: Array, columns: Array, out: Array) -> None:
        if self.parent is None:
            self.operator.fill(self.rows[which], self.rows[columns], out)
        else:
            parent, positions = self.parent
            parent.fill(positions[which], positions[columns], out)

    def fill(self, which: Array, columns: Array, out: Array) -> None:
        slots = self.slots[which]
        missing = np.flatnonzero(slots < 0)
        if len(missing) == len(which):
            return self._compute(which, columns, out)
        engine(out.dtype).gather(self.values, slots, columns, out, self._threads(out.size))
        if len(missing):
            computed = np.empty((len(missing), len(columns)), out.dtype)
            self._compute(which[missing], columns, computed)
            out[missing] = computed

    def square(self, which: Array) -> Array:
        known = self.slots[which] >= 0
        if self.parent is not None:
            known |= self.parent[0].slots[self.parent[1][which]] >= 0
        if not known.any():
            return super().square(which)
        old, new = np.flatnonzero(known), np.flatnonzero(~known)
        rows = np.empty((len(old), len(which)), self.operator.dtype)
        self.fill(which[old], which, rows)
        if not len(new):
            return rows
        out = np.empty((len(which), len(which)), rows.dtype)
        fresh = np.empty((len(new), len(which)), rows.dtype)
        fresh[:, old] = rows[:, new].T
        fresh[:, new] = super().square(which[new])
        out[old], out[new] = rows, fresh
        return out

    def _load(self, which: Array) -> Array:
        """The slots of these rows, after computing those that are missing."""
        self.clock += 1
        slots = self.slots[which]
        self.last_use[slots[slots >= 0]] = self.clock
        missing, everything = which[slots < 0], np.arange(len(self.rows))
        n_fresh = min(len(missing), len(self.values) - self.filled)
        targets = np.arange(self.filled, self.filled + n_fresh)
        if n_fresh:
            self._compute(missing[:n_fresh], everything, self.values[self.filled :][:n_fresh])
        if n_fresh < len(missing):
            evicted = np.argsort(self.last_use[: self.filled], kind="stable")
            evicted, rest = evicted[: len(missing) - n_fresh], missing[n_fresh:]
            self.slots[self.owners[evicted]] = -1
            for part in chunks(len(rest), len(self.rows), 1 << 21):
                computed = np.empty((len(rest[part]), len(self.rows)), self.values.dtype)
                self._compute(rest[part], everything, computed)
                self.values[evicted[part]] = computed
            targets = np.r_[targets, evicted]
        self.filled += n_fresh
        self.slots[missing], self.owners[targets] = targets, missing
        self.last_use[targets] = self.clock
        return self.slots[which]

    def matvec(self, which: Array, weights: Array, columns: Array | None = None) -> Array:
        total, product = np.zeros(len(self.rows)), np.empty(len(self.rows))
        for part in chunks(len(which), 1, len(self.values)):
            slots = self._load(which[part])
            threads = self._threads(len(slots) * len(self.rows))
            engine(self.values.dtype).combine(self.values, slots, weights[part], product, threads)
            total += product
        return total if columns is None else total[columns]

    def subset(self, which: Array) -> Subset:
        spare = self.memory - self.values[: self.filled].nbytes
        part = subset_of(self.operator, self.rows[which], spare)
        if isinstance(part, CachedSubset):
            part.parent = self, which
        return part


def cache_demand(operator: Operator, size: int) -> float:
    """Bytes with which a subset of this size, and all those nested in it, never evict."""
    return 1.5 * size * size * operator.dtype.itemsize if operator.cost > CACHE_COST else 0


def subset_of(operator: Operator, rows: Array, memory: float) -> Subset:
    demand = cache_demand(operator, len(rows))
    # Short of the whole demand, a third of the memory is left for nested subsets.
    capacity = int(len(rows) * min(1, memory / demand)) if demand else 0
    if capacity and capacity >= SMALLEST_CACHED_SHARE * len(rows):
        return CachedSubset(operator, rows, memory, capacity)
    return Subset(operator, rows, memory)
