"""The kernel perceptron: the sequential algorithm, with its kernel values computed in bulk."""

from dataclasses import dataclass

import numpy as np

from .._core import Array, Weights, engine
from ..kernels._data import chunks
from ..kernels._operator import Operator
from .limits import Progress
from .sgd import epoch_orders

BLOCK = 384  # rows whose kernel values among themselves are stored
FAN_OUT = 6  # more parts mean fewer calls, but thinner products


def as_weights(coef: Array) -> Weights:
    """From a dense array with a row for each learner."""
    if len(coef) == 1:
        return Weights(np.ascontiguousarray(coef[0]))
    rows, outputs = coef.T.nonzero()
    starts = np.searchsorted(rows, np.arange(coef.shape[1] + 1)).astype(np.int64)
    return Weights(coef[outputs, rows], outputs.astype(np.int32), starts, len(coef))


@dataclass
class Perceptrons:
    """Binary learners with f(x) = Σ coef[i] k(row i, x) + intercept, over an operator's rows.

    Arrays have a row for each learner, and the intercept in their last column. A step δ made after
    t others adds t δ to `lag`, so that the mean of f after each of T steps is coef − lag / T.
    """

    coef: Array
    lag: Array
    clock: Array  # the steps that each has taken
    inverse: Array | None = None  # of the stored rows' Gram matrix, once a budget is full


class Trainer:
    """`steps[k, i]` is what learner k adds for a mistake on row i: ± its weight."""

    def __init__(
        self, operator: Operator, learners: Perceptrons, steps: Array, constant: float,
        budget: int | None, n_stored: int,
    ) -> None:  # fmt: skip
        self.operator, self.learners, self.steps = operator, learners, steps
        self.constant, self.budget = constant, budget
        self.stored = np.arange(n_stored)  # the operator's first rows

    def _scores(self, rows: Array, coef: Array, columns: Array) -> Array:
        """Without the intercept."""
        return np.ascontiguousarray(self.operator.matmat(rows, as_weights(coef), columns).T)

    def _current_scores(self, columns: Array) -> Array:
        return self._scores(self.stored, self.learners.coef[:, self.stored], columns)

    def _record(
        self, rows: Array, taken: Array, places: Array, spread: Array | None = None
    ) -> None:
        """Add steps that were taken at these places in the epoch, to `rows` or spread over them."""
        learners = self.learners
        delayed = taken * (learners.clock[:, None] + places)
        for total, values in ((learners.coef, taken), (learners.lag, delayed)):
            total[:, rows] += values if spread is None else values @ spread
            total[:, -1] += self.constant * values.sum(axis=1)

    def _sweep(self, rows: Array, scores: Array, steps: Array, b: Array, refresh: bool) -> None:
        """Learn from the rows in order, leaving in `steps` those that were taken, and updating b.

        Each part's mistakes reach the other parts' scores in one product. Earlier parts need that
        only if `refresh` says that their scores will be used again.
        """
        if ((steps * (scores + b[:, None]) > 0) | (steps == 0)).all():
            steps[:] = 0
        elif len(rows) <= BLOCK:
            own_scores, own_steps = np.ascontiguousarray(scores), np.ascontiguousarray(steps)
            kernel = self.operator.block(rows, rows)
            engine().kernel_perceptron(kernel, own_scores, own_steps, b, self.constant)
            scores[:], steps[:] = own_scores, own_steps
        else:
            n_parts = min(-(-len(rows) // BLOCK), FAN_OUT)
            for part in chunks(len(rows), 1, -(-len(rows) // n_parts)):
                self._sweep(rows[part], scores[:, part], steps[:, part], b, refresh)
                if not len(wrong := np.flatnonzero(steps[:, part].any(axis=0))):
                    continue
                before = part.start * refresh
                others = np.concatenate([rows[:before], rows[part.stop :]])
                change = self._scores(rows[part][wrong], steps[:, part][:, wrong], others)
                scores[:, :before] += change[:, :before]
                scores[:, part.stop :] += change[:, before:]

    def _budgeted(self, rows: Array, steps: Array, places: Array) -> None:
        """Store mistakes until the budget is full, and then project each onto the stored rows.

        The projection is that of the Projectron (Orabona, Keshet and Caputo, 2008).
        """
        learners, budget = self.learners, self.budget or 0
        if learners.inverse is None:
            taken = steps.copy()
            self._sweep(rows, self._current_scores(rows), taken, learners.coef[:, -1].copy(), False)
            new = taken.any(axis=0) & ~np.isin(rows, self.stored)
            end = int(np.searchsorted(len(self.stored) + new.cumsum(), budget, "right"))
            self._record(rows[:end], taken[:, :end], places[:end])
            self.stored, steps[:, :end] = (
                np.union1d(self.stored, rows[:end][new[:end]]),
                taken[:, :end],
            )
            if end == len(rows):
                return
            rows, steps, places = rows[end:], steps[:, end:], places[end:]
            kernel = self.operator.block(self.stored, self.stored)
            learners.inverse = np.linalg.pinv((kernel + kernel.T) / 2, 1e-10, hermitian=True)
        # One thread, because BLAS does most of the work from here, and its threads are spinning.
        kernel = self.operator.using(1).block(self.stored, rows)
        scores = learners.coef[:, self.stored] @ kernel
        spread, taken = kernel.T @ learners.inverse, np.ascontiguousarray(steps)
        engine().kernel_perceptron(
            spread @ kernel, scores, taken, learners.coef[:, -1].copy(), self.constant
        )
        self._record(self.stored, taken, places, spread)
        steps[:] = taken

    def train(
        self, rows: Array, seed: int | None, max_epochs: int,
        progress: Progress,
    ) -> Array:  # fmt: skip
        """Run until each learner has had a clean epoch. Returns mistakes[epoch, learner]."""
        orders, places = epoch_orders(rows, seed), np.arange(len(rows))
        active = np.ones(len(self.steps), bool)
        mistakes: list[Array] = []
        scores = np.zeros(self.steps.shape)
        if self.budget is None:
            scores[:, rows] = self._current_scores(rows)
        while active.any() and len(mistakes) < max_epochs:
            order = next(orders)
            steps = self.steps.take(order, axis=1) * active[:, None]
            if self.budget is None:
                ordered = scores.take(order, axis=1)
                b = self.learners.coef[:, -1].copy()
                self._sweep(order, ordered, steps, b, len(mistakes) + 1 < max_epochs)
                scores[:, order] = ordered
                self._record(order, steps, places)
            else:
                for part in chunks(len(order), 1, BLOCK):
                    self._budgeted(order[part], steps[:, part], places[part])
            self.learners.clock += active * len(rows)
            mistakes.append(np.count_nonzero(steps, axis=1))
            active = mistakes[-1] > 0
            if progress:
                progress(1, np.nan)
        if self.budget is None:
            self.stored = np.flatnonzero(self.learners.coef[:, :-1].any(axis=0))
        return np.array(mistakes)
