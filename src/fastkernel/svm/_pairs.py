"""One-against-one C-SVC: a problem for each pair of classes, and the model that they add up to.

With y = +1 for a pair's first class and −1 for its second, β = y α, p = y, and 0 ≤ α ≤ C.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core import Array, Weights
from ..solvers.problems import Problems, Solutions
from ..solvers.smo import Solver

BATCH_VARIABLES = 1 << 18  # a batch holds a dozen arrays of this length


class PairReport(NamedTuple):
    """One value for each pair."""

    intercept: Array
    kkt_gap: Array
    duality_gap: Array
    margin: Array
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
            2 / np.sqrt(squared_norm),
            solutions.noise,
            solutions.steps,
            solutions.status,
        )


def fit_pairs(solver: Solver, labels: Array, bounds: Array, n_classes: int) -> PairModel:
    """`labels` are class numbers, or −1 for rows to leave out. `bounds` are the rows' C."""
    order = np.argsort(labels.astype(np.int16), kind="stable")
    order = order[np.count_nonzero(labels < 0) :]
    labels = labels[order]
    counts = np.bincount(labels, minlength=n_classes)
    starts = np.cumsum(counts) - counts
    classes = np.arange(n_classes)
    pairs = np.argwhere(classes[:, None] < classes)
    sizes = counts[pairs].sum(axis=1)

    entries, reports, variables_left = [], [], int(sizes.sum())
    for batch in _batches(sizes):
        sides = pairs[batch].ravel()
        lengths = counts[sides]
        ends = np.cumsum(lengths)
        places = np.arange(ends[-1]) + np.repeat(starts[sides] - ends + lengths, lengths)
        y = np.repeat(1.0 - 2 * (np.arange(len(sides)) & 1), lengths)
        rows = order[places]
        signed = y * bounds[rows]
        offsets = np.concatenate([[0], ends[1::2]])
        problems = Problems(offsets, rows, y, np.minimum(signed, 0), np.maximum(signed, 0))
        solutions = solver.solve(problems, len(rows) / variables_left)
        variables_left -= len(rows)
        reports.append(_report(problems, solutions))
        used = solutions.beta.nonzero()[0]
        pair = batch.start + np.searchsorted(offsets, used, "right") - 1
        entries.append((places[used], pair, solutions.beta[used]))

    places, pair, beta = map(np.concatenate, zip(*entries, strict=True))
    uses = np.bincount(places, minlength=len(order))
    vectors = uses.nonzero()[0]
    weights = Weights(beta)
    if n_classes > 2:
        by_vector = np.argsort(places, kind="stable")
        starts = np.concatenate([[0], np.cumsum(uses[vectors])]).astype(np.int64)
        weights = Weights(beta[by_vector], pair[by_vector].astype(np.int32), starts, len(pairs))
    # A vector's coefficients are listed by the other class of the pair, skipping its own.
    dual_coef = np.zeros((n_classes - 1, len(vectors)))
    other = np.where(beta > 0, pairs[pair, 1] - 1, pairs[pair, 0])
    dual_coef[other, np.cumsum(uses > 0)[places] - 1] = beta
    return PairModel(
        order[vectors],
        np.bincount(labels[vectors], minlength=n_classes),
        weights,
        dual_coef,
        PairReport(*map(np.concatenate, zip(*reports, strict=True))),
    )
