"""SVC against scikit-learn and scikit-learn-intelex: the same input, tol, cache and cores."""

import multiprocessing
from functools import partial

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from tests.reference import certify

from .conftest import OURS, results
from .datasets import CASES, build

INTEL, SKLEARN = "scikit-learn-intelex", "scikit-learn"
MODULES = {OURS: "fastkernel", INTEL: "sklearnex.svm", SKLEARN: "sklearn.svm"}
TOL = 1e-3
SMALL = ["cod_rna", "a9a", "fashion 0 v 6", "letter", "usps", "imdb 10k"]
PREDICTED = ["cod_rna", "ijcnn1", "a9a", "fashion 0 v 6", "imdb 10k"]
PREDICTED += ["letter", "shuttle", "usps", "fashion 20k"]

each_side = pytest.mark.parametrize("side", MODULES)


def estimator(side, case):
    svc = pytest.importorskip(MODULES[side]).SVC
    return svc(C=case.C, gamma=case.gamma, tol=TOL, cache_size=2000)


def _fit_in_child(started, model, X, y):
    started.set()
    model.fit(X, y)


def skip_if_slower_than_intel(side, table, name, model, X, y):
    """scikit-learn needs minutes on the large cases, so it first races the other peer's time."""
    intel = results[table][name].get(INTEL)
    if side != SKLEARN or not intel or intel["seconds"] < 1:
        return
    context = multiprocessing.get_context("spawn")
    started = context.Event()
    child = context.Process(target=_fit_in_child, args=(started, model, X, y))
    child.start()
    started.wait(60)
    child.join(1.2 * intel["seconds"] + 0.5)
    if child.is_alive():
        child.kill()
        child.join()
        pytest.skip(f"slower than {INTEL}")


def time_fit(measure, table, name, case, side, dtype=np.float64):
    X, y, X_test, y_test = build(case)
    X, model = X.astype(dtype), estimator(side, case)
    skip_if_slower_than_intel(side, table, name, model, X, y)
    model, checks = measure(table, name, side, partial(model.fit, X, y))

    X = X.astype(np.float64)
    gamma = 1 / (X.shape[1] * X.var()) if case.gamma == "scale" else case.gamma
    kernel = partial(rbf_kernel, gamma=gamma)
    gap = certify(model, X, y, kernel, chunk=2000, slack=0 if side == OURS else 1e-6).gap.max()
    checks["accuracy"] = f"{model.score(X_test[:2000].astype(dtype), y_test[:2000]):.2%}"
    checks["gap"] = f"{gap:.1e}"
    assert side != OURS or gap <= TOL


@each_side
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_fit(measure, dtype, name, side):
    time_fit(measure, f"SVC.fit, {dtype}: ms (accuracy, gap)", name, CASES[name], side, dtype)


@each_side
@pytest.mark.parametrize("rows", [100, 300, 1000, 2000])
@pytest.mark.parametrize("name", SMALL)
def test_small_fit(measure, name, rows, side):
    case = CASES[name]._replace(rows=rows)
    time_fit(measure, "SVC.fit, small: ms (accuracy, gap)", f"{name}, {rows}", case, side)


@each_side
@pytest.mark.parametrize("name", PREDICTED)
def test_predict(measure, name, side):
    X, y, X_test, y_test = build(CASES[name])
    table, model = "SVC.predict, float64: ms (accuracy)", estimator(side, CASES[name])
    if side == SKLEARN:
        # It takes minutes on all rows. The support vectors alone give the same model.
        ours = estimator(OURS, CASES[name]).fit(X, y)
        if CASES[name].gamma == "scale":
            model.set_params(gamma=1 / (X.shape[1] * X.var()))
        X, y = X[ours.support_], y[ours.support_]
    model.fit(X, y)
    labels, checks = measure(table, name, side, partial(model.predict, X_test))
    checks["accuracy"] = f"{np.mean(labels == y_test):.2%}"
