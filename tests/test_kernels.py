import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.model_selection import GridSearchCV

from fastkernel import SVC
from fastkernel._core import Metric, Weights
from fastkernel.kernels import (
    RBF,
    AdditiveChi2,
    Gaussian,
    Linear,
    Matern,
    Polynomial,
    Scaled,
    Sigmoid,
    Sum,
)
from fastkernel.kernels._computed import bind_steps
from fastkernel.serving import Expansion

from .helpers import KERNELS, blobs, counts
from .reference import naive_gram


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_contract(kernel):
    X = counts(40, 5, 0.8)
    K = kernel(X)
    assert_allclose(K, K.T, 1e-14)
    if not isinstance(kernel, (Sigmoid, AdditiveChi2)) and getattr(kernel, "coef0", 0) >= 0:
        assert np.linalg.eigvalsh(K)[0] > -1e-12 * K.max()
    for twin in (clone(kernel), pickle.loads(pickle.dumps(kernel))):
        assert twin == kernel
        assert twin is not kernel
        assert_array_equal(twin(X), K)


@pytest.mark.every_build
@pytest.mark.parametrize(("features", "density"), [(2, 1.0), (300, 1.0), (60, 0.2), (3000, 0.02)])
@pytest.mark.parametrize("scale", [0.05, 1.0, 30.0])
def test_float32_stays_within_its_error_bound(features, density, scale):
    X, rows = counts(50, features, density) * scale, np.arange(50)
    for kernel in KERNELS:
        if (rough := bind_steps(kernel.steps(), X).rough()) is not None:
            left, right, size = rough.errors()
            exact = naive_gram(kernel, X, X)
            assert (np.abs(rough.block(rows, rows) - exact) <= left[:, None] + right).all(), kernel
            assert np.abs(exact).max() <= size * (1 + 1e-5)


@pytest.mark.every_build
@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize("length", [15, 30, 1e4])
def test_a_few_long_rows_keep_the_quick_formula_and_their_accuracy(density, length):
    X, kernel, rows = counts(300, 37, density), RBF(0.5), np.arange(300)
    X[10::20, 5] += length  # close to each other, where expanding the square would cancel
    operator, exact = bind_steps(kernel.steps(), X), naive_gram(kernel, X, X)
    assert operator.plan[0].metric == Metric.EXPANDED_SQUARED
    assert_allclose(operator.block(rows, rows), exact, 0, 5e-14)
    assert_allclose(kernel(X), exact, 0, 1e-14)
    left, right, _ = operator.rough().errors()
    assert (np.abs(operator.rough().block(rows, rows) - exact) <= left[:, None] + right).all()
    model = Expansion(operator, Weights(np.ones(300)), np.zeros(1))
    for row in (9, 10):
        assert_allclose(model.scores(X[[row]], 1)[0], exact[row].sum(), 1e-13)


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5])
def test_matern_is_scikit_learns(nu):
    X = blobs(30)[0]
    assert_allclose(Matern(1.7, nu)(X), gp.Matern(1.7, nu=nu)(X), 1e-13)


def test_default_polynomial():
    assert Polynomial(2)([[1, 2]], [[3, 4]]) == (11 + 1) ** 2


def test_algebra():
    assert np.float64(2) * RBF() == RBF() * 2 == Scaled(RBF(), 2)
    with pytest.raises(ValueError, match="scale must be"):
        -1 * RBF()
    with pytest.raises(TypeError):
        RBF() + np.dot


def test_nested_parameters():
    kernel = RBF() + Linear()
    kernel.set_params(k2__sigma=3.0, k2=Gaussian(), k1__gamma=2.0)
    assert kernel == Sum(RBF(2.0), Gaussian(3.0))
    assert kernel.get_params()["k2__sigma"] == 3.0
    with pytest.raises(ValueError, match="no parameter 'sigma'"):
        kernel.set_params(sigma=1)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(RBF, "gamma", -1), (RBF, "gamma", "scale"), (Gaussian, "sigma", 0), (Matern, "nu", 2)],
)
def test_invalid_parameters(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})
    with pytest.raises(ValueError, match=name):
        SVC(kernel=kind().set_params(**{name: value})).fit(*blobs())


def test_grid_search():
    search = GridSearchCV(SVC(kernel=Gaussian()), {"kernel__sigma": [0.01, 2.0]}).fit(*blobs())
    assert search.best_estimator_.kernel == Gaussian(2.0)


def test_changing_a_kernel_does_not_change_a_fitted_model():
    X, y = blobs()
    model = SVC(kernel=Gaussian()).fit(X, y)
    before = model.decision_function(X)
    assert_array_equal(model.set_params(kernel__sigma=9.0).decision_function(X), before)
