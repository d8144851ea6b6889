"""What svm-train prints about a fit."""

from itertools import combinations
from typing import Any

import numpy as np

from .._core import Array
from ..io._dual import Dual
from ..io._libsvm import in_libsvm_order
from ..serving._one_against_one import reordered_pairs

AT_BOUND = 1 - 1e-9


def summary(model: Any, X: Any, y: Array) -> list[str]:
    dual, name, lines = in_libsvm_order(model, Dual.of(model)), type(model).__name__, []
    if model.kernel == "precomputed":  # the model does not keep the values that margin_ needs
        weights = model._expansion.weights.as_matrix()
        model._squared_norms = (weights * (X[np.ix_(*[model.support_] * 2)] @ weights)).sum(axis=0)
    energies, steps = 2 / model.margin_**2, np.ravel(model.n_iter_)  # ½‖w‖²
    problems: list[tuple[Any, ...]]
    if dual.labels is None:
        problems = [(0, dual.coef[0], getattr(model, "C", 1.0), len(y))]
    else:
        order, problems = model._model.order, []
        blocks = np.split(dual.coef, dual.counts.cumsum()[:-1], axis=1)
        sizes = [np.count_nonzero(y == label) for label in dual.labels]
        for k, (i, j) in zip(
            reordered_pairs(order)[0], combinations(range(len(order)), 2), strict=True
        ):
            beta, size = np.append(blocks[i][j - 1], blocks[j][i]), sizes[i] + sizes[j]
            C = model.C if name == "SVC" else np.abs(beta).sum() / (model.nu * size)
            problems.append(
                (k, beta, C * model.class_weight_[order[np.where(beta > 0, i, j)]], size)
            )
    for (k, beta, bounds, size), intercept in zip(problems, dual.intercept, strict=True):
        total, objective = np.abs(beta).sum(), energies[k]
        lines.append(f"optimization finished, #iter = {steps[k]}")
        if name in ("SVC", "SVR") and np.size(bounds) and np.ptp(bounds) == 0:
            lines.append(f"nu = {total / (np.max(bounds) * size):f}")
        elif name == "NuSVC":
            lines.append(f"C = {total / (model.nu * size):f}")
        elif name == "NuSVR":
            lines.append(f"epsilon = {model.epsilon_:f}")
        objective -= total * (name == "SVC")
        if "SVR" in name:
            objective += getattr(model, "epsilon", 0) * total - y[dual.support] @ beta
        bounded = np.count_nonzero(np.abs(beta) >= AT_BOUND * bounds)
        lines.append(f"obj = {objective:f}, rho = {-intercept:f}")
        lines.append(f"nSV = {np.count_nonzero(beta)}, nBSV = {bounded}")
    return lines + [f"Total nSV = {len(dual.support)}"] * (dual.labels is not None)
