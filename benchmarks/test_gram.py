"""Gram matrices against sklearn.metrics.pairwise and, for many features, a bare matmul."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import pairwise

import fastkernel

from .conftest import OURS

ROWS = 6000
each_dtype = pytest.mark.parametrize("dtype", ["float64", "float32"])
each_kernel = pytest.mark.parametrize("kernel", ["rbf", "polynomial"])


def time_gram(compare, table, kernel, features, dtype, peer):
    X, Y = np.random.default_rng(0).normal(size=(2, ROWS, features)).astype(dtype)
    ours, theirs = (getattr(library, f"{kernel}_kernel") for library in (fastkernel, pairwise))
    peers = {"scikit-learn": partial(theirs, X, Y), "X @ Y.T": lambda: X @ Y.T}
    name = f"{kernel}, {features} features, {dtype}"
    checks = compare(table, name, {OURS: partial(ours, X, Y), peer: peers[peer]})

    exact = theirs(X[:200].astype(float), Y.astype(float))
    error = np.abs(ours(X, Y)[:200] - exact).max() / np.abs(exact).max()
    checks[OURS]["error"] = f"{error:.0e}"
    assert error < 50 * np.finfo(dtype).eps


@pytest.mark.parametrize("features", [8, 32, 128])
@each_kernel
@each_dtype
def test_gram(compare, dtype, kernel, features):
    time_gram(compare, "Gram matrix: ms (error)", kernel, features, dtype, "scikit-learn")


@each_kernel
@each_dtype
def test_wide_gram(compare, dtype, kernel):
    time_gram(compare, "Gram matrix against a matmul: ms (error)", kernel, 784, dtype, "X @ Y.T")
