"""The adaptive filters, against their textbook loops."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from fastkernel import RBF, KernelLMS, KernelRidge, KernelRLS, Sigmoid
from fastkernel.solvers import filters

from .helpers import blobs, counts, curve, quick_rbf
from .reference import naive_gram, textbook_lms, textbook_rls


def streamed(model, X, y, size):
    for first in range(0, len(y), size):
        model.partial_fit(X[first : first + size], y[first : first + size])
    return model


@pytest.mark.every_build
@given(st.sampled_from([0, 0.3, 1]), st.sampled_from([1, 70, None]), st.integers(20, 250))
def test_lms_is_the_textbook_loop(radius, budget, size):
    X = blobs(250, n_features=2, seed=size)[0]
    centres, coef, errors = textbook_lms(X, curve(X), 0.7, 0.4, radius, budget or 250)
    model = streamed(
        KernelLMS(0.4, quantization=radius, budget=budget, gamma=0.7), X, curve(X), size
    )
    assert_array_equal(model.support_, centres)
    assert_array_equal(model.support_vectors_, X[centres])
    assert_allclose(model.dual_coef_, coef, atol=1e-12)
    assert_allclose(model.errors_, errors[-len(model.errors_) :], atol=1e-12)


@pytest.mark.parametrize("size", [1, 37, 150])
@pytest.mark.parametrize(("threshold", "budget"), [(0.01, 150), (0.3, 150), (0.001, 25)])
def test_rls_is_the_textbook_loop(threshold, budget, size, monkeypatch):
    monkeypatch.setattr(filters, "RLS_BLOCK", 64)
    X = blobs(150, n_features=2)[0]
    centres, coef = textbook_rls(X, curve(X), 0.7, 0.05, threshold, budget)
    model = KernelRLS(0.05, threshold=threshold, budget=budget, gamma=0.7)
    assert_array_equal(streamed(model, X, curve(X), size).support_, centres)
    assert_allclose(model.predict(X), naive_gram(RBF(0.7), X, X[centres]) @ coef, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("alpha", [1e-5, 1])
def test_rls_without_sparsification_is_kernel_ridge(kernel, alpha):
    X = np.sort(blobs(200, n_features=2)[0], axis=0)[np.arange(200) // 2 * 2]
    model = streamed(KernelRLS(alpha, threshold=0, budget=None, kernel=kernel), X, curve(X), 45)
    ridge = KernelRidge(alpha, kernel=kernel).fit(X, curve(X))
    assert_allclose(model.predict(X + 0.01), ridge.predict(X + 0.01), atol=1e-5)


def test_rls_sees_small_columns_beside_a_large_one():
    X = blobs(300)[0] * [3000, 1, 1, 1]
    assert KernelRLS(kernel="linear").fit(X, X[:, 1]).score(X, X[:, 1]) > 0.99


def test_rls_is_stable_on_a_slow_drift():
    X = np.linspace(0, 20, 3000)[:, None]
    model = KernelRLS(1e-6, threshold=1e-9).fit(X, np.sin(X[:, 0]))
    assert_allclose(model.predict(X), np.sin(X[:, 0]), atol=1e-3)


@pytest.mark.parametrize("kind", [KernelLMS, KernelRLS])
def test_every_kind_of_input(kind):
    X, rbf = counts(150, 30, 0.1), quick_rbf(0.2)
    y = curve(X)
    expected = kind(gamma=0.2, budget=60).fit(X, y).predict(X)
    assert_allclose(streamed(kind(gamma=0.2, budget=60), csr_array(X), y, 40).predict(X), expected)
    assert_allclose(streamed(kind(kernel=rbf, budget=60), X, y, 40).predict(X), expected)
    stored = kind(kernel="precomputed", budget=60).fit(rbf(X, X), y)
    assert_allclose(stored.predict(rbf(X, X)), expected)
    assert kind(kernel="linear").fit(100 * X, X[:, 0]).score(100 * X, X[:, 0]) > -1


@pytest.mark.parametrize("kind", [KernelLMS, KernelRLS])
def test_a_stream_takes_bounded_memory_and_survives_a_bad_batch(kind):
    X, model, sizes = blobs(300)[0], kind(budget=30), []
    for shift in range(4):
        sizes.append(len(pickle.dumps(model.partial_fit(X + shift, curve(X)))))
    assert max(sizes[1:]) < sizes[1] + 50
    before = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(np.r_[X, np.nan * X[:1]], np.zeros(301))
    assert_array_equal(model.predict(X), before)
    assert model.n_samples_seen_ == 1200


def test_rls_refuses_what_it_cannot_do():
    X, y = blobs()
    with pytest.raises(ValueError, match="positive semi-definite"):
        KernelRLS(kernel=Sigmoid()).fit(X, y)
    for change in ({"alpha": 3}, {"gamma": 3}):
        with pytest.raises(ValueError, match="cannot change within a stream"):
            KernelRLS().fit(X, y).set_params(**change).partial_fit(X, y)
