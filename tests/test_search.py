import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit

from fastkernel import SVC, SVCCV, SVR, SVRCV, rbf_kernel

from .helpers import blobs, curve

CS, GAMMAS = [5, 0.2], [0.05, 0.4]


def assert_like_grid_search(
    X, y, weights=None, *, gammas=GAMMAS, epsilons=None, atol=1e-4, **params
):
    options = {name: params.pop(name) for name in ("cv", "scoring") if name in params}
    params |= {"tol": 1e-6}
    grid = {"C": CS, "gamma": gammas, "epsilon": epsilons}
    ours = SVRCV(CS, gammas, epsilons) if epsilons else SVCCV(CS, gammas)
    ours.set_params(**params, **options).fit(X, y, weights)
    theirs = GridSearchCV(
        (SVR if epsilons else SVC)(**params), {k: v for k, v in grid.items() if v}, **options
    ).fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, values in ours.cv_results_.items():
        if key != "params" and not key.startswith("rank"):
            assert_allclose(
                values, np.asarray(theirs.cv_results_[key], float), 0, atol, err_msg=key
            )
    assert ours.best_params_ == theirs.best_params_
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize("scoring", [None, "roc_auc", "f1"])
@pytest.mark.parametrize("n_features", [4, 120])
def test_two_classes(scoring, n_features):
    X, y = blobs(200, shift=1.5, n_features=n_features)
    assert_like_grid_search(X / n_features**0.5, np.array([0, 1])[y], scoring=scoring)


@pytest.mark.native
@pytest.mark.parametrize("n_features", [4, 120])
def test_large_problems(n_features):
    X, y = blobs(2200, shift=1.5, n_features=n_features)
    X = np.round(X) / n_features**0.5
    assert_like_grid_search(X, y, cv=3)
    assert_like_grid_search(X, curve(X), epsilons=[0.2], cv=3)


@pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="it does not weigh the scores")
@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 3}])
def test_many_classes_with_weights(class_weight):
    X, y = blobs(150, 4, 1.5)
    X, y = pd.DataFrame(X, columns=list("wxyz")), np.array(list("abca"))[y]
    weights = np.random.default_rng(0).integers(0, 3, 150)
    assert_like_grid_search(X, y, weights, class_weight=class_weight, cv=KFold(3))


@pytest.mark.parametrize("scoring", [None, "neg_max_error"])
def test_regression(scoring):
    X, cv = blobs(150)[0], ShuffleSplit(3, random_state=0)
    assert_like_grid_search(
        sparse.csr_array(X), curve(X), epsilons=[0.3, 0], cv=cv, scoring=scoring
    )


def test_probabilities():
    X, y = blobs(150, 3, 1.5)
    assert_like_grid_search(X, y, probability=True, scoring="neg_log_loss", cv=3)


@pytest.mark.parametrize("kernel", ["linear", "precomputed", rbf_kernel])
def test_kernels_without_gamma(kernel):
    X, y = blobs(120, 3, 1.5)
    X = rbf_kernel(X) if kernel == "precomputed" else X + 100
    assert_like_grid_search(X, y, gammas=None, kernel=kernel, cv=3)
    with pytest.raises(ValueError, match="no gamma"):
        SVCCV(gammas=[1], kernel=kernel).fit(X, y)


@pytest.mark.parametrize("n", [150, 1500])
def test_held_out_rows_do_not_reach_their_folds_model(n):
    X, y = blobs(n, shift=1.5)
    test, seen = np.arange(0, n, 3), []

    def record(model, X, y):
        seen.append(model.decision_function(X)[0])
        return 0

    cv = [(np.setdiff1d(np.arange(n), test), test)]
    search = SVCCV([1], [0.3], cv=cv, scoring=record, class_weight="balanced", tol=1e-8)
    search.fit(X, y)
    X[test[1:]], y[test[1:]] = 2 * X[test[1:]], 1
    search.fit(X, y)
    assert seen[0] == pytest.approx(seen[1], abs=1e-6)


def test_default_grids_follow_the_units_of_the_data():
    X = blobs(150)[0]
    cv, groups = GroupKFold(3), np.arange(150) % 7
    plain, scaled = (SVRCV(cv=cv).fit(X * a, curve(X) * a, groups=groups) for a in (1, 1000))
    assert len(plain.cv_results_["params"]) == 16
    assert plain.best_score_ > 0.9
    assert_allclose(*(m.cv_results_["mean_test_score"] for m in (plain, scaled)), atol=1e-3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"Cs": []}, "Cs must be a non-empty list"),
        ({"Cs": [1, -1]}, "C must be"),
        ({"gammas": ["scale"]}, "gammas must be a finite number"),
        ({"scoring": ["f1", "accuracy"]}, "one name or function"),
        ({"cv": KFold(2)}, "only one class"),
    ],
)
def test_invalid_searches(params, message):
    with pytest.raises(ValueError, match=message):
        SVCCV(**params).fit(*blobs())


def test_without_a_refit_and_with_one_progress_bar(capsys):
    X, y = blobs()
    search = SVCCV(refit=False, verbose=True).fit(X, y)
    assert capsys.readouterr().err.count("\n") == 1
    assert search.best_score_ > 0.9
    with pytest.raises(AttributeError, match="refit=False"):
        search.predict(X)
