"""Plainly correct float64 mathematics, sharing no code with the package."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from fastkernel import kernels


def dense(X):
    return np.asarray(X.toarray() if issparse(X) else X, np.float64)


def naive_gram(kernel, X, Y):
    x, y = dense(X)[:, None, :], dense(Y)[None, :, :]

    def dot():
        return (x * y).sum(axis=2)

    def distance():
        return np.sqrt(((x - y) ** 2).sum(axis=2))

    def chi2():
        return ((x - y) ** 2 / np.where(x + y > 0, x + y, 1)).sum(axis=2)

    match kernel:
        case kernels.Linear():
            return dot()
        case kernels.Polynomial(degree, gamma, coef0):
            return (gamma * dot() + coef0) ** degree
        case kernels.Sigmoid(gamma, coef0):
            return np.tanh(gamma * dot() + coef0)
        case kernels.Cosine():
            lengths = np.linalg.norm(x, axis=2) * np.linalg.norm(y, axis=2)
            return dot() / np.where(lengths > 0, lengths, 1)
        case kernels.RBF(gamma):
            return np.exp(-gamma * distance() ** 2)
        case kernels.Gaussian(sigma):
            return np.exp(-(distance() ** 2) / (2 * sigma**2))
        case kernels.Exponential(sigma):
            return np.exp(-distance() / (2 * sigma**2))
        case kernels.Laplacian(gamma):
            return np.exp(-gamma * np.abs(x - y).sum(axis=2))
        case kernels.Chi2(gamma):
            return np.exp(-gamma * chi2())
        case kernels.AdditiveChi2():
            return -chi2()
        case kernels.Matern(length_scale, nu):
            r = np.sqrt(2 * nu) * distance() / length_scale
            return {0.5: 1, 1.5: 1 + r, 2.5: 1 + r + r**2 / 3}[nu] * np.exp(-r)
        case kernels.Sum(k1, k2):
            return naive_gram(k1, X, Y) + naive_gram(k2, X, Y)
        case kernels.Product(k1, k2):
            return naive_gram(k1, X, Y) * naive_gram(k2, X, Y)
        case kernels.Scaled(inner, scale):
            return scale * naive_gram(inner, X, Y)
    return kernel(X, Y)


class Certificate(NamedTuple):
    """One value for each pair of classes."""

    gap: np.ndarray
    objective: np.ndarray  # of the dual, as LIBSVM prints it
    duality_gap: np.ndarray
    margin: np.ndarray
    infeasibility: np.ndarray  # relative to the largest coefficient


def certify(model, X, y, kernel, sample_weight=1.0, chunk=200, slack=0.0):
    """Check an SVC of any library, from its public attributes alone.

    A coefficient within a relative `slack` of its bound counts as at it.
    """
    classes, support = model.classes_, model.support_
    coef = dense(model.dual_coef_) * (-1 if len(classes) == 2 else 1)
    intercepts = model.intercept_ * (-1 if len(classes) == 2 else 1)
    pairs = list(combinations(range(len(classes)), 2))
    labels = np.where(np.isin(y, classes), np.searchsorted(classes, y), -1)
    weights = np.zeros((len(support), len(pairs)))
    for k, (first, second) in enumerate(pairs):
        weights[:, k] += coef[second - 1] * (labels[support] == first)
        weights[:, k] += coef[first] * (labels[support] == second)
    vectors = X[support]
    scores = np.vstack(
        [naive_gram(kernel, X[k : k + chunk], vectors) @ weights for k in range(0, len(y), chunk)]
    )
    share = sample_weight * model.class_weight_[labels]

    results = []
    for k, (first, second) in enumerate(pairs):
        rows = ((labels == first) | (labels == second)) & (share > 0)
        beta = np.zeros(len(y))
        beta[support] = weights[:, k]
        sign, bound = np.where(labels[rows] == first, 1.0, -1.0), model.C * share[rows]
        beta, f = beta[rows], scores[rows, k]
        alpha, g = beta * sign, sign - f
        room = alpha < bound * (1 - slack)
        rising, falling = np.where(sign > 0, room, alpha > 0), np.where(sign > 0, alpha > 0, room)
        objective = beta @ f / 2 - alpha.sum()
        loss = np.maximum(1 - sign * (f + intercepts[k]), 0)
        primal = beta @ f / 2 + (bound @ loss if np.isfinite(model.C) else np.nan)
        broken = max(abs(beta.sum()), -alpha.min(), (alpha - bound).max())
        with np.errstate(all="ignore"):
            margin, broken = 2 / np.sqrt(beta @ f), broken / max(alpha.max(), 1e-300)
        gap = max(g[rising].max() - g[falling].min(), 0)
        results.append((gap, objective, primal + objective, margin, broken))
    return Certificate(*np.transpose(results))
