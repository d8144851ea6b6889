"""All folds of one kernel's problems, solved along a path of C."""

from dataclasses import dataclass, field

import numpy as np

from .._core import Array
from .._validation import seed_of
from ..serving import Sigmoids
from ..solvers.problems import Solutions, family_of
from ._base import SupportVectorMachine
from ._calibration import FOLDS, Folds
from ._layout import Layout
from ._training import report_of, weights_of

CHECKED_ROWS = 64  # in float64, before scores from a float32 gradient are believed


@dataclass
class FoldModel:
    """Its lists have a part for each batch of problems."""

    tol: float = 0.0
    entries: list[tuple[Array, Array, Array]] = field(default_factory=list)
    intercepts: list[Array] = field(default_factory=list)
    lines: list[Array] = field(default_factory=list)
    products: Array | None = None  # Kβ for every group, from the gradient of a lone problem

    def sigmoids(self) -> Sigmoids | None:
        return Sigmoids(*np.concatenate(self.lines, axis=1)) if self.lines else None

    def scores(self, layout: Layout, rows: Array) -> Array:
        """Of these rows of X, for each problem."""
        groups, problem, beta = map(np.concatenate, zip(*self.entries, strict=True))
        uses, weights = weights_of(groups, problem, beta, len(layout.sides))
        solver, vectors = layout.solver, uses.nonzero()[0]
        own = np.full(layout.operator.shape[0], -1)
        own[layout.order] = layout.merged.groups
        inside, scores = own[rows] >= 0, np.empty((len(rows), len(layout.sides)))
        # The solver's operator may have stored the values, but only for the rows that have weight.
        groups = own[rows[inside]]

        def exact(some: Array) -> Array:
            return solver.operator.matmat(solver.rows[vectors], weights, solver.rows[some])

        sample = groups[:: max(len(groups) // CHECKED_ROWS, 1)]
        if self.products is not None and np.allclose(
            self.products[sample], exact(sample), 0, self.tol / 4
        ):
            scores[inside] = self.products[groups]
        else:
            scores[inside] = exact(groups)
        vectors = layout.order[layout.merged.leaders[vectors]]
        scores[~inside] = layout.operator.matmat(vectors, weights, rows[~inside])
        return scores + np.concatenate(self.intercepts)


def walk(
    layout: Layout, cells: list[SupportVectorMachine], weights: list[Array]
) -> tuple[list[list[FoldModel]], list[str | None]]:
    """Each cell's model for each fold, and what to warn of.

    A fold has a weight for each row, which is 0 if held out.
    The cells differ in C and epsilon, and C should rise. Each starts from the last that has its
    epsilon, within its own fold, so held-out rows play no part.
    """
    models = [[FoldModel() for _ in weights] for _ in cells]
    shortfalls = []
    totals = [layout.merged.totals(own[layout.order]) for own in weights]
    seed = seed_of(cells[0].random_state or 0)
    inner = [Folds(layout, own, seed) for own in weights if cells[0].probability]
    for batch in layout.batches(max(len(weights), FOLDS)):
        last: dict[float, tuple[float, Solutions]] = {}
        variables = [layout.variables(batch, own) for own in totals]
        for cell, folds in zip(cells, models, strict=True):
            price = cell._price()
            members = [cell._pose(v._replace(bounds=_times(v.bounds, price))) for v in variables]
            problems, places = family_of(members)
            start = None
            if earlier := last.get(problems.epsilon) or next(reversed(last.values()), None):
                start = earlier[1].as_start()
                start = start.rescaled(problems, price / earlier[0]) if price < np.inf else start
            found = layout.solver.solve(problems, start)
            last[problems.epsilon] = price, found
            report = report_of(problems, found, False)
            shortfalls.append(cell._shortfall(report, _owners(batch, len(weights))))
            for k, (model, member, place) in enumerate(zip(folds, members, places, strict=True)):
                own = found.as_start().take(place)
                used = own.beta.nonzero()[0]
                problem = batch.start + member.offsets.searchsorted(used, "right") - 1
                model.entries.append((member.rows[used], problem.astype(np.int32), own.beta[used]))
                model.intercepts.append(found.intercept[k :: len(weights)])
                if len(layout.sides) == 1:
                    model.products = (member.linear - found.residual[place])[:, None]
                    model.tol = found.tol[k]
                if inner:
                    model.lines.append(inner[k].sigmoids(batch, member, own, 1)[0])
    return models, shortfalls


def _times(weights: Array, price: float) -> Array:
    return np.where(weights > 0, price, 0) * weights


def _owners(batch: slice, n_folds: int) -> Array:
    return np.arange(batch.start, batch.stop).repeat(n_folds)
