"""Small data sets and checks that several test files use."""

import os
import subprocess
import sys
import textwrap

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from fastkernel import kernels

from .reference import certify, certify_single

OFFSET = np.array([1.7e9, 0, 0, 0])  # a column of Unix times
KERNELS = [
    kernels.Linear(),
    kernels.Polynomial(),
    kernels.Polynomial(2, 0.3, -0.5),
    kernels.Sigmoid(0.02, -0.3),
    kernels.Cosine(),
    kernels.RBF(0.3),
    kernels.RBF(40.0),
    kernels.Gaussian(1.5),
    kernels.Exponential(1.2),
    kernels.Laplacian(0.2),
    kernels.Chi2(0.4),
    kernels.AdditiveChi2(),
    kernels.Matern(2.0, 0.5),
    kernels.Matern(2.0, 1.5),
    kernels.Matern(2.0, 2.5),
    0.5 * kernels.RBF(0.2) + kernels.Linear() * kernels.Laplacian(0.1),
    kernels.Matern() * (kernels.Cosine() + 2 * kernels.Chi2()),
]


def blobs(n=120, n_classes=2, shift=3.0, n_features=4, seed=0):
    """Standard normal columns, with each class shifted along its own axis. Sorted by class."""
    y = np.arange(n) * n_classes // n
    X = np.random.default_rng(seed).normal(size=(n, n_features))
    X[np.arange(n), y % n_features] += shift * (1 + y // n_features)
    return X, y


def curve(X, noise=0.1):
    """Regression targets for these rows."""
    return np.sin(X[:, 0]) + 0.3 * X[:, 1] + noise * np.random.default_rng(1).normal(size=len(X))


def quick_rbf(gamma):
    return lambda A, B: rbf_kernel(A.astype(float), B.astype(float), gamma=gamma)


def counts(n, n_features, density, seed=0):
    """Non-negative, mostly zero values, with a row of zeros and two rows that nearly coincide."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, n_features)) * (rng.random((n, n_features)) < density)
    if n > 3:
        X[0], X[2] = 0, X[1] * (1 + 1e-6)
    return X


def assert_optimal(model, X, y, kernel, sample_weight=1.0):
    if hasattr(model, "classes_"):
        found = certify(model, X, y, kernel, sample_weight)
    else:
        found = certify_single(model, X, y if hasattr(model, "C") else None, kernel, sample_weight)
    assert found.gap.max() <= model.tol
    assert found.infeasibility.max() < 1e-10
    np.testing.assert_allclose(model.kkt_gap_, found.gap, atol=model.tol / 20)
    return found


def assert_same_form(found, expected, *tolerances, **options):
    """Close, and of the same shape and type."""
    assert (np.shape(found), np.result_type(found)) == (
        np.shape(expected),
        np.result_type(expected),
    )
    np.testing.assert_allclose(found, expected, *tolerances, **options)


def assert_same_bits(one, other):
    for name in ("support_", "dual_coef_", "intercept_", "kkt_gap_", "n_iter_"):
        first, second = getattr(one, name), getattr(other, name)
        first, second = (x.toarray() if hasattr(x, "toarray") else x for x in (first, second))
        np.testing.assert_array_equal(first, second, name)


def run_python(code, **environment):
    """Run code in a new process. A variable set to None is removed."""
    variables = {key: value for key, value in (os.environ | environment).items() if value}
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=variables,
        capture_output=True,
        text=True,
        timeout=120,
    )
