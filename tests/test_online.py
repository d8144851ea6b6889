"""Perceptron, SGDClassifier and KernelPerceptron."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from benchmarks.datasets import CASES, build
from fastkernel import KernelPerceptron, Perceptron, SGDClassifier, rbf_kernel
from fastkernel.kernels import RBF, Polynomial, Sigmoid
from fastkernel.linear._sgd import LOSSES

from .helpers import assert_same_form, blobs, counts
from .reference import naive_gram


def mixed(n=120, n_classes=2, shift=1.5):
    X, y = blobs(n, n_classes, shift)
    order = np.random.default_rng(0).permutation(n)
    return X[order], y[order]


def textbook(K, signs, epochs, constant=1.0):
    """The last α·y, its mean over the steps, and each epoch's mistakes."""
    coef, total, mistakes = np.zeros(len(K)), np.zeros(len(K)), []
    while len(mistakes) < epochs and 0 not in mistakes:
        mistakes.append(0)
        for i, sign in enumerate(signs):
            if sign * (coef @ K[:, i] + constant * coef.sum()) <= 0:
                coef[i] += sign
                mistakes[-1] += 1
            total += coef
    return coef, total / (len(mistakes) * len(K)), mistakes


@pytest.mark.every_build
@pytest.mark.parametrize(
    "params",
    [{"loss": loss, "learning_rate": "constant"} for loss in LOSSES]
    + [
        {},
        {"loss": "log_loss", "average": 50},
        {"penalty": "l1", "alpha": 0.02},
        {"penalty": "elasticnet", "alpha": 0.01, "learning_rate": "invscaling", "eta0": 0.5},
        {"penalty": None, "learning_rate": "pa1", "fit_intercept": False},
        {"penalty": None, "learning_rate": "pa2", "class_weight": {0: 3.0}},
        {"alpha": 3.0, "learning_rate": "constant", "eta0": 0.1},
    ],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sgd_takes_scikit_learns_steps(params, n_classes):
    if params.get("learning_rate", "")[:2] == "pa":
        pytest.importorskip("sklearn", "1.8")
    X, y = mixed(90, n_classes)
    weights, params = (
        1 + np.arange(90) % 3 / 2,
        {"eta0": 0.01} | params | {"shuffle": False, "tol": None, "max_iter": 3},
    )
    ours = SGDClassifier(**params).fit(X, y, sample_weight=weights)
    theirs = linear_model.SGDClassifier(**params).fit(X, y, sample_weight=weights)
    assert_same_form(ours.coef_, theirs.coef_, 1e-6, 1e-9)
    assert_same_form(ours.intercept_, theirs.intercept_, 1e-6, 1e-9)
    assert hasattr(ours, "predict_proba") == hasattr(theirs, "predict_proba")
    if hasattr(ours, "predict_proba"):
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.every_build
@pytest.mark.parametrize("n_classes", [2, 11])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_sparse_steps_are_the_dense_ones(n_classes, dtype):
    X, y = counts(150, 60, 0.2).astype(dtype), np.arange(150) % n_classes
    params = {"shuffle": False, "tol": None, "max_iter": 3, "average": True, "alpha": 0.01}
    ours = SGDClassifier(**params).fit(sparse.csr_array(X), y)
    theirs = linear_model.SGDClassifier(**params).fit(X.astype(float), y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X.astype(float)), atol=1e-7)
    assert_array_equal(SGDClassifier(**params).fit(X, y).coef_, ours.coef_)


def test_the_average_is_the_mean_of_the_steps_under_heavy_penalties():
    X, y = mixed(60, 3)
    params = {"penalty": "elasticnet", "alpha": 2.0, "learning_rate": "constant", "eta0": 0.2}
    stream = SGDClassifier(**params)
    steps = [stream.partial_fit(X[[i]], y[[i]], [0, 1, 2]).coef_.copy() for i in range(60)]
    model = SGDClassifier(average=True, shuffle=False, tol=None, max_iter=1, **params).fit(X, y)
    assert_allclose(model.coef_, np.mean(steps, axis=0), atol=1e-10)


