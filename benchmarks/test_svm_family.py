"""The other SVMs against the peers; probabilities, warm starts and searches against plain fits."""

from copy import copy
from functools import partial

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import fastkernel

from .conftest import OURS
from .datasets import CASES, Case, build
from .test_svc import INTEL, SKLEARN, TOL, estimators, gamma_of, time_fit

REGRESSION = {
    "abalone": Case("abalone", 10, 0.1, "standardise", "regression"),
    "california_housing": Case("california_housing", 10, 0.5, "standardise", "regression"),
    "kin40k": Case("kin40k", 1, 0.25, "standardise", "regression"),
    "protein_casp": Case("protein_casp", 1, 0.3, "standardise", "regression"),
}
NUS = {"a9a": 0.36, "cod_rna": 0.12, "letter A-M": 0.15, "letter": 0.1, "usps": 0.1}
ONE_CLASS = {"letter A-M": 0.05, "cod_rna": 0.1, "a9a": 0.5}
PLAIN = ["a9a", "w8a", "cod_rna", "ijcnn1", "letter A-M", "fashion 0 v 6", "imdb 10k"]
PLAIN += ["letter", "usps"]
SEARCHED = {name: CASES[name] for name in ("cod_rna", "a9a", "usps", "fashion 0 v 6")}
SEARCHED["california_housing"] = REGRESSION["california_housing"]
FAMILY = "Regression and NuSVC: ms (R² or accuracy, gap)"


@pytest.mark.parametrize("kind", ["SVR", "NuSVR"])
@pytest.mark.parametrize("name", REGRESSION)
def test_regression(compare, name, kind):
    time_fit(compare, FAMILY, f"{kind}, {name}", REGRESSION[name], kind=kind)


@pytest.mark.parametrize("name", NUS)
def test_nu_svc(compare, name):
    time_fit(compare, FAMILY, f"NuSVC, {name}", CASES[name], kind="NuSVC", nu=NUS[name])


@pytest.mark.parametrize("name", ONE_CLASS)
def test_one_class(compare, name):
    table = "OneClassSVM: ms (inliers, gap)"
    case = CASES[name]._replace(rows=20_000 if name == "a9a" else None)
    time_fit(compare, table, name, case, kind="OneClassSVM", nu=ONE_CLASS[name])


@pytest.mark.parametrize("name", PLAIN)
def test_probability(compare, name):
    X, y, X_test, y_test = build(CASES[name])
    plain = estimators(CASES[name])[OURS]
    model = clone(plain).set_params(probability=True)
    calls = {OURS: partial(model.fit, X, y), "a plain fit": partial(plain.fit, X, y)}
    checks = compare("probability=True: ms (log loss)", name, calls)
    checks[OURS]["loss"] = f"{log_loss(y_test, model.predict_proba(X_test)):.3f}"
    assert model.score(X_test, y_test) > plain.score(X_test, y_test) - 0.01


@pytest.mark.parametrize("name", PLAIN)
def test_warm_start(compare, name):
    X, y, X_test, _ = build(CASES[name]._replace(rows=CASES[name].rows or 10**6))
    cold = estimators(CASES[name]._replace(gamma=gamma_of(CASES[name], X)))[OURS]
    old = len(y) * 100 // 101
    earlier = clone(cold).set_params(warm_start=True).fit(X[:old], y[:old])
    calls = {OURS: lambda: copy(earlier).fit(X, y), "a cold fit": partial(cold.fit, X, y)}
    compare("warm_start with 1% more rows: ms", name, calls)
    warm = calls[OURS]()
    assert warm.kkt_gap_.max() <= TOL
    assert np.mean(warm.predict(X_test) == cold.predict(X_test)) > 0.998


@pytest.mark.parametrize("peer", ["our estimator", "the peers"])
@pytest.mark.parametrize("name", SEARCHED)
def test_search(compare, name, peer):
    case = SEARCHED[name]._replace(rows=10_000)
    X, y, _, _ = build(case)
    kind, gamma = "SVR" if case.task == "regression" else "SVC", gamma_of(case, X)
    grid = {"C": [0.1, 1, 10, 100], "gamma": [gamma / 16, gamma / 4, gamma, 4 * gamma]}
    grid["C"] = [C / 10 for C in grid["C"]] if kind == "SVR" else grid["C"]
    models = estimators(case, kind)
    # Each peer's single fits say which is the faster: scikit-learn, only with many classes.
    side = (
        OURS
        if peer == "our estimator"
        else INTEL
        if INTEL in models and name != "usps"
        else SKLEARN
    )
    ours = getattr(fastkernel, kind + "CV")(*grid.values(), tol=TOL, cache_size=2000)
    theirs = GridSearchCV(models[side], grid)
    calls = {OURS: partial(ours.fit, X, y), "GridSearchCV": partial(theirs.fit, X, y)}
    compare(f"Search against GridSearchCV over {peer}: ms", name, calls)
    means = (search.cv_results_["mean_test_score"] for search in (ours, theirs))
    np.testing.assert_allclose(*means, atol=1e-3)
