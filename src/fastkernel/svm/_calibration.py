"""Platt scaling of each pair's scores, on rows that were held out."""

from dataclasses import replace

import numpy as np

from .._core import Array
from ..serving._probabilities import logistic
from ..solvers.problems import Problems, Solutions, Start
from ._layout import Layout

FOLDS = 5
REPETITIVE = 5  # rows for each distinct one; from here, new rows will mostly be repeats too
FLATTEST = 1e-6  # slope, for each standard deviation of the scores: flat, but still rising


class Folds:
    """For each fold and group of the layout: the share that trains, and the weight that is scored.

    Copies of a row are held out together, as a weighted row is, lest one give away another's label.
    """

    def __init__(self, layout: Layout, weights: Array, seed: int) -> None:
        weights, labels, self.layout = weights[layout.order], layout.labels, layout
        used = np.flatnonzero(weights)
        keys = layout.operator.fingerprints(layout.order[used])
        units = np.arange(len(used)) if keys is None else np.unique(keys, return_inverse=True)[1]
        if len(used) > REPETITIVE * (units.max() + 1):
            units = np.arange(len(used))
        n_units, n_classes = units.max() + 1, len(layout.counts)
        members = np.unique(units * n_classes + labels[used])
        self.n_distinct = np.bincount(members % n_classes, minlength=n_classes)
        # Dealt class by class, so that each fold gets its share of each.
        own_class = members[(members // n_classes).searchsorted(np.arange(n_units))] % n_classes
        dealt = np.lexsort((np.random.default_rng(seed).random(n_units), own_class))
        fold = np.zeros(len(weights), np.intp)
        fold[used] = (dealt.argsort() % FOLDS)[units]

        totals = layout.merged.totals
        self.scored = np.array([totals(weights * (fold == k)) for k in range(FOLDS)])
        self.shares = np.zeros(self.scored.shape)
        for k, share in enumerate(self.shares):
            kept = weights * (fold != k)
            # A class cannot be learnt without its only row.
            kept = np.where(np.bincount(labels, kept)[labels] > 0, kept, weights)
            np.divide(totals(kept), totals(weights), out=share, where=totals(weights) > 0)

    def sigmoids(
        self, batch: slice, problems: Problems, found: Solutions, time_share: float
    ) -> tuple[Array, Array, Solutions]:
        """The slope and offset for each solved C-SVC problem, and the folds' solutions."""
        sizes = problems.sizes.repeat(FOLDS)
        offsets = np.concatenate([[0], sizes.cumsum()])
        owner = np.arange(len(sizes)).repeat(sizes)
        origin = (
            np.arange(offsets[-1]) + (problems.offsets[:-1].repeat(FOLDS) - offsets[:-1])[owner]
        )
        rows, y = problems.rows[origin], problems.linear[origin]
        shares = self.shares[owner % FOLDS, rows]
        lower, upper = (
            np.where(shares > 0, bound[origin], 0) * shares
            for bound in (problems.lower, problems.upper)
        )
        folds = replace(
            problems, offsets=offsets, rows=rows, linear=y, lower=lower, upper=upper, family=FOLDS
        )
        start = Start(found.beta[origin], found.residual[origin], found.errors[origin])
        solved = self.layout.solver.solve(folds, start, time_share)

        weights = self.scored[owner % FOLDS, rows]
        held = weights.nonzero()[0]
        scores = y[held] - solved.residual[held] + solved.intercept[owner[held]]
        pair, n = owner[held] // FOLDS, self.n_distinct[self.layout.sides[batch]]
        # Platt's targets, which keep separable classes from an infinite slope.
        targets = np.where(y[held] > 0, (n[pair, 0] + 1) / (n[pair, 0] + 2), 1 / (n[pair, 1] + 2))
        return *fit_sigmoids(pair, scores, targets, weights[held]), solved


def fit_sigmoids(pair: Array, scores: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """Weighted logistic regression with a positive slope, for each run of equal `pair`."""
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    weights = weights / np.add.reduceat(weights, starts)[pair]

    def mean(values: Array) -> Array:
        return np.add.reduceat(weights * values, starts)

    def loss(slope: Array, offset: Array) -> Array:
        odds = slope[pair] * z + offset[pair]
        return mean(np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds))) - targets * odds)

    centre, prior = mean(scores), mean(targets)
    spread = np.sqrt(mean((scores - centre[pair]) ** 2))
    spread[~(spread > 1e-12)] = 1
    z = (scores - centre[pair]) / spread[pair]
    slope, offset = np.full(len(starts), FLATTEST), np.log(prior / (1 - prior))
    # The loss is convex, so where it rises with the slope from here, here is its least.
    moving, best = mean((targets - prior[pair]) * z) > FLATTEST, loss(slope, offset)
    for _ in range(50):
        p = logistic(slope[pair] * z + offset[pair])
        pull, drag, bend = mean((targets - p) * z), mean(targets - p), p * (1 - p)
        a, b, c = mean(bend * z * z) + 1e-12, mean(bend * z), mean(bend) + 1e-12
        step = np.array([c * pull - b * drag, a * drag - b * pull]) / (a * c - b * b) * moving
        moving &= step[0] * pull + step[1] * drag > 1e-12
        if not moving.any():
            break
        for _ in range(30):
            tried = loss(slope + step[0], offset + step[1])
            if not (worse := moving & ~(tried <= best + 1e-14)).any():
                break
            step[:, worse] /= 2
        slope, offset, best = slope + step[0], offset + step[1], tried
    slope = np.maximum(slope, FLATTEST) / spread
    return slope, offset - slope * centre