@pytest.mark.native
@pytest.mark.parametrize("density", [0.1, 1.0])
def test_a_seed_fixes_the_result_for_any_threads(density):
    X, y = counts(3000, 50, density), np.arange(3000) % 10
    fits = [
        SGDClassifier(random_state=seed, n_jobs=n_jobs, alpha=0.1).fit(X, y).coef_
        for seed, n_jobs in ((1, 1), (1, 7), (2, 1))
    ]
    assert_array_equal(fits[0], fits[1])
    assert not np.array_equal(fits[0], fits[2])


@pytest.mark.parametrize("kind", [Perceptron, SGDClassifier, KernelPerceptron])
@pytest.mark.parametrize("average", [False, True])
def test_a_stream_equals_one_epoch(kind, average):
    X, y = mixed(700, 3)
    extra = {"gamma": 0.3} if kind is KernelPerceptron else {"tol": None}
    whole, stream = (kind(max_iter=1, shuffle=False, average=average, **extra) for _ in range(2))
    for part in np.split(np.arange(700), [1, 400]):
        stream = pickle.loads(pickle.dumps(stream.partial_fit(X[part], y[part], [0, 1, 2])))
    assert_allclose(stream.decision_function(X), whole.fit(X, y).decision_function(X), 1e-7, 1e-8)
    with pytest.raises(ValueError, match="not in classes"):
        stream.partial_fit(X, y + 1)
    with pytest.raises(ValueError, match="classes must be passed"):
        kind().partial_fit(X, y)


def test_warm_start_continues():
    X, y = mixed()
    model = Perceptron(tol=None, max_iter=2, shuffle=False, warm_start=True).fit(X, y).fit(X, y)
    assert_array_equal(model.coef_, Perceptron(tol=None, max_iter=4, shuffle=False).fit(X, y).coef_)


def test_stopping_rules():
    X, y = mixed(400)
    plain, early, adaptive = (
        SGDClassifier(random_state=0, **params).fit(X, y)
        for params in (
            {"learning_rate": "constant"},
            {"early_stopping": True},
            {"learning_rate": "adaptive"},
        )
    )
    assert 5 < plain.n_iter_ < adaptive.n_iter_ < 1000
    assert early.t_ == 1 + 360 * early.n_iter_
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        SGDClassifier(max_iter=2).fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        Perceptron(eta0=1e308).fit(X * 10, y)


@given(st.integers(0, 1000), st.floats(0.05, 0.5))
def test_novikoffs_bound(seed, margin):
    X = np.random.default_rng(seed).uniform(-1, 1, (80, 3))
    X = X[np.abs(X[:, 0]) >= margin]
    model = Perceptron(tol=None, fit_intercept=False, max_iter=10**4).fit(X, X[:, 0] > 0)
    assert model.converged_
    assert model.mistakes_[-1] == 0 < model.mistakes_[:-1].min()
    assert model.mistakes_.sum() <= (X * X).sum(axis=1).max() / margin**2
    assert model.score(X, X[:, 0] > 0) == 1


def test_a_score_of_zero():
    model = Perceptron(tol=None, max_iter=3, fit_intercept=False).fit([[0.0], [1.0]], ["a", "b"])
    assert model.mistakes_.tolist() == [2, 1, 1]
    assert not model.converged_
    assert model.predict([[0.0]]) == ["a"]


