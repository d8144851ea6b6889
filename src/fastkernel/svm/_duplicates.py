"""Identical rows with the same target and bound act as one row with their bounds added up.

Real tables often repeat a fifth of their rows, and the work is quadratic in what is left.
"""

from dataclasses import dataclass

import numpy as np

from .._core import Array
from ..kernels._operator import Operator

FEWEST_ROWS = 2048  # below this, looking costs more than it can save


@dataclass
class Unmerged:
    """Groups of identical rows, here of one row each. Indices are positions in the list given."""

    leaders: Array  # each group's first member, ascending
    bounds: Array  # each group's total
    groups: Array  # of each row

    def totals(self, values: Array) -> Array:
        return np.bincount(self.groups, values)

    def spread(self, groups: Array, beta: Array, bounds: Array) -> tuple[Array, Array, Array]:
        """The members that get some of their group's β, which argument that was, and their β.

        `bounds` are those of β, which may have been scaled.
        """
        return groups, np.arange(len(groups)), beta


@dataclass
class Merged(Unmerged):
    members: Array  # group by group
    starts: Array
    member_bounds: Array  # for each group

    def spread(self, groups: Array, beta: Array, bounds: Array) -> tuple[Array, Array, Array]:
        """Members are filled in turn, so that few become support vectors."""
        sizes = self.starts[groups + 1] - self.starts[groups]
        origins = np.arange(len(groups)).repeat(sizes)
        ranks = np.arange(len(origins)) - (sizes.cumsum() - sizes)[origins]
        own = self.bounds[groups]
        scale = np.divide(bounds, own, out=np.ones(len(own)), where=bounds != own)
        total, bound = np.abs(beta)[origins], (self.member_bounds[groups] * scale)[origins]
        left = total - np.where(ranks, bound, 0) * ranks
        share = np.where(total >= bound * (ranks + 1), bound, np.minimum(left, bound))
        used = np.flatnonzero(share > 0)
        origins = origins[used]
        members = self.members[self.starts[groups][origins] + ranks[used]]
        return members, origins, np.copysign(share[used], beta[origins])


def merge_duplicates(operator: Operator, rows: Array, targets: Array, bounds: Array) -> Unmerged:
    n = len(rows)
    leader = np.arange(n)
    keys = operator.fingerprints(rows) if n >= FEWEST_ROWS else None
    if keys is None:
        return Unmerged(leader, bounds, leader)
    keys = keys + targets * np.pi
    order = keys.argsort()
    runs = np.flatnonzero(np.diff(keys[order], prepend=np.nan) != 0)
    guess = np.minimum.reduceat(order, runs).repeat(np.diff(runs, append=n))
    copies, guess = order[guess != order], guess[guess != order]
    same = (targets[copies] == targets[guess]) & (bounds[copies] == bounds[guess])
    same &= operator.identical(rows[copies], rows[guess])
    if not same.any():
        return Unmerged(leader, bounds, leader)
    leader[copies[same]] = guess[same]

    members = leader.argsort(kind="stable")
    starts = np.append(np.flatnonzero(leader[members] == members), n)
    leaders = members[starts[:-1]]
    totals, groups = bounds[leaders] * np.diff(starts), leaders.searchsorted(leader)
    return Merged(leaders, totals, groups, members, starts, bounds[leaders])
