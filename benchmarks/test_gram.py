"""Gram matrices against sklearn.metrics.pairwise and, for many features, a bare matmul."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import pairwise

import fastkernel

from .conftest import OURS

ROWS = 6000
LIBRARIES = {OURS: fastkernel, "scikit-learn": pairwise}
each_dtype = pytest.mark.parametrize("dtype", ["float64", "float32"])
each_kernel = pytest.mark.parametrize("kernel", ["rbf", "polynomial"])


def time_gram(measure, table, kernel, features, dtype, side):
    X, Y = np.random.default_rng(0).normal(size=(2, ROWS, features)).astype(dtype)
    name = f"{kernel}, {features} features, {dtype}"
    if side not in LIBRARIES:
        measure(table, name, side, lambda: X @ Y.T)
        return
    call = partial(getattr(LIBRARIES[side], f"{kernel}_kernel"), X, Y)
    matrix, checks = measure(table, name, side, call)
    exact = getattr(pairwise, f"{kernel}_kernel")(X[:200].astype(float), Y.astype(float))
    error = np.abs(matrix[:200] - exact).max() / np.abs(exact).max()
    checks["error"] = f"{error:.0e}"
    assert error < 50 * np.finfo(dtype).eps


@pytest.mark.parametrize("side", LIBRARIES)
@pytest.mark.parametrize("features", [8, 32, 128])
@each_kernel
@each_dtype
def test_gram(measure, dtype, kernel, features, side):
    time_gram(measure, "Gram matrix: ms (error)", kernel, features, dtype, side)


@pytest.mark.parametrize("side", [OURS, "X @ Y.T"])
@each_kernel
@each_dtype
def test_wide_gram(measure, dtype, kernel, side):
    time_gram(measure, "Gram matrix against a matmul: ms (error)", kernel, 784, dtype, side)