@pytest.mark.every_build
@pytest.mark.parametrize(
    "kernel", [RBF(0.5), RBF(9.0), Sigmoid(0.5, -1), lambda A, B: A @ B.T + A[:, :1]]
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_kernel_perceptron_is_the_textbook_algorithm(kernel, fit_intercept):
    X, y = mixed(1100)
    K = naive_gram(kernel, X, X)
    last, mean, mistakes = textbook(K, 2 * y - 1, 4, fit_intercept)
    for average, expected in ((False, last), (True, mean)):
        params = {
            "max_iter": 4,
            "shuffle": False,
            "average": average,
            "fit_intercept": fit_intercept,
        }
        for model, data in (
            (KernelPerceptron(kernel, **params), X),
            (KernelPerceptron("precomputed", **params), K.T),
        ):
            model.fit(data, y)
            assert_array_equal(model.support_, last.nonzero()[0])
            assert_allclose(model.dual_coef_[0], expected[model.support_], 1e-12)
            assert model.mistakes_.tolist() == mistakes
            assert_allclose(
                model.decision_function(data), expected @ (K + fit_intercept), atol=1e-9
            )


@pytest.mark.parametrize("kernel", [Polynomial(1, 1, 0), Polynomial(2)], ids=repr)
@pytest.mark.parametrize("average", [False, True])
@pytest.mark.parametrize(("n_classes", "shift"), [(2, 1.5), (4, 5.0)])
def test_the_kernel_trick(kernel, average, n_classes, shift):
    X, y = blobs(600, n_classes, shift)
    weights, features = np.arange(600) % 4 / 2, kernel.feature_map(X)
    params = {"max_iter": 6, "average": average, "class_weight": {1: 2.0}}
    dual = KernelPerceptron(kernel, **params).fit(X, y, weights)
    primal = Perceptron(tol=None, **params).fit(features, y, sample_weight=weights)
    assert_array_equal(dual.mistakes_, primal.mistakes_)
    assert_allclose(dual.decision_function(X), primal.decision_function(features), atol=1e-8)


@pytest.mark.parametrize("budget", [15, 10_000])
def test_a_budget_that_spans_the_feature_space_changes_nothing(budget):
    X, y = mixed(700, 3)
    free, capped = (
        KernelPerceptron(Polynomial(2), max_iter=3, budget=cap).fit(X, y) for cap in (None, budget)
    )
    assert len(capped.support_) == min(budget, len(free.support_))
    assert_allclose(capped.decision_function(X), free.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_stream_stays_within_its_budget(container):
    X, y = mixed(2000, shift=2.0)
    model = KernelPerceptron(budget=40)
    for part in np.split(np.arange(2000), 10):
        assert len(model.partial_fit(container(X[part]), y[part], [0, 1]).support_) <= 40
    assert (container(X[model.support_]) != model.support_vectors_).sum() == 0
    assert model.score(X, y) > KernelPerceptron().fit(X, y).score(X, y) - 0.03


def test_a_stream_of_strings():
    model = KernelPerceptron(lambda A, B: [[len(set(a) & set(b)) for b in B] for a in A])
    for _ in range(3):
        model.partial_fit(["cab", "zoo"], [0, 1], [0, 1]).partial_fit(["ooze", "bad"], [1, 0])
    assert model.predict(["abba", "oz"]).tolist() == [0, 1]


@pytest.mark.native
def test_a_budget_of_1000_on_a9a_costs_under_two_points():
    X, y, X_test, y_test = build(CASES["a9a"])
    free, capped = (KernelPerceptron(max_iter=2, budget=cap).fit(X, y) for cap in (None, 1000))
    assert capped.score(X_test, y_test) > free.score(X_test, y_test) - 0.02 > 0.82
    assert_allclose(
        capped.decision_function(X[:5]),
        rbf_kernel(X[:5], capped.support_vectors_, capped._gamma) @ capped.dual_coef_[0]
        + capped.intercept_,
    )


@pytest.mark.parametrize("kind", [SGDClassifier, Perceptron, KernelPerceptron])
def test_a_class_of_no_weight_stays_out_of_a_stream(kind):
    X, y = blobs(n_classes=3)
    whole, part = (kind(class_weight={0: 0}, random_state=0).fit(X, y) for _ in range(2))
    whole.partial_fit(X, y)
    part.partial_fit(X[y > 0], y[y > 0])
    assert_array_equal(whole.classes_, [1, 2])
    assert_allclose(whole.decision_function(X), part.decision_function(X))


def test_a_model_set_by_hand_predicts():
    model = SGDClassifier()
    model.coef_, model.intercept_, model.classes_ = np.ones((1, 2)), np.zeros(1), np.array([4, 7])
    assert_array_equal(model.predict(np.array([[1, 2], [1, -2]])), [7, 4])
