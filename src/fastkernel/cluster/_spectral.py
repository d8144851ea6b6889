"""Spectral clustering."""

import math
import warnings
from typing import Any, Self

import numpy as np
from scipy.sparse import vstack
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import k_means
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted, check_random_state, check_symmetric

from .._binding import check_items, operator_on, pairwise_kernel
from .._checks import check_memory, check_number, check_option, spare_memory, user_level
from .._core import Array, thread_count
from .._progress import progress_bar
from .._validation import all_or_nothing, check_features
from ..kernels._builtin import NAMES
from ..kernels._data import check_finite, chunks, is_sparse
from ..kernels._gram import is_function
from ..kernels._operator import Operator
from ..kernels._supplied import count
from ..solvers.eigen import Eigenpairs
from ..solvers.graph import graph_embedding, kernel_embedding
from ._labels import by_pivoted_rows, by_rotation

TOL = 1e-8
QUERY_WORK = 4 * 10**9  # multiply-adds
NEIGHBOURS = {"nearest_neighbors": "minkowski", "precomputed_nearest_neighbors": "precomputed"}


class SpectralClustering(ClusterMixin, BaseEstimator):
    """Clusters in the top eigenvectors of a normalised affinity matrix, which need not be stored.

    Parameters
    ----------
    n_clusters : int, default=8
    affinity : any kernel, "nearest_neighbors" or "precomputed_nearest_neighbors", default="rbf"
        A "precomputed" one can be sparse.
    eigen_tol : float or "auto", default="auto"
        The largest ‖Av − λv‖ / λ accepted; "auto" and 0 stand for 10⁻⁸.
    eigen_solver : None, "arpack", "lobpcg" or "amg"
        All give the same result: the solver is chosen from the affinity and its size.
    n_components, random_state, n_init, gamma, n_neighbors, assign_labels, degree, coef0
        As in scikit-learn.
    kernel_params, cache_size, verbose, n_jobs
        As for `KernelRidge`.

    Attributes
    ----------
    labels_ : array of shape (n_samples,)
    embedding_ : array of shape (n_samples, n_components)
    eigenvalues_ : array of shape (n_components,)
        Of the normalised affinity. Each part of a disconnected graph has a 1.
    affinity_matrix_
        For a kernel, it is computed when it is read.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float = 1.0,
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        cache_size: float | None = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.cache_size = cache_size
        self.verbose = verbose
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity in ("precomputed", "precomputed_nearest_neighbors")
        return tags

    def _check_parameters(self) -> None:
        for name in ("n_clusters", "n_init", "n_neighbors"):
            check_number(name, getattr(self, name), at_least=1, integer=True)
        check_number("n_components", self.n_components, at_least=1, integer=True, optional=True)
        check_option("eigen_solver", self.eigen_solver, (None, "arpack", "lobpcg", "amg"))
        check_option("assign_labels", self.assign_labels, ("kmeans", "discretize", "cluster_qr"))
        if self.eigen_tol != "auto":
            check_number("eigen_tol", self.eigen_tol, at_least=0)
        if not callable(self.affinity):
            check_option("affinity", self.affinity, (*NAMES, *NEIGHBOURS, "precomputed"))

    def _affinity(self, X: Any) -> Any:
        """A sparse graph, or an operator."""
        threads = thread_count(self.n_jobs)
        if isinstance(self.affinity, str) and self.affinity in NEIGHBOURS:
            search = NearestNeighbors(
                n_neighbors=self.n_neighbors, metric=NEIGHBOURS[self.affinity], n_jobs=self.n_jobs
            )
            search.fit(X)  # its queries cannot be interrupted, so each is kept brief
            parts = chunks(count(X), math.prod(X.shape), max(QUERY_WORK, 256 * math.prod(X.shape)))
            graph = vstack([search.kneighbors_graph(X[part]) for part in parts], "csr")
            return (graph + graph.T) / 2
        if self.affinity == "precomputed":
            check_finite(values := X.data if is_sparse(X) else X, "X")
            if values.min(initial=0) < 0:
                raise ValueError("Negative values in data: affinities cannot be negative")
            if is_sparse(X):
                return check_symmetric(X.astype(np.float64))
            try:
                return operator_on("precomputed", X, threads)
            except ValueError:
                return operator_on("precomputed", check_symmetric(X.astype(np.float64)), threads)
        named = {name: getattr(self, name) for name in ("gamma", "degree", "coef0")}
        kernel = pairwise_kernel(self.affinity, X, self.kernel_params, **named)
        return operator_on(kernel, X, threads)

    def _embed(self, k: int, start: Array) -> Eigenpairs:
        tol = TOL if self.eigen_tol in ("auto", 0) else float(self.eigen_tol)
        memory = spare_memory(self.cache_size)
        with progress_bar(self.verbose, "SpectralClustering", 1) as progress:
            if isinstance(self._graph, Operator):
                seed = int(abs(start[0]) * 2**31)
                return kernel_embedding(self._graph, k, tol, memory, seed, progress)
            found, n_parts = graph_embedding(self._graph, k, tol, start)
        if n_parts > k:
            warnings.warn(
                f"The graph is not fully connected: it has {n_parts} parts, more than the {k} "
                "eigenvectors. Each stays whole, and the smallest are joined without regard to "
                "distance. Raise n_neighbors or n_clusters.",
                stacklevel=user_level(),
            )
        return found

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X."""
        self._check_parameters()
        X = (check_items if is_function(self.affinity) else check_features)(self, X, reset=True)
        n, k = count(X), self.n_components or self.n_clusters
        if n < (needed := max(k, self.n_clusters, 2)):
            raise ValueError(f"X has {n} sample(s), and these clusters need at least {needed}")
        rng, self._graph = check_random_state(self.random_state), self._affinity(X)
        found = self._embed(k, rng.uniform(-1, 1, n))
        if not found.converged:
            warnings.warn(
                f"The graph has so many nearly disconnected parts that its top {k} eigenvectors "
                "cannot be told from the next, so the clusters are one choice among many. Lower "
                "gamma, standardise X, or use affinity='nearest_neighbors'.",
                ConvergenceWarning,
                stacklevel=user_level(),
            )
        self.eigenvalues_, self.embedding_ = found.values, found.vectors
        points = self.embedding_ / np.abs(self.embedding_).max()
        if self.assign_labels == "kmeans":
            self.labels_ = k_means(points, self.n_clusters, random_state=rng, n_init=self.n_init)[1]
        elif self.assign_labels == "cluster_qr":
            self.labels_ = by_pivoted_rows(points)
        else:
            self.labels_ = by_rotation(points, rng)
        return self

    @property
    def affinity_matrix_(self) -> Any:
        check_is_fitted(self, "labels_")
        if not isinstance(self._graph, Operator):
            return self._graph
        n = len(self.labels_)
        check_memory(8.0 * n * n, f"The affinity matrix of {n:,} rows", "Use `gram` on some rows.")
        return self._graph.square(np.arange(n))
