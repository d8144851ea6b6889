"""SVC against scikit-learn and scikit-learn-intelex: the same input, tol, cache and cores."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from tests.reference import certify, certify_single

from .conftest import OURS
from .datasets import CASES, build

INTEL, SKLEARN = "scikit-learn-intelex", "scikit-learn"
MODULES = {OURS: "fastkernel", INTEL: "sklearnex.svm", SKLEARN: "sklearn.svm"}
if find_spec("sklearnex") is None:
    del MODULES[INTEL]
TOL = 1e-3
SCORED_ROWS = 2000
SMALL = ["cod_rna", "a9a", "fashion 0 v 6", "letter", "usps", "imdb 10k"]
PREDICTED = ["cod_rna", "ijcnn1", "a9a", "fashion 0 v 6", "imdb 10k"]
PREDICTED += ["letter", "shuttle", "usps", "fashion 20k"]


def estimators(case, kind="SVC", **params):
    params |= {"gamma": case.gamma, "tol": TOL, "cache_size": 2000}
    params |= {} if kind in ("NuSVC", "OneClassSVM") else {"C": case.C}
    kinds = {side: getattr(import_module(module), kind, None) for side, module in MODULES.items()}
    return {side: found(**params) for side, found in kinds.items() if found}


def gamma_of(case, X):
    return 1 / (X.shape[1] * X.var()) if case.gamma == "scale" else case.gamma


def time_fit(compare, table, name, case, dtype=np.float64, kind="SVC", **params):
    X, y, X_test, y_test = build(case)
    X, X_test, models = X.astype(dtype), X_test.astype(dtype), estimators(case, kind, **params)
    calls = {side: partial(model.fit, X, y) for side, model in models.items()}
    checks = compare(table, name, calls)

    X = X.astype(np.float64)
    kernel = partial(rbf_kernel, gamma=gamma_of(case, X))
    for side, noted in checks.items():
        slack = 0 if side == OURS else 1e-6  # Intel's coefficients stop just short of their bounds
        model, check = models[side], certify if kind.endswith("SVC") else certify_single
        if kind == "OneClassSVM":
            y, score = None, np.mean(model.predict(X_test[:SCORED_ROWS]) > 0)
        else:
            score = model.score(X_test[:SCORED_ROWS], y_test[:SCORED_ROWS])
        gap = check(model, X, y, kernel, chunk=500, slack=slack).gap.max()
        noted |= {"score": f"{score:.2%}", "gap": f"{gap:.1e}"}
        assert side != OURS or gap <= TOL


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_fit(compare, dtype, name):
    time_fit(compare, f"SVC.fit, {dtype}: ms (accuracy, gap)", name, CASES[name], dtype)


@pytest.mark.parametrize("rows", [100, 300, 1000, 2000])
@pytest.mark.parametrize("name", SMALL)
def test_small_fit(compare, name, rows):
    case = CASES[name]._replace(rows=rows)
    time_fit(compare, "SVC.fit, small: ms (accuracy, gap)", f"{name}, {rows}", case)


@pytest.mark.parametrize("name", PREDICTED)
def test_predict(compare, name):
    X, y, X_test, y_test = build(CASES[name])
    models = estimators(CASES[name]._replace(gamma=gamma_of(CASES[name], X)))
    support = models[OURS].fit(X, y).support_
    if INTEL in models and len(support) * X.shape[1] > 1e6:
        del models[SKLEARN]  # it has no BLAS or threads, and would need minutes
    for side in list(models)[1:]:  # the support vectors alone give the same model, far sooner
        models[side].fit(X[support], y[support])
    calls = {side: partial(model.predict, X_test) for side, model in models.items()}
    checks = compare("SVC.predict, float64: ms (accuracy)", name, calls)
    labels = {side: calls[side]() for side in checks}
    for side, noted in checks.items():
        noted["accuracy"] = f"{np.mean(labels[side] == y_test):.2%}"
        assert np.mean(labels[side] == labels[OURS]) > 0.998
