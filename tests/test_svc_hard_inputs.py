"""Inputs on which other libraries give wrong answers, or none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fastkernel import SVC, rbf_kernel
from fastkernel.kernels import RBF

from .helpers import assert_optimal, assert_same_bits, blobs, counts
from .reference import certify


@pytest.mark.parametrize("n", [120, 2400])
@pytest.mark.parametrize("padding", [0, 60])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, [1.7e9, 0, 0, 0]), (np.float32, 5000)])
def test_far_from_the_origin(dtype, offset, padding, n):
    X, y = blobs(n)
    far = (X + offset).astype(dtype)
    centred, far = far.astype(float) - offset, np.pad(far, ((0, 0), (0, padding)))
    model, expected = SVC(gamma=0.5).fit(far, y), SVC(gamma=0.5).fit(centred, y)
    assert_optimal(model, centred, y, RBF(0.5))
    assert_allclose(model.decision_function(far), expected.decision_function(centred), atol=5e-3)
    assert_array_equal(model.predict(far), model.decision_function(far) > 0)


@pytest.mark.parametrize("padding", [0, 60])
def test_misleading_gamma_scale(padding):
    X, y = blobs()
    X = np.pad(np.add(X, [1.7e9, 0, 0, 0]), ((0, 0), (0, padding)))
    with pytest.warns(UserWarning, match="column means") as caught:
        model = SVC().fit(X, y)
    assert caught[0].filename == __file__
    assert model._gamma == pytest.approx(1 / (X.shape[1] * X.var()), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "X", [blobs()[0] + 1e9, counts(120, 50, 0.1), counts(120, 9000, 0.001), np.full((120, 3), 0.1)]
)
def test_gamma_scale_is_scikit_learns_formula(X):
    expected = 1 / (X.shape[1] * X.var()) if np.ptp(X) else 1
    assert SVC().fit(X, blobs()[1])._gamma == pytest.approx(expected, rel=1e-7)


def test_beyond_float64_says_so():
    X, y = blobs(80, shift=0.0, n_features=2)
    with pytest.warns(ConvergenceWarning, match="float64 rounding"):
        model = SVC(kernel="poly", degree=7, gamma=900).fit(X + 5, y)
    assert model.fit_status_ == 1
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize("n", [120, 2400])
def test_an_impossible_tol_says_so(n):
    X, y = blobs(n)
    with pytest.warns(ConvergenceWarning, match="float64 rounding"):
        model = SVC(gamma=0.5, tol=1e-30).fit(X, y)
    assert certify(model, X, y, RBF(0.5)).gap[0] < 1e-9


@pytest.mark.parametrize("n", [300, 1600])
def test_asymmetric_kernels_are_refused(n):
    X, y = blobs(n)
    K = rbf_kernel(X)
    K[290, 3] += 0.1
    with pytest.raises(ValueError, match="not symmetric"):
        SVC(kernel="precomputed").fit(K, y)
    with pytest.raises(ValueError, match="not symmetric"):
        SVC(kernel=lambda A, B: A @ B.T + A[:, :1]).fit(X, y)


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize("dropped", [31, 40], ids=["some rows", "a whole class"])
def test_zero_weights_leave_rows_out(dropped, precomputed):
    X, y = blobs(n_classes=3)
    rest, kernel = X[dropped:], "precomputed" if precomputed else "rbf"
    whole, part, new = (X, rest, X)
    if precomputed:
        whole, part, new = rbf_kernel(X), rbf_kernel(rest), rbf_kernel(X, rest)
    model = SVC(kernel=kernel, tol=1e-9).fit(whole, y, np.arange(120) >= dropped)
    expected = SVC(kernel=kernel, tol=1e-9).fit(part, y[dropped:])
    assert_array_equal(model.classes_, expected.classes_)
    assert_array_equal(model.support_, expected.support_ + dropped)
    assert_allclose(model.decision_function(whole), expected.decision_function(new), atol=1e-7)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("padding", [0, 60])
def test_weights_are_counts(class_weight, padding):
    X, y = blobs(n_classes=3, shift=1.5)
    X = np.pad(X, ((0, 0), (0, padding)))
    weights = np.random.default_rng(0).integers(0, 3 + 2 * y)
    weighted = SVC(class_weight=class_weight, tol=1e-9).fit(X, y, weights)
    repeated = SVC(class_weight=class_weight, tol=1e-9).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-7)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1])
def test_invalid_weights(value):
    X, y = blobs()
    with pytest.raises(ValueError, match="sample_weight"):
        SVC().fit(X, y, np.r_[value, np.ones(119)])
    with pytest.raises(ValueError, match="class_weight"):
        SVC(class_weight={0: value}).fit(X, y)


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e200])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [120, 4000])
def test_invalid_values(n, container, value):
    X, y = blobs(n, shift=1.0)
    model = SVC().fit(X[::4], y[::4])
    X[77, 2] = value
    for call in (model.predict, model.decision_function, lambda X: SVC().fit(X, y)):
        with pytest.raises(ValueError, match="X contains"):
            call(container(X))


@pytest.mark.parametrize("features", [6, 80])
def test_any_valid_sparse_matrix(features):
    X = np.ceil(counts(90, features, 0.2) * 8)
    y, clean = np.arange(90) % 3, sparse.csr_array(X)
    # Each row's entries halved, listed twice and backwards, with an explicit zero at the end.
    rows = [clean[[k]] for k in range(90)]
    data = np.concatenate([np.r_[row.data[::-1], row.data, 0] / 2 for row in rows])
    indices = np.concatenate([np.r_[row.indices[::-1], row.indices, 0] for row in rows])
    messy = sparse.csr_array((data, indices, 2 * clean.indptr + np.arange(91)), X.shape)
    messy.indices, messy.indptr = messy.indices.astype(np.int64), messy.indptr.astype(np.int64)
    for array in (messy.data, messy.indices, messy.indptr):
        array.flags.writeable = False

    model = SVC().fit(X, y)
    assert_same_bits(SVC().fit(messy, y), model)
    assert_array_equal(model.decision_function(messy), model.decision_function(X))
    assert messy.nnz == len(data)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_hashed_features(kernel):
    X, y = blobs(300)
    wide = sparse.csr_array(
        (X.ravel(), np.tile([5, 9**5, 9**8, 2**30], 300), np.arange(0, 1201, 4))
    )
    scores = SVC(kernel=kernel, gamma=0.3, tol=1e-8).fit(wide, y).decision_function(wide)
    assert_allclose(
        scores, SVC(kernel=kernel, gamma=0.3, tol=1e-8).fit(X, y).decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize(("n", "n_classes"), [(120, 2), (120, 3), (3000, 2)])
@pytest.mark.parametrize("max_iter", [0, 7])
def test_max_iter_warns_with_the_gap_reached(n, n_classes, max_iter):
    X, y = blobs(n, n_classes)
    with pytest.warns(ConvergenceWarning, match=f"max_iter={max_iter}") as caught:
        model = SVC(gamma=0.5, max_iter=max_iter).fit(X, y)
    gaps = certify(model, X, y, RBF(0.5)).gap
    assert f"gap of {gaps.max():.3g} " in str(caught[0].message)
    assert caught[0].filename == __file__
    assert_allclose(model.kkt_gap_, gaps)
    assert (model.n_iter_ == max_iter).all()
    assert model.fit_status_ == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_max_time_warns_and_keeps_a_useful_model(n_classes):
    X, y = blobs(9000, n_classes, 1.5, n_features=8)
    with pytest.warns(ConvergenceWarning, match="max_time=0.3"):
        model = SVC(C=1e5, gamma=0.02, max_time=0.3).fit(X, y)
    found = certify(model, X, y, lambda A, B: rbf_kernel(A, B, gamma=0.02))
    assert_allclose(model.kkt_gap_, found.gap, 1e-5)
    assert found.infeasibility.max() < 1e-10


def test_an_ample_max_time_changes_nothing():
    X, y = blobs(4500, 3)
    assert_same_bits(SVC(max_time=1e4).fit(X, y), SVC().fit(X, y))


@pytest.mark.parametrize("features", [4, 30])
def test_a_model_without_support_vectors(features):
    X, y = blobs(n_features=features)
    model = SVC(tol=2.5).fit(X, y)
    assert model.support_vectors_.shape == (0, features)
    assert_array_equal(model.decision_function(X), model.intercept_[0])


def test_large_batches_are_checked_and_exact_too():
    X, y = blobs(2000, shift=1.0, n_features=30)
    with pytest.raises(ValueError, match="negative"):
        SVC(kernel="chi2", gamma=0.01).fit(np.abs(X[::3]), y[::3]).predict(X)
    model = SVC(C=1e-37).fit(X, y)
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)


def test_bounds_that_underflow_are_refused():
    X, y = blobs(n_classes=3)
    with pytest.raises(ValueError, match="underflows"):
        SVC(C=1e-200).fit(X, y, np.where(y == 2, 1e-200, 1))


@pytest.mark.parametrize("kind", ["rounded to indefinite", "zero diagonal"])
def test_ill_conditioned_matrices_that_are_not_positive_definite(kind):
    X, y = blobs(shift=1.5)
    rounded = (100 * X).astype(np.float32)
    K = (
        -1e5 * ((X[:, None] - X) ** 2).sum(axis=2)
        if kind == "zero diagonal"
        else rounded @ rounded.T
    )
    model = SVC(C=100, kernel="precomputed", max_iter=300_000).fit(K, y)
    assert_optimal(model, np.arange(120)[:, None], y, lambda a, b: K[a, b.T].astype(float))
