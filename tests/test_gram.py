import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import pairwise

import fastkernel
from fastkernel import gram, gram_matvec
from fastkernel.kernels import RBF, Cosine, Exponential, Laplacian, Linear, Polynomial, Sigmoid

from .helpers import KERNELS, blobs, counts
from .reference import naive_gram

LAYOUTS = {"dense": (7, 1.0), "long": (150, 1.0), "narrow": (40, 0.15), "wide": (3000, 0.004)}


def assert_accurate(actual, expected, dtype, ulps=40):
    assert actual.dtype == dtype
    assert_allclose(actual, expected, 0, ulps * np.finfo(dtype).eps * np.abs(expected).max())


@pytest.mark.every_build
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_kernel_matches_its_formula(layout, dtype):
    X = counts(67, *LAYOUTS[layout]).astype(dtype)
    Y = counts(29, *LAYOUTS[layout], seed=1).astype(dtype)
    v = np.random.default_rng(0).random((29, 3)).astype(dtype)
    for kernel in KERNELS:
        expected, own = naive_gram(kernel, X, Y), gram(X, kernel=kernel)
        assert_accurate(gram(X, Y, kernel), expected, dtype)
        assert_accurate(own, naive_gram(kernel, X, X), dtype)
        assert_accurate(gram_matvec(X, Y, v, kernel), expected @ v, dtype)
        assert_accurate(gram_matvec(X, Y, v[:, 0], kernel), expected @ v[:, 0], dtype)
        assert_array_equal(gram(sparse.csr_array(X), kernel=kernel), own)


@pytest.mark.every_build
@given(
    st.integers(1, 900),
    st.integers(1, 300),
    st.sampled_from([(1, 1.0), (3, 1.0), (90, 1.0), (1300, 1.0), (200, 0.2), (5000, 0.08)]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_any_shape_is_tiled_correctly(n, m, layout, dtype, swap):
    # Small whole numbers have exact products, so any slip shows.
    X, Y = (np.ceil(3 * counts(k, *layout, seed=k)).astype(dtype) for k in (n, m))
    X, Y = (Y, X) if swap else (X, Y)
    assert_array_equal(gram(X, Y, "linear"), X @ Y.T)
    assert_array_equal(gram(X, kernel="linear"), X @ X.T)
    v = np.arange(len(Y)) % 3 - 1.0
    assert_array_equal(gram_matvec(X, Y, v, "linear"), X @ (Y.T @ v))


@pytest.mark.every_build
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_exp_and_tanh_are_accurate_over_their_range(dtype):
    eps, zero, one = np.finfo(dtype).eps, np.zeros((1, 1), dtype), np.ones((1, 1), dtype)
    x = np.geomspace(1e-8, 2000, 4000).astype(dtype)[:, None]
    exact = np.exp(-x.astype(float))
    error = np.abs(gram(x, zero, Laplacian()) - exact)
    assert (error <= eps * (2 + x) * exact + 2 * np.finfo(dtype).tiny).all()
    x = np.r_[x, -x]
    assert_allclose(gram(x, one, Sigmoid(1, 0)), np.tanh(x.astype(float)), 5 * eps)


@pytest.mark.parametrize("kernel", [RBF(0.5), Exponential(), Laplacian()])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1.7e9), (np.float32, 5000)])
@pytest.mark.parametrize("padding", [0, 60])
def test_far_from_the_origin(kernel, dtype, offset, padding):
    X = np.pad(blobs()[0] + [offset, 0, 0, 0], ((0, 0), (0, padding))).astype(dtype)
    assert_accurate(gram(X, X.copy(), kernel), naive_gram(kernel, X, X), dtype)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_float32_values_whose_squares_leave_its_range(scale):
    X = (blobs()[0] * scale).astype(np.float32)
    for kernel in (RBF(0.1 / scale**2), Cosine()):
        assert_accurate(gram(X, kernel=kernel), naive_gram(kernel, X, X), np.float32)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("linear_kernel", {}),
        ("cosine_similarity", {}),
        ("polynomial_kernel", {}),
        ("polynomial_kernel", {"degree": 2.5, "gamma": 0.2, "coef0": 2}),
        ("sigmoid_kernel", {}),
        ("rbf_kernel", {}),
        ("rbf_kernel", {"gamma": 2}),
        ("laplacian_kernel", {}),
        ("chi2_kernel", {}),
        ("additive_chi2_kernel", {}),
    ],
)
def test_pairwise_functions_match_scikit_learn(name, params):
    X, Y = counts(20, 6, 0.8), counts(9, 6, 0.8, seed=1)
    ours, theirs = getattr(fastkernel, name), getattr(pairwise, name)
    assert_allclose(ours(X, Y, **params), theirs(X, Y, **params), atol=1e-13)
    assert_allclose(ours(X.tolist(), **params), theirs(X, **params), atol=1e-13)


