"""The square of an operator on some of its rows, as a solver sees it, with or without a cache."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._core import Array, engine, threads_for
from ._data import chunks
from ._operator import READ_COST, Operator

CACHE_COST = 100  # values cheaper than this, in multiply-adds, are recomputed
SMALLEST_CACHED_SHARE = 1 / 8  # of the rows; a smaller cache evicts them before they are reused
SYMMETRIC_WORK = 1e5  # rows times a value's cost, from which a product repays using symmetry


def likeness(values: Array, diagonal: Array) -> Array:
    """Numbers that rise with the squared cosine between one row and each of the others."""
    return np.abs(values) / np.sqrt(np.abs(diagonal) + 1e-30)


class Subset:
    """K[rows, rows], indexed by position in `rows`. `memory` is the bytes that it may cache."""

    def __init__(self, operator: Operator, rows: Array, memory: float) -> None:
        self.operator, self.rows, self.memory = operator, rows, memory
        self.cached = operator.stored

    def holds_enough(self) -> bool:
        """Whether every row used so far is in memory, so that a smaller subset would not help."""
        return self.operator.stored

    def expect(self, which: Array, distances: Callable[[], Array]) -> None:
        """These rows are about to be used, and those at the least distance probably will be."""

    def square(self, which: Array, out: Array) -> None:
        self.operator.fill_square(self.rows[which], out)

    def likeness(self, one: Array, others: Array) -> Array:
        rows = self.rows[others]
        return likeness(self.operator.block(self.rows[one], rows)[0], self.operator.diagonal(rows))

    def matvec(self, which: Array, weights: Array, columns: Array | None = None) -> Array:
        """weights @ K[which, columns], over all columns by default."""
        others = self.rows if columns is None else self.rows[columns]
        return self.operator.matvec(self.rows[which], weights, others)

    def product(self, beta: Array, columns: Array) -> Array:
        """(beta @ K)[columns]."""
        support, inner = beta.nonzero()[0], beta[columns] != 0
        operator, shared = self.operator, np.count_nonzero(inner)
        computed = operator.remote or operator.source() is not None
        computed &= not (self.cached or operator.factored)
        if not (computed and shared * operator.cost > SYMMETRIC_WORK):
            return self.matvec(support, beta[support], columns)
        both, out = columns[inner], np.empty(len(columns))
        rest = np.setdiff1d(support, both, assume_unique=True)
        out[inner] = self.operator.hollow_product(self.rows[both], beta[both, None])[:, 0]
        out[inner] += self.operator.diagonal(self.rows[both]) * beta[both]
        out[inner] += self.matvec(rest, beta[rest], both)
        out[~inner] = self.matvec(support, beta[support], columns[~inner])
        return out

    def subset(self, which: Array) -> Subset:
        return subset_of(self.operator, self.rows[which], self.memory)

    def without_cache(self) -> Subset:
        return Subset(self.operator, self.rows, self.memory)


class CachedSubset(Subset):
    """Keeps the whole row of each variable that has moved, evicting the least recently used."""

    def __init__(self, operator: Operator, rows: Array, memory: float, capacity: int) -> None:
        super().__init__(operator, rows, memory)
        self.cached = True
        self.values = np.empty((capacity, len(rows)), operator.dtype)  # pages come as needed
        self.slots = np.full(len(rows), -1)
        self.owners = np.empty(capacity, np.intp)
        self.last_use = np.zeros(capacity, np.intp)
        self.filled = self.clock = 0

    def holds_enough(self) -> bool:
        return self.filled < len(self.values) or self.filled == len(self.rows)

    def _threads(self, values: int) -> int:
        return threads_for(values * READ_COST, self.operator.threads)

    def square(self, which: Array, out: Array) -> None:
        slots = self.slots[which]
        engine(out.dtype).gather_square(self.values, slots, which, out, self._threads(out.size))
        if len(new := np.flatnonzero(slots < 0)):
            rows = np.ascontiguousarray(out[:, new].T)  # by symmetry, except among the new
            rows[:, new] = self.operator.square(self.rows[which[new]])
            out[new] = rows

    def expect(self, which: Array, distances: Callable[[], Array]) -> None:
        missing = self.slots < 0
        needed = which[missing[which]]
        extra = -len(needed) % self.operator.rows_at_once  # these come at no extra cost
        if extra and self.filled + len(needed) + extra < len(self.values):
            missing[needed] = False
            likely = np.where(missing, distances(), np.inf).argpartition(extra)[:extra]
            self._load(np.concatenate([needed, likely[missing[likely]]]))

    def _load(self, which: Array) -> Array:
        """The slots of these rows, after computing those that are missing."""
        self.clock += 1
        slots = self.slots[which]
        self.last_use[slots[slots >= 0]] = self.clock
        missing = which[slots < 0]
        n_fresh = min(len(missing), len(self.values) - self.filled)
        targets = np.arange(self.filled, self.filled + n_fresh)
        if n_fresh:
            fresh = self.values[self.filled :][:n_fresh]
            self.operator.fill(self.rows[missing[:n_fresh]], self.rows, fresh)
        if n_fresh < len(missing):
            evicted = np.argsort(self.last_use[: self.filled], kind="stable")
            evicted, rest = evicted[: len(missing) - n_fresh], missing[n_fresh:]
            self.slots[self.owners[evicted]] = -1
            for part in chunks(len(rest), len(self.rows), 1 << 21):
                self.values[evicted[part]] = self.operator.block(self.rows[rest[part]], self.rows)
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


def cache_demand(operator: Operator, size: int) -> int:
    """Bytes with which a subset of this size never evicts a row."""
    dear = operator.cost > CACHE_COST and not (operator.factored or operator.remote)
    return size * size * operator.dtype.itemsize if dear else 0


def subset_of(operator: Operator, rows: Array, memory: float) -> Subset:
    demand = cache_demand(operator, len(rows))
    capacity = int(len(rows) * min(1, memory / demand)) if demand else 0
    if capacity and capacity >= SMALLEST_CACHED_SHARE * len(rows):
        return CachedSubset(operator, rows, memory, capacity)
    return Subset(operator, rows, memory)
