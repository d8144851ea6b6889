"""Spectral clustering, against its eigenproblem and against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from scipy.sparse import block_diag, csr_array
from sklearn import cluster
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, pairwise_distances

from fastkernel import Laplacian, SpectralClustering
from fastkernel.solvers import graph

from .helpers import blobs, quick_rbf


def assert_embeds(model):
    """The columns are the top eigenvectors of D⁻¹A, to each row's own precision."""
    A, E = model.affinity_matrix_, model.embedding_
    A = A.toarray() if hasattr(A, "toarray") else A
    np.fill_diagonal(A, 0)
    degrees = A.sum(axis=1)
    top = eigh(A / np.sqrt(degrees) / np.sqrt(degrees)[:, None], eigvals_only=True)[::-1]
    assert_allclose(model.eigenvalues_, top[: E.shape[1]], atol=1e-8)
    assert_allclose(A @ E / degrees[:, None], E * model.eigenvalues_, atol=1e-5 * np.abs(E).max())
    assert_allclose(E.T * degrees @ E, np.eye(E.shape[1]), atol=1e-6)


@pytest.mark.parametrize("n", [100, 500])
@pytest.mark.parametrize("assign", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize("affinity", ["rbf", "nearest_neighbors"])
def test_equals_scikit_learn(affinity, assign, n):
    X, _ = blobs(n, n_classes=3)
    options = {"affinity": affinity, "gamma": 0.3, "assign_labels": assign, "random_state": 0}
    ours, theirs = (
        k(3, **options).fit(X) for k in (SpectralClustering, cluster.SpectralClustering)
    )
    assert_embeds(ours)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.98


@pytest.mark.parametrize("thin", [0, 99])
def test_both_sparse_solvers(thin, monkeypatch):
    monkeypatch.setattr(graph, "THIN", thin)
    X = np.r_[blobs(300, n_classes=3)[0], blobs(200)[0] + 50]
    assert_embeds(SpectralClustering(6, affinity="nearest_neighbors").fit(X))


@pytest.mark.every_build
@pytest.mark.parametrize("gamma", [0.01, 1, 4])
def test_wide_and_narrow_kernels_with_an_outlier(gamma):
    X = blobs(450, n_classes=3)[0]
    X[0] = 5
    assert_embeds(SpectralClustering(5, gamma=gamma, n_init=1, random_state=0).fit(X))


def test_every_kind_of_affinity():
    X, y = make_moons(400, noise=0.05, random_state=0)
    K = quick_rbf(40)(X, X)
    for affinity, data in [
        (Laplacian(25), X),
        (quick_rbf(40), X),
        ("precomputed", K),
        ("precomputed", K - np.eye(400) * K),
        ("precomputed", csr_array(K * (K > 0.01))),
        ("precomputed_nearest_neighbors", pairwise_distances(X)),
    ]:
        model = SpectralClustering(2, affinity=affinity, n_init=1, random_state=0)
        assert adjusted_rand_score(y, model.fit_predict(data)) == 1
    with pytest.warns(UserWarning, match="not symmetric"):
        labels = SpectralClustering(2, affinity="precomputed").fit_predict(np.triu(K))
    assert adjusted_rand_score(y, labels) == 1


@pytest.mark.parametrize("size", [20, 120])
@pytest.mark.parametrize("sparse", [False, True])
def test_disconnected_graphs(sparse, size):
    sizes = [size, size + 9, size - 5, 4]
    A, parts = (
        block_diag([*(csr_array(np.ones((m, m))) for m in sizes), [[1]]], "csr"),
        np.arange(4),
    )
    A, parts = A if sparse else A.toarray(), parts.repeat(sizes)
    labels = SpectralClustering(4, affinity="precomputed", random_state=0).fit_predict(A)
    assert adjusted_rand_score(parts, labels[:-1]) == 1
    with pytest.warns(UserWarning if sparse else ConvergenceWarning, match="connected"):
        labels = SpectralClustering(2, affinity="precomputed", random_state=0).fit_predict(A)
    assert len(set(zip(parts, labels[:-1], strict=True))) == 4
    assert len(set(labels)) == 2


def test_errors_name_their_cause():
    X = blobs()[0]
    for options, data, message in [
        ({"affinity": "linear"}, X - X.mean(axis=0), "cannot be negative"),
        ({"affinity": "precomputed"}, -np.ones((9, 9)), "cannot be negative"),
        ({"gamma": 1e9}, X, "All affinities between rows are 0"),
        ({}, X[:5], "need at least 8"),
        ({"affinity": "knn"}, X, "affinity must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            SpectralClustering(**options).fit(data)
