"""Feature maps, exact and approximate, and Mercer's condition."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import kernel_approximation

from fastkernel import Nystroem, RandomFourierFeatures, check_mercer, rbf_kernel, sigmoid_kernel
from fastkernel.kernels import (
    RBF,
    Exponential,
    Gaussian,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
)

from .helpers import blobs
from .reference import naive_gram


def test_the_quadratic_map():
    assert_allclose(Polynomial(2, coef0=0).feature_map([[2, 3]]), [[4, 6 * 2**0.5, 9]])


@given(st.integers(1, 5), st.integers(0, 5), st.floats(0.1, 3), st.sampled_from([0, 1, 2.5]))
def test_feature_map_reproduces_the_kernel(d, degree, gamma, coef0):
    X, kernel = blobs(9, n_features=d)[0], Polynomial(degree, gamma, coef0)
    features, K = kernel.feature_map(sparse.csr_array(X)), naive_gram(kernel, X, X)
    assert features.shape == (9, math.comb(d + degree - (coef0 == 0), degree))
    assert_allclose(features @ features.T, K, atol=1e-12 * np.abs(K).max())


def test_feature_map_refusals():
    for degree in (9, 10**6):
        with pytest.raises(MemoryError, match="feature map of 10 rows"):
            Polynomial(degree).feature_map(np.ones((10, 784)))
    with pytest.raises(ValueError, match="coef0 >= 0"):
        Polynomial(coef0=-1).feature_map([[1.0]])


@pytest.mark.parametrize("n", [100, 1600])
@pytest.mark.parametrize(
    "kernel", [Linear(), RBF(0.01), RBF(50.0), Polynomial(), Sigmoid(0.01, 0), Sigmoid()], ids=repr
)
def test_mercer(kernel, n):
    X = blobs(n)[0]
    result, values = check_mercer(kernel, X), np.linalg.eigvalsh(naive_gram(kernel, X, X))
    assert bool(result) == (not isinstance(kernel, Sigmoid))
    assert_allclose(result.smallest_eigenvalue, values[0], 0.01, result.threshold / 10)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_mercer_uses_every_row_and_a_relative_threshold(scale):
    K = rbf_kernel(blobs(1600)[0]) * scale
    assert check_mercer("precomputed", K)
    K[-1, -1] = 0
    before = K.copy()
    assert not check_mercer("precomputed", K)
    assert (before == K).all()


def test_mercer_on_functions():
    X = blobs()[0]
    assert check_mercer(lambda A, B: A @ B.T, X.astype(np.float32))
    assert not check_mercer(lambda A, B: A @ B.T + 1e-3 * A[:, :1], X).symmetric
    with pytest.raises(ValueError, match="20000 rows"):
        check_mercer("rbf", np.zeros((20_001, 1)))


@pytest.mark.parametrize("rank", [5, 30, 150])
@pytest.mark.parametrize("gamma", [0.02, 0.3])
@pytest.mark.parametrize("shape", ["blobs", "heavy tails", "many features"])
def test_nystroem_errs_no_more_than_scikit_learns(shape, gamma, rank):
    X = blobs(600, 3, n_features=40 if shape == "many features" else 4)[0]
    X = X**3 / 9 if shape == "heavy tails" else X / 2
    K = rbf_kernel(X, gamma=gamma)

    def error(kind):
        maps = (
            kind(gamma=gamma, n_components=rank, random_state=s).fit_transform(X) for s in range(3)
        )
        return np.mean([np.linalg.norm(K - features @ features.T) for features in maps])

    assert error(Nystroem) <= error(kernel_approximation.Nystroem)


@pytest.mark.parametrize("form", ["object", "function", "precomputed", "name"])
def test_nystroem_is_exact_at_the_kernels_rank(form):
    X, kernel = blobs()[0], Polynomial(2)
    K = naive_gram(kernel, X, X)
    model, data = {
        "object": (Nystroem(kernel), X),
        "function": (Nystroem(lambda A, B: (A @ B.T + 1) ** 2), X),
        "precomputed": (Nystroem("precomputed"), K),
        "name": (Nystroem("poly", degree=2, gamma=1), sparse.csr_array(X)),
    }[form]
    features = model.set_params(n_components=20, random_state=0).fit_transform(data)
    assert features.shape == (120, 20)
    assert len(model.component_indices_) == 15
    assert_allclose(features @ features.T, K, atol=1e-8 * K.max())


@pytest.mark.parametrize(
    "kernel",
    [RBF(0.2), Gaussian(2.0), Laplacian(0.3), Exponential(1.2), Matern(2.0), Matern(2.0, 2.5)],
    ids=repr,
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_fourier_features_converge_to_the_kernel(kernel, dtype):
    X = (blobs(20, shift=1.0)[0] + 1000).astype(dtype)
    features = RandomFourierFeatures(kernel, n_components=40_001, random_state=0).fit_transform(X)
    assert (features.shape, features.dtype) == ((20, 40_001), dtype)
    assert_allclose(features @ features.T, naive_gram(kernel, X, X), atol=0.025)


def test_fourier_features_need_a_shift_invariant_kernel():
    with pytest.raises(ValueError, match="Nystroem takes any kernel"):
        RandomFourierFeatures(Linear()).fit(blobs()[0])


@given(st.integers(1, 3), st.floats(-3, 1), st.integers(0, 1000))
def test_nystroem_past_the_numerical_rank(d, log_gamma, seed):
    X = blobs(250, n_features=d, seed=seed)[0]
    features = Nystroem(gamma=10**log_gamma, n_components=250, random_state=seed).fit_transform(X)
    assert_allclose(features @ features.T, rbf_kernel(X, gamma=10**log_gamma), atol=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_nystroem_on_values_rounded_to_float32(seed):
    K = rbf_kernel(blobs(600, n_features=2)[0], gamma=0.1).astype(np.float32)
    features = Nystroem("precomputed", random_state=seed).fit_transform(K)
    assert np.abs(features @ features.T - K).max() < 2e-3


def test_nystroem_on_an_indefinite_kernel():
    X = np.abs(blobs(600)[0])
    with pytest.warns(UserWarning, match="not positive semi-definite"):
        features = Nystroem("sigmoid", random_state=0).fit_transform(X)
    K = sigmoid_kernel(X)
    assert np.linalg.norm(features @ features.T - K) < 0.03 * np.linalg.norm(K)
