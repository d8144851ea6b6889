"""Kernel PCA and CCA, against their eigenproblems."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import eigh, subspace_angles
from scipy.sparse import csr_array
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from fastkernel import RBF, KernelCCA, KernelPCA, Laplacian, Sigmoid, _checks

from .helpers import KERNELS, OFFSET, blobs, counts, quick_rbf
from .reference import naive_gram


def centred(K):
    return K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean()


def assert_top_eigenpairs(model, K):
    values, vectors, K = model.eigenvalues_, model.eigenvectors_, centred(K)
    assert_allclose(values, eigh(K)[0][::-1][: len(values)], atol=1e-9 * values[0])
    assert_allclose(K @ vectors, vectors * values, atol=2e-8 * values[0])
    assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-9)


@pytest.mark.parametrize("solver", ["dense", "arpack"])
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_kernel(kernel, solver):
    X = np.abs(blobs(90)[0])
    model = KernelPCA(3, kernel=kernel, eigen_solver=solver)
    components = model.fit_transform(X)
    assert_top_eigenpairs(model, naive_gram(kernel, X, X))
    assert_allclose(model.transform(X), components, atol=1e-7 * np.abs(components).max())


@pytest.mark.every_build
@given(st.integers(20, 420), st.integers(1, 8), st.sampled_from([0.003, 0.3, 30]), st.booleans())
def test_the_matrix_free_solver(n, k, gamma, repeated):
    X = np.random.default_rng(n).normal(size=(n, 1 + n % 5))
    X = X[np.arange(n) % 11] if repeated else X
    model = KernelPCA(k, kernel="rbf", gamma=gamma, eigen_solver="arpack").fit(X)
    assert_top_eigenpairs(model, naive_gram(RBF(gamma), X, X))


@pytest.mark.parametrize("seed", range(4))
def test_an_eigenvector_on_two_rows_cannot_hide(seed):
    X = np.random.default_rng(0).normal(size=(700, 8)) * 100
    X[7], X[300:400] = X[600], X[400:500] + 0.9
    model = KernelPCA(2, kernel="rbf", random_state=seed).fit(X)
    assert_top_eigenpairs(model, naive_gram(RBF(1 / 8), X, X))


def test_tied_eigenvalues_are_all_found():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    X = np.c_[np.cos(angles), np.sin(angles)]
    assert_top_eigenpairs(KernelPCA(6, kernel="rbf").fit(X), naive_gram(RBF(0.5), X, X))
    assert_top_eigenpairs(KernelPCA(6, kernel="precomputed").fit(np.eye(400)), np.eye(400))


@pytest.mark.parametrize("kind", ["dense", "sparse", "function", "precomputed"])
def test_equals_scikit_learn_with_its_signs(kind):
    X, new = counts(350, 30, 0.15), counts(20, 30, 0.15, seed=1)
    expected = decomposition.KernelPCA(4, kernel="rbf", gamma=0.2).fit(X).transform(new)
    rbf = quick_rbf(0.2)
    kernel, X, new = {
        "dense": ("rbf", X, new),
        "sparse": ("rbf", csr_array(X), csr_array(new)),
        "function": (rbf, X, new),
        "precomputed": ("precomputed", rbf(X, X), rbf(new, X)),
    }[kind]
    for seed in (0, 1):
        model = KernelPCA(4, kernel=kernel, gamma=0.2, random_state=seed).fit(X)
        assert_allclose(model.transform(new), expected, atol=1e-6)


def test_inverse_transform():
    X, options = blobs()[0], {"kernel": "rbf", "fit_inverse_transform": True, "alpha": 0.01}
    ours, theirs = (kind(9, **options).fit(X) for kind in (KernelPCA, decomposition.KernelPCA))
    assert_allclose(*(m.inverse_transform(m.transform(X + 0.1)) for m in (ours, theirs)), atol=1e-7)


def test_the_linear_kernel_is_pca_at_any_size_and_offset():
    X = np.round(blobs(60_000)[0] * 1024) / 1024 * [1, 2, 3, 4]
    found = KernelPCA().fit(X + OFFSET).transform(X[:99] + OFFSET)
    assert_allclose(np.abs(found), np.abs(decomposition.PCA().fit(X).transform(X[:99])), atol=1e-5)


def test_pca_failures_name_their_cause(monkeypatch):
    X = blobs(400)[0]
    with pytest.raises(ValueError, match="not positive semi-definite"):
        KernelPCA(kernel=Sigmoid()).fit(X[:50])
    with pytest.warns(ConvergenceWarning, match="after 1 passes"):
        KernelPCA(5, kernel="rbf", gamma=3, max_iter=1).fit(X)
    assert not KernelPCA(2, kernel="rbf").fit_transform(np.ones((400, 2))).any()
    monkeypatch.setattr(_checks, "usable_memory", lambda: 1e9)
    with pytest.raises(MemoryError, match=r"needs 60 GB.*n_components"):
        KernelPCA(kernel="rbf").fit(np.zeros((50_000, 1)))


def views(n, seed=0):
    rng = np.random.default_rng(seed)
    t = rng.uniform(-2, 2, n)
    X, Y = np.c_[t, rng.normal(size=(n, 2))], np.c_[t * t, np.sin(2 * t), rng.normal(size=n)]
    return X + 0.1 * rng.normal(size=X.shape), Y + 0.1 * rng.normal(size=Y.shape)


@pytest.mark.parametrize("n", [60, 350])
def test_cca_solves_its_eigenproblem(n):
    X, Y = views(n)
    model = KernelCCA(3, gamma=0.5, kernel_y=Laplacian(0.3), alpha=0.5, alpha_y=2).fit(X, Y)
    Kx, Ky = centred(naive_gram(RBF(0.5), X, X)), centred(naive_gram(Laplacian(0.3), Y, Y))
    Rx, Ry = np.linalg.solve(Kx + 0.5 * np.eye(n), Kx), np.linalg.solve(Ky + 2 * np.eye(n), Ky)
    u, v = model.transform(X, Y)
    top = np.sort(np.linalg.eigvals(Rx @ Ry).real)[:-4:-1]
    assert_allclose(Rx @ Ry @ u, u * top, atol=1e-6)
    assert_allclose(Ry @ Rx @ v, v * top, atol=1e-6)
    assert_allclose([u.mean(0), u.var(0) - 1, v.mean(0), v.var(0) - 1], 0, atol=1e-7)
    assert_allclose(model.correlations_, (u * v).mean(axis=0), atol=1e-7)
    assert_allclose(
        model.set_output(transform="pandas").score(X, Y), model.correlations_.mean(), atol=1e-7
    )


@pytest.mark.parametrize("n", [100, 20_000])
def test_linear_cca_is_ordinary_cca(n):
    X, Y = views(n)
    X = np.c_[X, np.ones(n)] * [1, 1e8, 0.1, 1] + [1e6, 0, 0, 0]
    model = KernelCCA(4, kernel="linear", alpha=0).fit(X, Y)
    angles = subspace_angles((X - X.mean(axis=0))[:, :3] / [1, 1e8, 1], Y - Y.mean(axis=0))
    assert_allclose(model.correlations_, np.append(np.cos(angles)[::-1], 0), atol=1e-6)


def test_low_rank_cca_and_other_kinds_of_kernel():
    (X, Y), new = views(500), views(200, seed=1)
    exact, rbf = KernelCCA(gamma=0.3).fit(X, Y), quick_rbf(0.3)
    assert exact.score(*new) > 0.9 > 2 * KernelCCA(kernel="linear").fit(X, Y).score(*new)
    few = KernelCCA(gamma=0.3, n_centers=150).fit(X, Y)
    assert len(few.x_centers_) == 150
    assert_allclose(few.transform(*new), exact.transform(*new), atol=0.05)
    mixed = KernelCCA(kernel="precomputed", kernel_y=rbf).fit(rbf(X, X), Y)
    assert_allclose(mixed.transform(rbf(new[0], X), new[1]), exact.transform(*new), atol=1e-5)


def test_degenerate_cca():
    X, Y = views(50)
    for kernel, constant in (("rbf", np.ones(50)), ("linear", np.zeros(50))):
        assert not KernelCCA(kernel=kernel).fit(X, constant).correlations_.any()
    with pytest.raises(ValueError, match="kernel on y is not positive"):
        KernelCCA(kernel_y=Sigmoid(1, -1)).fit(X, Y)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        KernelCCA().fit(X, Y[1:])
    with pytest.raises(ValueError, match="y has 2 features, but 3"):
        KernelCCA().fit(X, Y).transform(X, Y[:, :2])
