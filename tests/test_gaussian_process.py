"""Gaussian processes, against scikit-learn and against finite differences."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.sparse import csr_array
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import (
    RBF,
    ConstantKernel,
    DotProduct,
    ExpSineSquared,
    Matern,
    WhiteKernel,
)

from fastkernel import Gaussian, GaussianProcessRegressor, _checks
from fastkernel.solvers import likelihood

from .helpers import KERNELS, OFFSET, blobs, curve, quick_rbf

SCALES = [1.0, 2.0, 0.7, 3.0]
THEIRS = [
    2.0 * RBF(1.5) + WhiteKernel(0.1),
    RBF(SCALES) * ConstantKernel(0.5),
    *(Matern(scale, nu=nu) for nu in (0.5, 1.5, 2.5, np.inf) for scale in (1.3, SCALES)),
    DotProduct(0.5) ** 2 + ConstantKernel(3, "fixed") * RBF(2, "fixed"),
    (RBF() + WhiteKernel()) * (DotProduct() + Matern(SCALES)),
]


@pytest.fixture(autouse=True)
def _several_strips(monkeypatch):
    monkeypatch.setattr(likelihood, "STRIP_ROWS", 16)


def both(kernel, X, y, **options):
    kinds = GaussianProcessRegressor, gaussian_process.GaussianProcessRegressor
    return [kind(kernel, **options).fit(X, y) for kind in kinds]


@pytest.mark.parametrize("kernel", THEIRS, ids=repr)
def test_equals_scikit_learn(kernel):
    X, new = blobs(60)[0], blobs(9, seed=1)[0]
    X[5] = X[4]
    y, alpha = np.c_[curve(X), 50 + 9 * X[:, 2]], np.linspace(0.01, 0.1, 60)
    ours, theirs = both(kernel, X, y, alpha=alpha, optimizer=None, normalize_y=True)
    for option in ("return_std", "return_cov"):
        for found, expected in zip(
            *(m.predict(new, **{option: True}) for m in (ours, theirs)), strict=True
        ):
            assert_allclose(found, expected, rtol=1e-7, atol=1e-9)
    for name in ("L_", "alpha_", "y_train_", "log_marginal_likelihood_value_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)
    found, expected = (m.log_marginal_likelihood(kernel.theta + 0.2, True) for m in (ours, theirs))
    assert_allclose(np.append(*found), np.append(*expected), rtol=1e-7, atol=1e-8)
    assert ours.kernel_ == kernel


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_gradients_of_our_kernels(kernel):
    X = np.abs(blobs(50)[0]) / 4
    model = GaussianProcessRegressor(kernel, noise=200.0, optimizer=None).fit(X, 30 * curve(X))
    names = ("gamma", "sigma", "length_scale", "scale")
    size = 1 + sum(key.split("__")[-1] in names for key in kernel.get_params())
    theta = np.append(np.linspace(-1, -0.5, size - 1), 5)
    _, gradient = model.log_marginal_likelihood(theta, eval_gradient=True)
    assert_allclose(gradient, approx_fprime(theta, model.log_marginal_likelihood, 1e-6), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*close to the specified upper")
def test_tuning_finds_the_features_that_matter():
    X = blobs(150)[0]
    kernel = ConstantKernel() * RBF(np.ones(4)) + WhiteKernel()
    ours, theirs = both(kernel, X, curve(X), n_restarts_optimizer=1, random_state=0)
    assert ours.log_marginal_likelihood_value_ >= theirs.log_marginal_likelihood_value_ - 1e-3
    scales = ours.kernel_.k1.k2.length_scale
    assert scales[:2].max() < scales[2:].min()
    assert_allclose(ours.kernel_.k2.noise_level, 0.01, rtol=0.4)
    assert_allclose(kernel.theta, 0)


def test_every_kind_of_kernel():
    X = blobs(80)[0]
    y = curve(X)
    tuned = GaussianProcessRegressor(1.0 * Gaussian(), noise=1.0).fit(X, y)
    same = GaussianProcessRegressor(1.0 * RBF() + WhiteKernel()).fit(csr_array(X), y)
    found = tuned.kernel_.scale, tuned.kernel_.kernel.sigma, tuned.noise_
    assert_allclose(found, np.exp(same.kernel_.theta), rtol=1e-4)
    assert_allclose(tuned.predict(X, True), pickle.loads(pickle.dumps(same)).predict(X, True), 1e-3)
    expected = GaussianProcessRegressor(RBF(2**0.5, "fixed"), noise=1.0).fit(X, y)
    K = quick_rbf(0.25)(X, X)
    function = GaussianProcessRegressor(quick_rbf(0.25), noise=1.0).fit(X, y)
    assert_allclose(function.predict(X, True), expected.predict(X, True), atol=1e-6)
    stored = GaussianProcessRegressor("precomputed", noise=1.0).fit(K, y)
    assert_allclose(stored.predict(K[:7]), expected.predict(X[:7]), atol=1e-6)
    with pytest.raises(ValueError, match="only the mean"):
        stored.predict(K, return_std=True)
    assert GaussianProcessRegressor("rbf", noise=1.0).fit(X, y).kernel_.gamma != 0.25


def test_strings():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = GaussianProcessRegressor(shared_letters, alpha=1e-6).fit(["ab", "bc", "c"], [3, 6, 4])
    mean, std = model.predict(["a", "d"], return_std=True)
    assert_allclose([mean, std], [[1, 0], [0, 1]], atol=0.01)


@pytest.mark.parametrize("fitted", [False, True])
def test_samples_have_the_mean_and_covariance(fitted):
    X, new = blobs(30)[0], blobs(4, seed=2)[0][[0, 1, 2, 3, 3]]
    model = GaussianProcessRegressor(RBF(2), optimizer=None, normalize_y=True, n_targets=2)
    if fitted:
        model.fit(X, np.c_[curve(X), 2 * X[:, 0]])
    (mean, covariance), draws = model.predict(new, return_cov=True), model.sample_y(new, 40_000)
    for k in range(2):
        size = covariance[..., k].max()
        assert_allclose(draws[:, k].mean(axis=1), mean[:, k], atol=0.03 * size**0.5)
        assert_allclose(np.cov(draws[:, k]), covariance[..., k], atol=0.03 * size)
    assert_allclose(draws[3], draws[4], atol=1e-6)


def test_far_from_the_origin():
    X = np.round(blobs(60)[0] * 1024) / 1024
    kernel, far = RBF(SCALES) + WhiteKernel(), X + OFFSET
    near, away = (
        GaussianProcessRegressor(kernel, optimizer=None).fit(rows, curve(X)) for rows in (X, far)
    )
    assert_allclose(away.predict(far, True), near.predict(X, True), atol=1e-10)
    gradients = (m.log_marginal_likelihood(kernel.theta, True)[1] for m in (near, away))
    assert_allclose(*gradients, atol=1e-9)


@pytest.mark.native
def test_gradients_need_one_matrix(monkeypatch):
    monkeypatch.setattr(likelihood, "STRIP_ROWS", 128)
    X = blobs(1200, n_features=20)[0]
    kernel = ConstantKernel() * Matern(np.ones(20)) + WhiteKernel()
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(X, curve(X))
    tracemalloc.start()
    model.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 8 * len(X) ** 2


def test_errors_name_their_cause(monkeypatch):
    X, y = blobs(20)
    for kernel, message in [
        (RBF() + ExpSineSquared(), r"ExpSineSquared\(.* cannot be translated"),
        (Matern(nu=1.0), r"Matern\(.*nu=1\) cannot be translated"),
        (RBF([1, 2]), "2 length scales, but X has 4"),
        (RBF(-1), "length_scale must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            GaussianProcessRegressor(kernel).fit(X, y)
    GaussianProcessRegressor(ExpSineSquared().__call__, alpha=9).fit(X, y)
    with pytest.raises(np.linalg.LinAlgError, match=r"positive definite.*alpha"):
        GaussianProcessRegressor(alpha=0).fit(np.ones((9, 1)), y[:9])
    with pytest.warns(ConvergenceWarning, match="noise_level is close to the specified lower"):
        GaussianProcessRegressor(RBF(3, "fixed") + WhiteKernel(2, (1, 9))).fit(X, y)
    monkeypatch.setattr(_checks, "usable_memory", lambda: 1e9)
    with pytest.raises(MemoryError, match=r"needs 20 GB.*KernelRidge"):
        GaussianProcessRegressor().fit(np.zeros((50_000, 1)), np.zeros(50_000))
