"""Stochastic gradient descent for several binary learners, which share each pass over the data."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from .._core import Array, Rows, engine
from .._core.online import CLASS_BLOCK, Field, Learners, Loss, Rule
from ..kernels._data import chunks, to_matrix
from .limits import Progress
from .schedule import side_by_side

CALL_WORK = 10**8  # multiply-adds between looks at Ctrl-C
THREADED_WORK = 3e5  # in an epoch; below it, threads only queue for the GIL
STEP_COST = 16  # of a learner's step, apart from its features
SMALLEST_ETA = 1e-6  # where an adaptive rate ends


def epoch_orders(rows: Array, seed: int | None) -> Iterator[Array]:
    """The order of the rows in each epoch: shuffled, unless the seed is None."""
    rows, seeds = rows.copy(), random.Random(seed)
    while True:
        if seed is not None:
            engine().shuffle(rows, seeds.getrandbits(64))
        yield rows


@dataclass
class Pass:
    """What the learners learn from."""

    data: Rows
    labels: Array
    weights: Array
    training: Array  # row numbers
    validation: Array | None
    seed: int | None


class Stopping(NamedTuple):
    max_epochs: int
    tol: float | None = None
    patience: int = 1
    adaptive: bool = False  # a stall first divides eta by five


class History(NamedTuple):
    mistakes: Array  # [epoch, learner]
    epochs: Array  # for each learner
    stopped: Array  # whether by its own rule, and not by max_epochs


def _by_feature(values: Array) -> Array:
    """A copy in which the learners' weights for one feature share cache lines."""
    k, d = values.shape
    width = -(-k // CLASS_BLOCK) * CLASS_BLOCK
    memory = np.zeros(d * width + CLASS_BLOCK)
    aligned = memory[-memory.ctypes.data // 8 % CLASS_BLOCK :][: d * width]
    view = aligned.reshape(d, width).T[:k]
    if values.any():
        view[:] = values
    return view


def _some(learners: Learners, span: slice, copy: Callable[[Array], Array]) -> Learners:
    sums, paid = (None if whole is None else copy(whole[span]) for whole in learners[2:])
    return Learners(learners.table[span].copy(), copy(learners.weights[span]), sums, paid)


def _joined(groups: tuple[Learners, ...]) -> Learners:
    fields: list[Any] = [
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*groups, strict=True)
    ]
    return Learners(*fields)


def _costs(learners: Learners, rule: Rule, task: Pass) -> Array:
    """What stopping watches: the validation error, or else the epoch's mean objective."""
    table, w = learners.table, learners.weights
    if task.validation is None:
        costs = table[:, Field.LOSS] / len(task.training)
        if rule.l2:
            costs = costs + rule.l2 / 2 * np.einsum("ij,ij->i", w, w)
        return costs + rule.l1 * np.abs(w).sum(axis=1) if rule.l1 else costs
    rows, weights = to_matrix(task.data)[task.validation], task.weights[task.validation]
    scores = np.array([rows @ own for own in w]) + table[:, Field.INTERCEPT, None]
    wrong = (scores > 0) != (task.labels[task.validation] == table[:, Field.LABEL, None])
    return (wrong * weights).sum(axis=1) / weights.sum()


def train(
    learners: Learners,
    rule: Rule,
    task: Pass,
    clock: float,
    stopping: Stopping,
    threads: int,
    progress: Progress,
) -> tuple[Learners, History]:
    """Run epochs from step `clock`. The given learners are left as they were."""
    data, n, cancelled = task.data, len(task.training), Event()
    n_learners = len(learners.table)
    row_work = n_learners * (data.values.size // len(data.norms) + STEP_COST)
    parts = chunks(n, row_work, max(CALL_WORK, 8 * learners.weights.size))
    # Without a penalty, a perceptron that makes no mistake in an epoch will never change again.
    final_when_clean = rule.loss == Loss.PERCEPTRON and not (rule.l1 or rule.l2)
    copy = _by_feature if data.indptr is not None and n_learners > 1 else np.ndarray.copy

    def run(group: Array) -> tuple[Learners, list[Array], Array]:
        own = _some(learners, slice(group[0], group[-1] + 1), copy)
        active, eta = own.table[:, Field.ACTIVE], own.table[:, Field.ETA]
        best, stalls, epochs = np.full(len(group), math.inf), *np.zeros((2, len(group)), int)
        mistakes, active[:] = [], 1
        orders = epoch_orders(task.training, task.seed)
        for epoch in range(stopping.max_epochs):
            order, own.table[:, Field.LOSS : Field.MISTAKES + 1] = next(orders), 0
            for part in parts:
                if cancelled.is_set():
                    raise InterruptedError
                start = clock + epoch * n + part.start
                engine(data.values.dtype).sgd(
                    data, order[part], task.labels, task.weights, rule, start, own
                )
            epochs += active > 0
            mistakes.append(own.table[:, Field.MISTAKES].astype(int))
            if stopping.tol is not None:
                with np.errstate(all="ignore"):
                    costs = _costs(own, rule, task)
                stalls = (stalls + 1) * ~(costs <= best - stopping.tol)
                best = np.minimum(best, costs)
                if (stalled := stalls >= stopping.patience).any():
                    slower = stalled & (eta > SMALLEST_ETA) & stopping.adaptive
                    eta[slower], stalls[slower], active[stalled & ~slower] = eta[slower] / 5, 0, 0
            if final_when_clean:
                active *= mistakes[-1] > 0
            if progress:
                progress(len(group) / stopping.max_epochs, math.nan)
            if not active.any():
                break
        return own, mistakes, epochs

    workers = min(threads, n_learners) if n * row_work > THREADED_WORK else 1
    groups = [
        np.arange(n_learners * k // workers, n_learners * (k + 1) // workers)
        for k in range(workers)
    ]
    trained, counts, epochs = zip(
        *side_by_side(run, groups, workers=workers, cancelled=cancelled), strict=True
    )
    mistakes = np.zeros((max(map(len, counts)), n_learners), int)
    for group, own in zip(groups, counts, strict=True):
        mistakes[: len(own), group] = own
    joined = _joined(trained)
    if not (
        np.isfinite(joined.weights).all() and np.isfinite(joined.table[:, Field.INTERCEPT]).all()
    ):
        raise ValueError("The weights overflow float64. Standardise X, or lower the learning rate.")
    return joined, History(mistakes, np.concatenate(epochs), joined.table[:, Field.ACTIVE] == 0)
