"""A start for a fit from the last one. It is only a start, so it cannot make a model wrong."""

import numpy as np

from .._core import Array
from ..solvers.problems import Problems, Start
from ._layout import Layout
from ._training import DualModel


class Memory:
    """What a fit leaves for the next."""

    def __init__(self, layout: Layout, model: DualModel, bounds: Array, scales: Array) -> None:
        """`scales` has each problem's β over its coefficients in the model."""
        self.support, self.coef, self.scales = model.support, model.dual_coef, scales
        self.labels = np.arange(len(layout.counts)).repeat(model.n_support)
        self.bounds = bounds[model.support]
        self.keys = layout.operator.fingerprints(model.support)


class WarmStart:
    def __init__(self, memory: Memory, layout: Layout, labels: Array, bounds: Array) -> None:
        self.layout, self.scales = layout, memory.scales
        same = np.flatnonzero(memory.support < len(labels))
        same = same[labels[memory.support[same]] == memory.labels[same]]
        rows = memory.support[same]
        self.usable = len(same) > len(memory.support) / 2 and len(self.scales) == len(layout.sides)
        place = np.empty(len(labels), np.intp)
        place[layout.order] = np.arange(len(layout.order))
        groups, column = np.unique(layout.merged.groups[place[rows]], return_inverse=True)
        self.columns = np.full(len(layout.merged.leaders), -1)
        self.columns[groups] = np.arange(len(groups))
        self.table = np.zeros((len(memory.coef), len(groups) + 1))
        np.add.at(self.table.T, column, memory.coef[:, same].T)

    def start(self, batch: slice, problems: Problems, y: Array) -> Start | None:
        if not self.usable:
            return None
        problem = problems.each(np.arange(batch.start, batch.stop))
        coef = self.table[self.layout.places(problem, y < 0), self.columns[problems.rows]]
        return Start(coef * self.scales[problem])
