"""From the solutions of an SVM's problems to its support vectors, coefficients and report."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core import Array, Weights
from ..solvers.problems import Problems, Solutions
from ._layout import Layout


class Report(NamedTuple):
    """One value for each problem."""

    intercept: Array
    epsilon: Array
    kkt_gap: Array
    duality_gap: Array
    squared_norm: Array  # NaN where it would have rested on float32
    noise: Array
    steps: Array
    status: Array


@dataclass
class DualModel:
    support: Array  # rows, grouped by class
    n_support: Array
    weights: Weights  # a row for each support vector and a column for each problem
    dual_coef: Array  # the same, in LIBSVM's layout
    report: Report


def report_of(problems: Problems, found: Solutions, factored: bool) -> Report:
    """With a `factored` operator, βᵀKβ cancels where w itself does not."""
    beta, epsilon = found.beta, problems.each(found.epsilon)
    squared_norm = np.maximum(problems.sum(beta * (problems.linear - found.residual)), 0)  # of w
    error = found.residual - problems.each(found.intercept)
    bound = np.where(error > 0, problems.upper, -problems.lower)
    loss = np.maximum(np.abs(error) - epsilon, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        if problems.upper.max() < np.inf:
            penalty = problems.sum(bound * loss)
        else:  # a hard margin admits no loss, so w is stretched until there is none
            stretch = 1 / np.maximum(1 - problems.max(loss * (bound > 0)), 0)
            penalty = squared_norm / 2 * (stretch**2 - 1)
        duality_gap = penalty - problems.sum(beta * error - epsilon * np.abs(beta))
    return Report(
        found.intercept,
        found.epsilon,
        found.gap,
        np.maximum(duality_gap, 0),
        np.where(found.rounded | factored, np.nan, squared_norm),
        found.noise,
        found.steps,
        found.status,
    )


def entries_of(layout: Layout, first: int, problems: Problems, beta: Array) -> tuple[Array, ...]:
    """For each non-zero coefficient, its place in the layout's order, its problem and its value."""
    used = beta.nonzero()[0]
    bounds = np.maximum(problems.upper[used], -problems.lower[used])
    places, origins, beta = layout.merged.spread(problems.rows[used], beta[used], bounds)
    problem = first + problems.offsets.searchsorted(used[origins], "right") - 1
    return places.astype(np.int32), problem.astype(np.int32), beta


def weights_of(
    places: Array, problem: Array, beta: Array, n_problems: int
) -> tuple[Array, Weights]:
    """How many problems use each place, and a row of weights for each that is used."""
    uses, by_vector = np.bincount(places), places.argsort(kind="stable")
    if n_problems == 1:
        return uses, Weights(beta[by_vector])
    starts = np.concatenate([[0], uses[uses > 0].cumsum()]).astype(np.int64)
    return uses, Weights(beta[by_vector], problem[by_vector], starts, n_problems)


def assemble(layout: Layout, entries: list[tuple[Array, ...]], reports: list[Report]) -> DualModel:
    """The model that the batches make. It empties `entries`, to spare memory."""
    places, problem, beta = map(np.concatenate, zip(*entries, strict=True))
    entries.clear()
    uses, weights = weights_of(places, problem, beta, len(layout.sides))
    vectors, n_classes = uses.nonzero()[0], len(layout.counts)
    dual_coef = np.zeros((max(n_classes - 1, 1), len(vectors)))
    dual_coef[layout.places(problem, beta < 0), (uses > 0).cumsum()[places] - 1] = beta
    return DualModel(
        layout.order[vectors],
        np.bincount(layout.labels[vectors], minlength=n_classes),
        weights,
        dual_coef,
        Report(*map(np.concatenate, zip(*reports, strict=True))),
    )
