"""Kernel ridge regression, against its linear system and against scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn import kernel_approximation, kernel_ridge, linear_model
from sklearn.exceptions import ConvergenceWarning

from fastkernel import RBF, KernelRidge, KernelRidgeCV, Polynomial, Sigmoid, _checks
from fastkernel.solvers import ridge

from .helpers import KERNELS, OFFSET, blobs, counts, curve, quick_rbf
from .reference import naive_gram


def exact(K, y, alpha, weights=1.0, intercept=False):
    """β and b, from the bordered system."""
    n, W = len(K), np.diag(weights * np.ones(len(K)))
    system = np.block([[W @ K + alpha * np.eye(n), W.sum(1)[:, None]], [np.ones(n), 0]])
    if not intercept:
        return np.linalg.solve(system[:n, :n], W @ y), 0
    solution = np.linalg.solve(system, np.concatenate([W @ y, 0 * y[:1]]))
    return solution[:n], solution[n]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_kernel(kernel):
    X = np.abs(blobs(70)[0])
    y, K = curve(X), naive_gram(kernel, X, X)
    coef, intercept = exact(K, y, 0.7, intercept=True)
    model = KernelRidge(0.7, kernel=kernel, fit_intercept=True).fit(X, y)
    assert_allclose(model.predict(X), K @ coef + intercept, atol=1e-7)
    assert model.residual_ < 1e-8


@pytest.mark.every_build
@given(
    st.integers(1, 330),
    st.integers(1, 3),
    st.booleans(),
    st.booleans(),
    st.sampled_from(["cholesky", "cg"]),
    st.sampled_from([1e-4, 0.03, 5]),
)
def test_the_linear_system(n, k, weighted, intercept, solver, alpha):
    rng = np.random.default_rng(n)
    X, y = rng.normal(size=(n, 3)), rng.normal(size=(n, k)) + 4
    weights = rng.integers(0, 4, n) + (np.arange(n) == 0) if weighted else np.ones(n)
    model = KernelRidge(alpha, kernel="rbf", fit_intercept=intercept, solver=solver)
    model.fit(X, y, weights if weighted else None)
    K = naive_gram(RBF(1 / 3), X, X)
    assert_allclose(model.predict(X), K @ model.dual_coef_ + model.intercept_, atol=1e-8)
    pull = weights[:, None] * (y - model.predict(X))
    assert np.linalg.norm(pull - alpha * model.dual_coef_) <= 3e-8 * np.linalg.norm(y) + 1e-12
    assert not intercept or np.abs(pull.sum(axis=0)).max() < 1e-6
    assert model.residual_ <= 1e-8


@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg"])
@pytest.mark.parametrize("kind", ["sparse", "function", "precomputed", "linear"])
def test_every_kind_of_input(kind, solver):
    X = counts(300, 40, 0.1)
    y, weights, alphas = np.c_[curve(X), X[:, 5]], np.arange(300) % 3, np.array([0.1, 2])
    kernel = "linear" if kind == "linear" else "rbf"
    theirs = kernel_ridge.KernelRidge(alphas, kernel=kernel, gamma=0.3).fit(X, y, weights)
    kernel, data = {
        "sparse": ("rbf", csr_array(X)),
        "function": (quick_rbf(0.3), X),
        "precomputed": ("precomputed", quick_rbf(0.3)(X, X)),
        "linear": ("linear", X),
    }[kind]
    model = KernelRidge(alphas, kernel=kernel, gamma=0.3, solver=solver).fit(data, y, weights)
    assert_allclose(model.dual_coef_, theirs.dual_coef_, atol=1e-6)
    assert_allclose(model.predict(data[:50]), theirs.predict(X[:50]), atol=1e-6)


@pytest.mark.parametrize(
    ("gamma", "alpha", "steps"), [(0.05, 1, range(2, 30)), (5, 0.01, range(2, 6)), (5, 1e-7, [1])]
)
def test_the_automatic_choices(gamma, alpha, steps, monkeypatch):
    """A low-rank factor, a factorisation in float32, and one in float64."""
    monkeypatch.setattr(ridge, "SMALL", 0)
    monkeypatch.setattr(ridge, "factor_cost", lambda matrix, rank: len(matrix) * rank**2)
    X = blobs(1200)[0]
    model = KernelRidge(alpha, kernel="rbf", gamma=gamma, fit_intercept=True).fit(X, curve(X))
    assert model.n_iter_ in steps
    assert_allclose(curve(X) - model.predict(X), alpha * model.dual_coef_, atol=1e-6)


@pytest.mark.native
def test_large_fits_are_matrix_free_and_the_same_on_any_threads():
    X = blobs(9000)[0]
    tracemalloc.start()
    one, two = (KernelRidge(kernel="rbf", n_jobs=jobs).fit(X, curve(X)) for jobs in (1, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * len(X) ** 2
    assert_array_equal(one.dual_coef_, two.dual_coef_)
    assert_allclose(curve(X) - one.predict(X), one.dual_coef_, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("options", [{}, {"solver": "cg"}, {"n_centers": 50}], ids=str)
def test_far_from_the_origin(kernel, options):
    X = np.round(blobs()[0] * 1024) / 1024
    model, far = KernelRidge(kernel=kernel, fit_intercept=True, **options), X + OFFSET
    near = model.fit(X, curve(X)).predict(X)
    assert_allclose(model.fit(far, curve(X) + 1e6).predict(far) - 1e6, near, atol=1e-5)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "model", [KernelRidge(), KernelRidge(n_centers=50), KernelRidgeCV([1])], ids=repr
)
def test_a_huge_column_hides_no_others_from_the_linear_kernel(model, intercept):
    X = blobs(400)[0] * [1e7, 1, 1, 1] + OFFSET
    y = X[:, 1] + curve(X[:, 2:])
    expected = linear_model.Ridge(fit_intercept=intercept, solver="svd").fit(X, y).predict(X)
    assert_allclose(
        model.set_params(fit_intercept=intercept).fit(X, y).predict(X), expected, atol=1e-5
    )


def test_leave_one_out_beyond_float64_warns_and_stays_sane():
    X = blobs(200)[0] * [1e4, 300, 1, 1]
    y = X[:, 0] / 1e4 + curve(X[:, 2:])
    with pytest.warns(ConvergenceWarning, match="Standardise X"):
        model = KernelRidgeCV(kernel="poly").fit(X, y)
    assert np.mean((model.predict(X) - y) ** 2) <= -model.best_score_ < y.var()


def test_many_targets():
    X, y = blobs(300)[0], blobs(300, n_features=150)[0]
    model = KernelRidge(kernel="rbf", fit_intercept=True).fit(X, y)
    assert_allclose(y - model.predict(X), model.dual_coef_, atol=1e-9)


@pytest.mark.parametrize("size", [1e-140, 1e70])
def test_extreme_targets(size):
    X = blobs()[0]
    model = KernelRidge(kernel="rbf", solver="cg")
    expected = model.fit(X, curve(X)).predict(X)
    assert_allclose(model.fit(X, size * curve(X)).predict(X) / size, expected, atol=1e-6)


def test_singular_and_indefinite_matrices():
    X = blobs(40)[0]
    y = curve(X)
    twice = KernelRidge(0, kernel="rbf", gamma=2).fit(np.r_[X, X], np.r_[y, y])
    assert_allclose(twice.predict(X), y, atol=1e-7)
    with pytest.warns(ConvergenceWarning, match="singular"):
        dual = KernelRidge(0, solver="cholesky").fit(X, y)
    for model in (dual, KernelRidge(0).fit(X, y)):
        assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-8)
        assert_allclose(model.dual_coef_, dual.dual_coef_, atol=1e-10)
    kernel = Sigmoid(1, -1)
    coef, _ = exact(naive_gram(kernel, X, X), y, 0.1)
    assert_allclose(KernelRidge(0.1, kernel=kernel).fit(X, y).dual_coef_, coef, atol=1e-8)
    for options in ({"solver": "cg"}, {"n_centers": 30}):
        with pytest.raises(ValueError, match="definite"):
            KernelRidge(0.1, kernel=kernel, **options).fit(X, y)
    with pytest.raises(ValueError, match="fractional degree"):
        KernelRidge(kernel=Polynomial(2.5)).fit(X, y)


def test_max_iter_warns_and_progress_shows(capsys):
    X = blobs(400)[0]
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        KernelRidge(1e-3, kernel="rbf", gamma=3, solver="cg", max_iter=2).fit(X, curve(X))
    KernelRidge(kernel="rbf", solver="cg", verbose=True).fit(X, curve(X))
    assert "100%" in capsys.readouterr().err


def test_what_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(_checks, "usable_memory", lambda: 1e9)
    X = np.zeros((50_000, 1))
    with pytest.raises(MemoryError, match=r"needs 20 GB.*solver='cg'"):
        KernelRidge(solver="cholesky").fit(X, X)
    with pytest.raises(MemoryError, match=r"needs 60 GB.*GridSearchCV"):
        KernelRidgeCV(kernel="rbf").fit(X, X)
    with pytest.raises(MemoryError, match="n_centers=20000 needs"):
        KernelRidge(kernel="rbf", n_centers=20_000).fit(X, X)


@pytest.mark.parametrize(("gamma", "alpha"), [(1, 0.5), (0.02, 1e-6)])
@pytest.mark.parametrize("intercept", [False, True])
def test_centres_equal_nystroem_and_ridge(gamma, alpha, intercept):
    X = blobs(600)[0]
    y, weights = np.c_[curve(X), X[:, 2] ** 2], 1 + np.arange(600) % 3
    model = KernelRidge(
        alpha, kernel="rbf", gamma=gamma, n_centers=70, fit_intercept=intercept, random_state=3
    ).fit(X, y, weights)
    features = kernel_approximation.Nystroem(gamma=gamma, n_components=70, random_state=3)
    Z = features.fit_transform(X)
    expected = linear_model.Ridge(alpha, fit_intercept=intercept).fit(Z, y, weights).predict(Z)
    assert set(model.centers_) == set(features.component_indices_)
    assert_allclose(model.predict(X), expected, atol=1e-4)
    by_hand = naive_gram(RBF(gamma), X, model.X_fit_) @ model.dual_coef_ + model.intercept_
    assert_allclose(model.predict(X), by_hand, atol=1e-6)


@pytest.mark.parametrize("intercept", [False, True])
def test_leave_one_out_is_exact(intercept):
    X, alphas = blobs(25)[0], [0.001, 0.1, 10]
    y, weights = np.c_[curve(X), np.cos(99 * X[:, 0])], np.arange(25) % 4
    model = KernelRidgeCV(
        alphas, kernel="rbf", fit_intercept=intercept, alpha_per_target=True, store_cv_results=True
    ).fit(X, y, weights)
    K = naive_gram(RBF(0.25), X, X)
    for i in range(25):
        for j, alpha in enumerate(alphas):
            coef, b = exact(K, y, alpha, weights * (np.arange(25) != i), intercept)
            squares = weights[i] * (y[i] - K[i] @ coef - b) ** 2
            assert_allclose(model.cv_results_[i, :, j], squares, rtol=1e-6, atol=1e-12)
    assert_allclose(model.loo_errors_, model.cv_results_.sum(axis=0) / weights.sum())
    assert_array_equal(model.alpha_, np.take(alphas, model.loo_errors_.argmin(axis=1)))
    assert model.alpha_[0] < model.alpha_[1]
    refit = KernelRidge(model.alpha_, kernel="rbf", fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.predict(X), refit.predict(X), atol=1e-9)


def test_linear_leave_one_out_equals_ridge_cv():
    X, alphas = blobs()[0], [0.1, 3, 100]
    theirs = linear_model.RidgeCV(alphas).fit(X, curve(X))
    model = KernelRidgeCV(alphas, fit_intercept=True).fit(X, curve(X))
    assert model.alpha_ == theirs.alpha_
    assert_allclose([model.best_score_, model.intercept_], [theirs.best_score_, theirs.intercept_])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": [1, 2]}, "2 values, but y has 1"),
        ({"solver": "svd"}, "solver must be"),
        ({"n_centers": 0}, "n_centers must be"),
        ({"kernel": "rbf", "gamma": "scale"}, "gamma must be"),
        ({"kernel": "rbf", "kernel_params": {"gamma": 2}}, "only for a kernel function"),
    ],
)
def test_bad_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        KernelRidge(**options).fit(*blobs())
