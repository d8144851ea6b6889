"""The products that iterative solvers are built on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkernel import RBF, Linear, Polynomial
from fastkernel._binding import operator_on
from fastkernel._core import engine
from fastkernel.solvers.matrix import Matrix

from .helpers import counts, quick_rbf

pytestmark = pytest.mark.every_build


@given(
    st.integers(1, 1300),
    st.integers(1, 5),
    st.sampled_from([(3, 1), (40, 0.1), (2100, 0.003), (1500, 1)]),
    st.sampled_from(["rbf", "float32", "polynomial", "linear", "stored", "function"]),
    st.booleans(),
)
def test_products_equal_the_dense_matrix(n, k, shape, kind, hollow):
    n = n // 8 + 1 if shape[0] > 100 else n
    rng, X = np.random.default_rng(n), counts(n, *shape) / (shape[0] * shape[1]) ** 0.5
    kernel, K = {
        "polynomial": (Polynomial(2), (X @ X.T + 1) ** 2),
        "linear": (Linear(), X @ X.T),
        "stored": ("precomputed", quick_rbf(1)(X, X)),
        "function": (quick_rbf(1), quick_rbf(1)(X, X)),
    }.get(kind, (RBF(1), quick_rbf(1)(X, X)))
    operator = operator_on(kernel, K if kind == "stored" else X, 1, shiftable=False)
    operator = operator.rough() if kind == "float32" else operator
    rows = rng.permutation(n)[: n - n // 9]
    scales, vectors = rng.random(len(rows)) + 0.5, rng.normal(size=(len(rows), k))
    null = scales / np.linalg.norm(scales)
    sides = scales[:, None] * (np.eye(len(rows)) - np.outer(null, null))
    expected = sides.T @ (K - hollow * np.diag(K.diagonal()))[np.ix_(rows, rows)] @ sides
    one, three = (Matrix(operator.using(t), rows, scales, null, hollow) for t in (1, 3))
    tolerance = 1e-3 if kind == "float32" else 1e-10
    assert_allclose(one.times(vectors), expected @ vectors, atol=tolerance)
    assert_allclose(np.tril(one.dense()), np.tril(expected), atol=tolerance)
    assert_array_equal(one.times(vectors), three.times(vectors))


@given(st.integers(0, 9), st.integers(0, 60), st.integers(1, 4500))
def test_skinny_products(k, m, n):
    rng = np.random.default_rng(n)
    few, many, weights = (rng.normal(size=shape) for shape in ((k, n), (m, n), (k, m)))
    matrix = Matrix(operator_on(RBF(), np.ones((1, 1)), 2), np.arange(1))
    assert_allclose(matrix.dots(few, many), few @ many.T, atol=1e-10)
    assert_allclose(matrix.mix(weights, many), weights @ many, atol=1e-10)


@given(st.integers(1, 900), st.integers(0, 900), st.sampled_from([(3, 1), (40, 0.1)]))
def test_a_product_both_ways(m, n, shape):
    A, B, rng = counts(m, *shape), counts(n + 1, *shape, seed=1), np.random.default_rng(m)
    rows, weights = np.r_[:m, :n], rng.normal(size=(m + n, 2))
    operator, K = operator_on(RBF(1), A, 1), quick_rbf(1)(A, B)[:, :n]
    operator = operator.against(B)
    one, three = (operator.using(threads).both_ways(rows, weights, m) for threads in (1, 3))
    assert_allclose(one, np.r_[K @ weights[m:], K.T @ weights[:m]], atol=1e-10)
    assert_array_equal(one, three)


@given(st.integers(1, 70), st.floats(0, 1))
def test_a_symmetric_gather_fills_the_rows_that_are_present(n, missing):
    rng = np.random.default_rng(n)
    K, which = quick_rbf(1)(*[counts(90, 3, 1)] * 2), np.sort(rng.permutation(90)[:n])
    K, present, out = K + K.T, rng.random(n) >= missing, np.zeros((n, n))
    engine().gather_square(K, np.where(present, which, -1), which, out, 2)
    assert_array_equal(out[present], K[np.ix_(which[present], which)])
