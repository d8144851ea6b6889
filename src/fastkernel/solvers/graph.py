"""Spectral embeddings: the top eigenvectors of D^(−½) A D^(−½), divided by √D.

A is an affinity without its diagonal, and D holds its row sums. Each connected component has the
eigenvalue 1, with a known vector that is projected out. A row with no neighbour goes to the origin.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, eigsh, spilu, splu

from .._core import Array
from ..kernels._data import chunks
from ..kernels._operator import Operator
from ..kernels._supplied import StoredOperator
from .eigen import (
    Approximation,
    Eigenpairs,
    dense_eigenpairs,
    fixed_signs,
    top_eigenpairs,
    wants_dense,
)
from .limits import Progress
from .matrix import Matrix

MAX_STEPS = 300
STRONG = 0.01  # of a row's degree
APART = 1 - 1e-5  # a larger eigenvalue belongs to a part that is all but disconnected
FILL = 8  # entries of an incomplete factor, for each of the matrix
THIN = 10  # times √n; a graph of no more bandwidth has a sparse factor, and crowded eigenvalues
SHIFT = 1e-6
FAINTEST = 1e-280  # a smaller degree counts as 0
ADVICE = "With fewer clusters, the matrix is never stored."


def _scales(degrees: Array) -> Array:
    if not (degrees.min() >= 0 and degrees.max() < np.inf):
        raise ValueError(
            f"Affinities cannot be negative or overflow, but a row's sum to {degrees.min():.3g}. "
            "Use a kernel such as 'rbf'."
        )
    return np.where(degrees > FAINTEST, np.maximum(degrees, FAINTEST) ** -0.5, 0)


def _laplacian_solver(normalised: Any, method: Any, **options: Any) -> Callable[[Array], Array]:
    laplacian = ((1 + SHIFT) * eye_array(normalised.shape[0]) - normalised).tocsc()
    options |= {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
    return method(laplacian, diag_pivot_thresh=0, **options).solve


class WithStrongEdges(Approximation):
    """A narrow kernel leaves small groups nearly apart, whose eigenvalues crowd towards 1.

    No low-rank factor sees them, but the sparse graph of the strongest edges does.
    """

    ceiling = APART

    def __init__(self, matrix: Matrix, width: int, rng: np.random.Generator) -> None:
        assert matrix.scales is not None
        scales, rows, n = matrix.scales, matrix.rows, len(matrix)
        loops = matrix.operator.diagonal(rows) * scales * scales  # left out, but not of the factor
        super().__init__(replace(matrix, scales=scales / (1 + np.abs(loops))), width, rng)
        faint, parts = np.flatnonzero((loops > STRONG) | (loops <= 0)), [csr_array((0, n))]
        for some in (faint[part] for part in chunks(len(faint), n, 1 << 20)):
            block = matrix.operator.block(rows[some], rows)
            block[np.arange(len(some)), some] = 0
            least = STRONG / np.maximum(scales[some, None] ** 2, 1e-300)
            i, j = np.divmod(np.flatnonzero(block > least), n)
            parts.append(
                csr_array((block[i, j] * scales[some[i]] * scales[j], (i, j)), block.shape)
            )
        edges = vstack(parts, "coo")
        graph = csr_array((edges.data, (faint[edges.row], edges.col)), (n, n))
        self.solve = _laplacian_solver(
            graph.maximum(graph.T), spilu, drop_tol=1e-4, fill_factor=FILL
        )

    def corrections(self, residuals: Array, values: Array) -> Array:
        local = (self.solve(residuals.T).T - residuals) * (values[:, None] > 0.5)
        return super().corrections(residuals, values) + local


def _embedding(
    known: Array, found: Eigenpairs, times: Callable[[Array], Array], scales: Array, k: int
) -> Eigenpairs:
    vectors, sound = found.vectors, found.values > 0.01
    # Dividing by a faint row's √D magnifies its error, but a product gives it the right size.
    if sound.any() and scales.max() > 1e3 * scales[scales > 0].min():
        vectors[:, sound] = times(vectors[:, sound]) / found.values[sound]
    embedding = (np.hstack([known, vectors]) * scales[:, None])[:, :k]
    values = np.append(np.ones(known.shape[1]), found.values)[:k]
    return found._replace(values=values, vectors=embedding * fixed_signs(embedding))


def _nothing(n: int) -> Eigenpairs:
    return Eigenpairs(np.zeros(0), np.zeros((n, 0)))


def kernel_embedding(
    operator: Operator,
    k: int,
    tol: float,
    memory: float,
    seed: int,
    progress: Progress,
) -> Eigenpairs:
    n = operator.shape[0]
    matrix = Matrix(operator, np.arange(n), hollow=True).stored_if_cheaper(10, memory)
    scales = _scales(degrees := matrix.times(np.ones((n, 1)))[:, 0])
    if not scales.any():
        raise ValueError("All affinities between rows are 0. Lower gamma, or standardise X.")
    null = np.sqrt(degrees / degrees.sum())
    matrix = replace(matrix, scales=scales, null=null)
    if k == 1:
        found = _nothing(n)
    elif wants_dense(n, k):
        values, vectors, *_ = dense_eigenpairs(matrix, k, ADVICE, null_value=-2)
        found = Eigenpairs(values[:-1], vectors[:, :-1], converged=values[-1] <= APART)
    else:
        found = top_eigenpairs(matrix, k - 1, tol, MAX_STEPS, seed, progress, WithStrongEdges)
    return _embedding(null[:, None], found, matrix.times, scales, k)


def graph_embedding(affinity: Any, k: int, tol: float, start: Array) -> tuple[Eigenpairs, int]:
    """For a sparse, symmetric affinity. Also returns the number of components that have edges."""
    graph = csr_array(affinity - diags_array(affinity.diagonal()), dtype=np.float64)
    graph.eliminate_zeros()
    n, scales = len(start), _scales(degrees := graph.sum(axis=1))
    if not scales.any():
        raise ValueError("The graph has no edges between different rows")
    labels = connected_components(graph, directed=False)[1]
    volumes, sizes = np.bincount(labels, degrees), np.bincount(labels, scales > 0)
    n_components = int(np.count_nonzero(sizes))
    largest = np.argsort(-sizes, kind="stable")[: min(k, n_components)]
    known = (labels[:, None] == largest) * np.sqrt(degrees[:, None] / volumes[largest])
    graph, wanted = diags_array(scales) @ graph @ diags_array(scales), k - len(largest)

    def project(vector: Array) -> Array:
        return vector - np.einsum("ij,j", known, np.einsum("ij,i", known, vector))

    def largest_of(times: Callable[[Array], Array]) -> tuple[Array, Array]:
        operator = LinearOperator(
            (n, n), lambda vector: project(times(project(vector))), dtype=float
        )
        size = min(n, max(3 * wanted, 30))
        values, vectors = eigsh(operator, wanted, which="LA", v0=start, ncv=size, tol=tol)
        return values[::-1], vectors[:, ::-1]

    if not wanted:
        found = _nothing(n)
    elif wants_dense(n, wanted):
        dense = StoredOperator(graph.toarray() - 3 * known @ known.T, 1)
        found = dense_eigenpairs(Matrix(dense, np.arange(n)), wanted, ADVICE)
    elif _bandwidth(graph) < THIN * n**0.5:
        values, vectors = largest_of(_laplacian_solver(graph, splu))
        found = Eigenpairs(1 + SHIFT - 1 / values, vectors)
    else:
        values, vectors = largest_of(lambda vector: graph @ vector + vector)
        found = Eigenpairs(values - 1, vectors)
    return _embedding(known, found, graph.dot, scales, k), n_components


def _bandwidth(graph: Any) -> int:
    places, edges = reverse_cuthill_mckee(graph, symmetric_mode=True).argsort(), graph.tocoo()
    return int(np.abs(places[edges.row] - places[edges.col]).max())
