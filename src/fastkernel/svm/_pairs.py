"""One-against-one C-SVC: a problem for each pair of classes, and the model that they add up to.

With y = +1 for a pair's first class and −1 for its second, β = y α, p = y, and 0 ≤ α ≤ C.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core import Array, Weights
from ..kernels._linear import LinearOperator
from ..kernels._operator import Operator
from ..solvers.limits import Settings
from ..solvers.problems import Problems, Solutions
from ..solvers.smo import Solver
from ._duplicates import merge_duplicates
from ._linear_start import linear_start

BATCH_VARIABLES = 1 << 18  # a batch holds a dozen arrays of this length


class PairReport(NamedTuple):
    """One value for each pair."""

    intercept: Array
    kkt_gap: Array
    duality_gap: Array
    squared_norm: Array  # NaN where it would have rested on float32
    noise: Array
    steps: Array
    status: Array


@dataclass
class PairModel:
    support: Array  # rows, grouped by class
    n_support: Array
    weights: Weights  # a row for each support vector and a column for each pair
    dual_coef: Array  # the same, in LIBSVM's layout
    report: PairReport


def _batches(sizes: Array) -> Iterator[slice]:
    ends, first = np.cumsum(sizes), 0
    while first < len(sizes):
        # Large pairs still come a few at a time, so that they can be solved side by side.
        room = max(BATCH_VARIABLES, 2 * sizes[first])
        last = int(np.searchsorted(ends, ends[first] - sizes[first] + room, "right"))
        yield slice(first, last)
        first = last


def _report(problems: Problems, solutions: Solutions) -> PairReport:
    beta, y = solutions.beta, problems.linear
    squared_norm = np.maximum(problems.sum(beta * (y - solutions.residual)), 0)  # of w
    # 1 − y f(x), whose positive part is the hinge loss.
    shortfall = y * (solutions.residual - np.repeat(solutions.intercept, problems.sizes))
    bound = problems.upper - problems.lower
    with np.errstate(divide="ignore", invalid="ignore"):
        if np.isfinite(bound[0]):
            penalty = problems.sum(bound * np.maximum(shortfall, 0))
        else:  # a hard margin admits no loss, so w is stretched until there is none
            penalty = squared_norm / 2 * (np.clip(1 - problems.max(shortfall), 0, 1) ** -2.0 - 1)
        return PairReport(
            solutions.intercept,
            solutions.gap,
            np.maximum(penalty - problems.sum(beta * y * shortfall), 0),
            np.where(solutions.rounded, np.nan, squared_norm),
            solutions.noise,
            solutions.steps,
            solutions.status,
        )


def _problems(pairs: Array, counts: Array, bounds: Array) -> Problems:
    """Variables are numbered class by class, and `counts` has the size of each class."""
    sides = pairs.ravel()
    lengths = counts[sides]
    ends = lengths.cumsum()
    rows = np.arange(ends[-1]) + (counts.cumsum()[sides] - ends).repeat(lengths)
    y = (1.0 - 2 * (np.arange(len(sides)) & 1)).repeat(lengths)
    signed = y * bounds[rows]
    offsets = np.concatenate([[0], ends[1::2]])
    return Problems(offsets, rows, y, np.minimum(signed, 0), np.maximum(signed, 0))


def fit_pairs(operator: Operator, settings: Settings, labels: Array, bounds: Array) -> PairModel:
    """`labels` are class numbers, or −1 for rows to leave out. `bounds` are the rows' C."""
    order = labels.astype(np.int16).argsort(kind="stable")[np.count_nonzero(labels < 0) :]
    labels = labels[order]
    merged = merge_duplicates(operator, order, labels, bounds[order])
    counts = np.bincount(labels[merged.leaders])
    classes = np.arange(len(counts))
    pairs = np.array((classes[:, None] < classes).nonzero()).T
    sizes = counts[pairs].sum(axis=1)

    def problems_of(which: slice | Array) -> Problems:
        return _problems(pairs[which], counts, merged.bounds)

    solver = Solver(operator, order[merged.leaders], settings)
    starter = None
    if isinstance(operator, LinearOperator):
        starter = partial(linear_start, operator, settings)
    if starter is None or operator.cost > sizes.max():
        solver.store_if_cheaper(sizes, problems_of)
    entries, reports, variables_left = [], [], int(sizes.sum())
    for batch in _batches(sizes):
        problems = problems_of(batch)
        solutions = solver.solve(problems, len(problems.rows) / variables_left, starter)
        variables_left -= len(problems.rows)
        solutions.rounded |= operator.factored  # βᵀKβ cancels, and w itself does not
        reports.append(_report(problems, solutions))
        used = solutions.beta.nonzero()[0]
        places, origins, beta = merged.spread(problems.rows[used], solutions.beta[used])
        pair = batch.start + problems.offsets.searchsorted(used[origins], "right") - 1
        entries.append((places.astype(np.int32), pair.astype(np.int32), beta))
    del solver, problems, solutions

    places, pair, beta = map(np.concatenate, zip(*entries, strict=True))
    del entries
    uses = np.bincount(places, minlength=len(order))
    vectors = uses.nonzero()[0]
    by_vector = places.argsort(kind="stable")
    weights = Weights(beta[by_vector])
    if len(pairs) > 1:
        starts = np.concatenate([[0], uses[vectors].cumsum()]).astype(np.int64)
        weights = Weights(weights.values, pair[by_vector], starts, len(pairs))
    # A vector's coefficients are listed by the other class of the pair, skipping its own.
    dual_coef = np.zeros((len(counts) - 1, len(vectors)))
    other = np.where(beta > 0, pairs[pair, 1] - 1, pairs[pair, 0])
    dual_coef[other, (uses > 0).cumsum()[places] - 1] = beta
    return PairModel(
        order[vectors],
        np.bincount(labels[vectors], minlength=len(counts)),
        weights,
        dual_coef,
        PairReport(*map(np.concatenate, zip(*reports, strict=True))),
    )
