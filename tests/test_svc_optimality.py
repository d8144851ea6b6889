"""The solution against the mathematics, on each path through the solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from fastkernel import SVC
from fastkernel.kernels import RBF, Linear, Polynomial

from .helpers import KERNELS, assert_optimal, assert_same_bits, blobs, counts, quick_rbf
from .reference import certify, naive_gram


def repeated_rows():
    X, y = blobs(5000, shift=1.5)
    return X.round(), y


def text(n=1500, n_classes=3):
    X = counts(n, 4000, 0.025)
    y = np.arange(n) % n_classes
    X[np.arange(n), y] += 0.3
    return X / np.linalg.norm(X, axis=1, keepdims=True), y


# name: (data, gamma, other parameters)
PATHS = {
    "side by side": (lambda: blobs(900, 6, 2.0), 0.3, {"C": 5}),
    "shrinking": (lambda: blobs(5000, shift=2.5), 0.5, {"C": 5}),
    "no shrinking": (lambda: blobs(2500, shift=3), 0.5, {"shrinking": False}),
    "large pairs": (lambda: blobs(4500, 3, 3.0), 0.3, {}),
    "cached": (lambda: blobs(2500, shift=4, n_features=120), 0.002, {"C": 3}),
    "evicting": (lambda: blobs(2500, shift=2, n_features=120), 0.002, {"cache_size": 4}),
    "no cache": (lambda: blobs(2500, shift=4, n_features=120), 0.002, {"cache_size": 0.01}),
    "stored": (text, 1.0, {"C": 10}),
    "stored in float32": (lambda: text(2100, 2), 1.0, {"C": 10}),
    "duplicates": (repeated_rows, 0.3, {"C": 0.3}),
    "corrected": (lambda: blobs(2600, shift=2.5), 0.1, {"C": 300}),
    "tight": (lambda: blobs(2600, shift=3), 0.3, {"tol": 1e-9}),
}


@pytest.mark.every_build
@pytest.mark.parametrize("path", PATHS)
def test_each_path_is_optimal_and_reports_truly(path):
    data, gamma, params = PATHS[path]
    X, y = data()
    model = SVC(gamma=gamma, **params).fit(X, y)
    found = assert_optimal(model, X, y, quick_rbf(gamma))
    assert_allclose(model.margin_, found.margin, 1e-8)
    assert_allclose(model.duality_gap_, found.duality_gap, 0.02, 1e-7)
    assert (model.duality_gap_ < 1e-2 * np.abs(found.objective)).all()


@pytest.mark.native
@pytest.mark.parametrize("path", PATHS)
def test_same_bits_for_any_threads_and_container(path):
    data, gamma, params = PATHS[path]
    X, y = data()
    serial = SVC(gamma=gamma, n_jobs=1, **params).fit(X, y)
    assert_same_bits(SVC(gamma=gamma, n_jobs=3, **params).fit(X, y), serial)
    assert_same_bits(SVC(gamma=gamma, **params).fit(sparse.csc_array(X), y), serial)


@pytest.mark.parametrize("n", [90, 2200])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_kernel(kernel, n):
    X, y = blobs(n, n_features=3)
    X = np.abs(X) / 2
    assert_optimal(SVC(kernel=kernel).fit(X, y), X, y, kernel)


@given(
    n=st.integers(4, 80),
    n_classes=st.integers(2, 4),
    kernel=st.sampled_from(KERNELS),
    log_c=st.floats(-3, 3),
    coarse=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_random_weighted_problems(n, n_classes, kernel, log_c, coarse, seed):
    X, y = blobs(n, n_classes, 1.0, seed=seed)
    X = np.abs(X.round() if coarse else X)  # coarse rows repeat, with clashing labels
    weights = np.random.default_rng(seed).choice([0.1, 1, 3], n)
    model = SVC(C=10**log_c, kernel=kernel, class_weight={0: 2}).fit(X, y, weights)
    assert_optimal(model, X, y, kernel, weights)


@pytest.mark.parametrize(("n", "n_classes"), [(150, 3), (2300, 2), (2400, 4)])
def test_precomputed_and_function_kernels(n, n_classes):
    X, y = blobs(n, n_classes)
    kernel, asked = quick_rbf(0.2), []

    def counted(A, B):
        asked.append(len(A) * len(B))
        return kernel(A, B)

    expected = SVC(gamma=0.2, decision_function_shape="ovo").fit(X, y).decision_function(X)
    for given_kernel, data in ((counted, X), ("precomputed", kernel(X, X))):
        model = SVC(kernel=given_kernel, decision_function_shape="ovo").fit(data, y)
        assert_optimal(model, X, y, kernel)
        assert_allclose(model.decision_function(data), expected, atol=0.01)
    assert max(asked) <= min(n * n * 0.51, 512**2)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("n", [200, 2200])
def test_rounded_kernel(n, dtype):
    X, y = blobs(n, shift=1.0)
    X = X.astype(dtype)
    assert_optimal(SVC(C=1e5, gamma=1e-3).fit(X, y), X, y, RBF(1e-3))


def test_bad_conditioning():
    X, y = blobs(200, shift=1.0)
    X[:, 3] = 50_000 + 20_000 * X[:, 3]
    # A shift leaves the gap alone, and without one the reference would round at 1e-4.
    model = SVC(kernel="linear").fit(X, y)
    found = certify(model, X - X.mean(axis=0), y, Linear())
    assert found.gap[0] <= model.tol
    assert found.infeasibility[0] < 1e-10
    # Sums of kernel values near 10^10 round at 3e-4, which the solver leaves room for.
    assert_allclose(model.kkt_gap_, found.gap, atol=4e-4)


@pytest.mark.parametrize("n", [60, 2500])
def test_hard_margin(n):
    X, y = blobs(n, n_features=2)
    X[:, 0] = np.where(y, 1, -1) * (1.5 + np.abs(X[:, 0]))
    X[[0, -1]] = [-1.5, 0], [1.5, 0]
    model = SVC(C=np.inf, kernel="linear", tol=1e-8).fit(X, y)
    assert_allclose(model.margin_, 3, 1e-6)
    assert_allclose(model.coef_, [[2 / 3, 0]], atol=1e-3)
    assert 0 <= model.duality_gap_[0] < 1e-6


def test_hard_margin_on_overlapping_rows_with_a_flexible_kernel():
    X, y = blobs(300, shift=1.0)
    model = SVC(C=np.inf, gamma=0.2).fit(X, y)
    assert_optimal(model, X, y, RBF(0.2))
    assert model.score(X, y) == 1


@pytest.mark.parametrize("n", [100, 1400])
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(2), RBF(1.0), "sigmoid"], ids=repr)
def test_hard_margin_refuses_inseparable_data(kernel, n):
    X, y = blobs(n, shift=0.5)
    if kernel == RBF(1.0):
        X[0] = X[-1]
    with pytest.raises(ValueError, match="cannot separate classes 0 and 1"):
        SVC(C=np.inf, kernel=kernel).fit(X, y)


@pytest.mark.parametrize("value", [0.0, 2.5])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n", [9, 3000])
def test_identical_rows_predict_the_majority(kernel, value, n):
    X, y = np.full((n, 30), value), np.arange(n) % 3 > 0
    assert SVC(kernel=kernel).fit(X, y).predict(X[:2]).all()
    with pytest.raises(ValueError, match="cannot separate"):
        SVC(kernel=kernel, C=np.inf).fit(X, y)


def test_the_certificate_notices_a_wrong_model():
    X, y = blobs()
    model = SVC(gamma=0.5).fit(X, y)
    with pytest.raises(AssertionError):
        assert_optimal(model, X, y, lambda A, B: naive_gram(RBF(0.51), A, B))
