"""Platt scaling of each pair's scores, on rows that were held out."""

import math
from dataclasses import replace

import numpy as np

from .._core import Array
from ..solvers.problems import Problems, Solutions, Start, family_of
from ._layout import Layout

FOLDS = 5
# Only rows near the margin tell of a sigmoid, and this many of each class fix its probabilities to
# about 0.01. Large problems therefore need only some of the folds.
ENOUGH_VECTORS = 500
REPETITIVE = 5  # rows for each distinct one; from here, new rows will mostly be repeats too
# Slopes, for each standard deviation of the scores. The flattest still rises.
FLATTEST, FIRST_SLOPE = 1e-6, 3.0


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
        self, batch: slice, problems: Problems, solution: Start, time_share: float
    ) -> tuple[Array, Solutions]:
        """The slopes and offsets for these solved C-SVC problems, and the folds' solutions."""
        vectors = min(problems.sum(1.0 * (sign * solution.beta > 0)).min() for sign in (1, -1))
        n_folds = min(max(math.ceil(FOLDS * ENOUGH_VECTORS / max(vectors, 1)), 2), FOLDS)
        shares = self.shares[:n_folds, problems.rows]
        folds, places = family_of([_thinned(problems, share) for share in shares])
        origin, weights = np.empty(len(folds.rows), np.intp), np.empty(len(folds.rows))
        for place, scored in zip(places, self.scored[:n_folds], strict=True):
            origin[place], weights[place] = np.arange(len(place)), scored[problems.rows]
        solved = self.layout.solver.solve(folds, solution.take(origin), time_share)

        held = np.flatnonzero(weights > 0)
        y, counts = folds.linear[held], np.diff(held.searchsorted(folds.offsets))
        scores = y - solved.residual[held] + solved.intercept.repeat(counts)
        counts = counts.reshape(-1, n_folds).sum(axis=1)
        # Platt's targets, which keep separable classes from an infinite slope.
        doubts = (1 / (self.n_distinct[self.layout.sides[batch]] + 2)).repeat(counts, axis=0)
        targets = np.where(y > 0, 1 - doubts[:, 0], doubts[:, 1])
        return fit_sigmoids(counts, scores, targets, weights[held]), solved


def _thinned(problems: Problems, shares: Array) -> Problems:
    lower, upper = (np.where(shares > 0, x, 0) * shares for x in (problems.lower, problems.upper))
    return replace(problems, lower=lower, upper=upper)


def fit_sigmoids(counts: Array, scores: Array, targets: Array, weights: Array) -> Array:
    """The positive slopes and the offsets of weighted logistic regressions on runs of scores."""
    starts = counts.cumsum() - counts
    weights = weights / np.add.reduceat(weights, starts).repeat(counts)

    def mean(values: Array) -> Array:
        return np.add.reduceat(weights * values, starts)

    def evaluate(line: Array) -> tuple[Array, Array]:
        """The mean loss, and the probabilities."""
        odds = line[0].repeat(counts) * z + line[1].repeat(counts)
        softplus = np.maximum(odds, 0) + np.log(1 + np.exp(-np.abs(odds)))
        return mean(softplus - targets * odds), np.exp(odds - softplus)

    centre, prior = mean(scores), mean(targets)
    z = scores - centre.repeat(counts)
    spread = np.sqrt(mean(z * z))
    spread[~(spread > 1e-12)] = 1
    z /= spread.repeat(counts)
    # The loss is convex, so where it rises with the slope at zero, the flattest slope is best.
    moving = mean(targets * z) > FLATTEST
    line = np.array([np.where(moving, FIRST_SLOPE, FLATTEST), np.log(prior / (1 - prior))])
    best, p = evaluate(line)
    for _ in range(100):
        error, bend = targets - p, p - p * p
        pull, drag = mean(error * z), mean(error)
        a, b, c = mean(bend * z * z) + 1e-12, mean(bend * z), mean(bend) + 1e-12
        step = np.array([c * pull - b * drag, a * drag - b * pull]) / (a * c - b * b) * moving
        moving &= step[0] * pull + step[1] * drag > 1e-9
        for _ in range(40 * moving.any()):
            loss, p = evaluate(line + step)
            if not (worse := moving & ~(loss <= best)).any():
                break
            step[:, worse] /= 2
        line += step
        if not moving.any():
            break
        best = loss
    slope = np.maximum(line[0], FLATTEST) / spread
    return np.array([slope, line[1] - slope * centre])
