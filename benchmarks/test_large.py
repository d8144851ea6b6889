"""SVC on the largest data, once each. These take about 40 minutes."""

import time
from functools import partial

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from .conftest import OURS
from .datasets import Case, build
from .test_svc import INTEL, TOL, estimators, gamma_of

CHECKED_ROWS = 3000
FOREST = Case("covtype", 10, 1 / 54, "standardise")
RUNS = {
    "fashion_mnist": (Case("fashion_mnist", 10, "scale", "pixels"), [OURS, INTEL]),
    "covtype, part": (FOREST._replace(rows=320_000), [OURS, INTEL]),
    "covtype": (FOREST, [OURS]),
}


def sampled_gap(model, X, y, kernel):
    """A binary model's KKT gap on some of its rows, since all would take as long as the fit."""
    rows = np.random.default_rng(0).permutation(len(y))[:CHECKED_ROWS]
    beta, sign = np.zeros(len(y)), np.where(y == model.classes_[1], 1.0, -1.0)[rows]
    beta[model.support_] = coef = model.dual_coef_[0]
    vectors = X[model.support_]
    g = sign - np.concatenate([kernel(X[k], vectors) @ coef for k in np.array_split(rows, 30)])
    alpha = np.abs(beta[rows])
    room, used = alpha < model.C * (1 - 1e-6), alpha > 0
    return g[np.where(sign > 0, room, used)].max() - g[np.where(sign > 0, used, room)].min()


@pytest.mark.parametrize("name", RUNS)
def test_large_fit(name, capsys):
    case, sides = RUNS[name]
    (X, y, X_test, y_test), models = build(case), estimators(case)
    for side in (side for side in sides if side in models):
        started, model = time.perf_counter(), models[side]
        model.fit(X, y)
        seconds, kernel = (
            time.perf_counter() - started,
            partial(rbf_kernel, gamma=gamma_of(case, X)),
        )
        gap = sampled_gap(model, X, y, kernel) if len(model.classes_) == 2 else np.nan
        with capsys.disabled():
            print(
                f"\n{name}, {len(y):,} rows, {side}: {seconds:.1f} s, {len(model.support_):,} "
                f"support vectors, accuracy {model.score(X_test, y_test):.2%}, gap {gap:.1e}",
                flush=True,
            )
        assert side != OURS or (model.kkt_gap_.max() <= TOL and not gap > TOL)