def test_sparse_output():
    X = sparse.csr_matrix(counts(20, 50, 0.05))
    result = fastkernel.linear_kernel(X, dense_output=False)
    assert isinstance(result, sparse.csr_matrix)
    assert_allclose(result.toarray(), (X @ X.T).toarray())


def test_containers_and_dtypes():
    X = np.random.default_rng(0).integers(0, 255, (30, 5)).astype(np.uint8)
    expected = naive_gram(Linear(), X, X)
    forms = [X, np.asfortranarray(X), pd.DataFrame(X), X.astype(object), sparse.coo_array(X)]
    forms += [X.astype(">f8"), np.repeat(X, 2, axis=1)[:, ::2].astype(np.float16)]
    for form in forms:
        assert_array_equal(gram(form, kernel="linear"), expected)
        assert_array_equal(gram(form, sparse.csc_matrix(X), "linear"), expected)


def test_function_is_asked_for_blocks_in_the_right_order():
    words, others, asked = ["a" * (k % 7) for k in range(1200)], ["a", "abc", ""] * 300, []

    def kernel(A, B, weight=1):
        asked.append(len(A) * len(B))
        return np.add.outer([weight * len(a) for a in A], [len(b) for b in B])

    expected, v = kernel(words, others, 10), np.arange(900.0)
    asked.clear()
    assert_array_equal(gram(words, others, kernel, weight=10), expected)
    assert_array_equal(gram_matvec(words, others, v, kernel, weight=10), expected @ v)
    assert max(asked) < expected.size / 3


def test_precomputed():
    K = counts(5, 8, 1.0)
    assert_array_equal(gram(K, np.zeros((8, 2)), "precomputed"), K)
    assert_allclose(gram_matvec(K, None, np.ones(8), "precomputed"), K.sum(axis=1))


def test_matvec_does_not_store_the_matrix():
    X = blobs(6000)[0]
    tracemalloc.start()
    gram_matvec(X, None, np.ones(6000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 20


@pytest.mark.native
def test_threads_change_no_bit():
    X, v = blobs(1500, n_features=70)[0].astype(np.float32), np.linspace(-1, 1, 1500, dtype="f4")
    for n_jobs in (2, 5):
        assert_array_equal(gram(X, n_jobs=n_jobs), gram(X, n_jobs=1))
        assert_array_equal(gram_matvec(X, X, v, n_jobs=n_jobs), gram_matvec(X, X, v, n_jobs=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gram([[np.nan]]), "X contains NaN"),
        (lambda: gram(np.ones((1, 1), "f4"), np.full((1, 1), np.inf, "f4")), "Y contains infinity"),
        (lambda: gram([[1e200]]), "X contains values too large"),
        (lambda: gram([[1e100]], kernel=Polynomial()), "overflow"),
        (lambda: gram([[1.0], [-3.0]], kernel=Polynomial(1.5)), "fractional degree"),
        (lambda: gram([[-1.0]], kernel="chi2"), "X contains negative"),
        (lambda: gram([1.0, 2.0]), "2-D"),
        (lambda: gram(np.empty((0, 2))), "at least one row"),
        (lambda: gram([["a"]]), "real numbers"),
        (lambda: gram([[1j]]), "real numbers"),
        (lambda: gram([[1.0]], [[1.0, 2.0]]), "Y has 2 features"),
        (lambda: gram([[1.0]], kernel="rfb"), "kernel must be"),
        (lambda: gram([[1.0]], kernel=RBF), "kernel must be"),
        (lambda: gram([[1.0]], degree=2), "no parameter 'degree'"),
        (lambda: gram([[1.0]], n_jobs=0), "n_jobs"),
        (lambda: gram([[1.0], [2.0]], kernel=lambda a, b: 1.0), "must return a matrix"),
        (lambda: gram_matvec([[1.0]], None, [1.0, 2.0]), "v must have shape"),
        (lambda: gram_matvec([[1.0]], None, [np.nan]), "v contains NaN"),
        (lambda: gram(sparse.csr_array(([1.0], [99], [0, 1]), shape=(1, 30))), "ind"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
