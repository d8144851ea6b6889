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
        # A NuSVC is the SVC whose C makes its coefficients add up to a share nu of their bounds.
        nu = getattr(model, "nu", None)
        C = np.abs(beta).sum() / (nu * share[rows].sum()) if nu else model.C
        sign, bound = np.where(labels[rows] == first, 1.0, -1.0), C * share[rows]
        beta, f = beta[rows], scores[rows, k]
        alpha, g = beta * sign, sign - f
        room = alpha < bound * (1 - (slack or 1e-9 * bool(nu)))
        rising, falling = np.where(sign > 0, room, alpha > 0), np.where(sign > 0, alpha > 0, room)
        objective = beta @ f / 2 - alpha.sum()
        loss = np.maximum(1 - sign * (f + intercepts[k]), 0)
        primal = beta @ f / 2 + (bound @ loss if np.isfinite(C) else np.nan)
        broken = max(abs(beta.sum()), -alpha.min(), (alpha - bound).max())
        with np.errstate(all="ignore"):
            margin, broken = 2 / np.sqrt(beta @ f), broken / max(alpha.max(), 1e-300)
        gap = max(g[rising].max() - g[falling].min(), 0)
        results.append((gap, objective, primal + objective, margin, broken))
    return Certificate(*np.transpose(results))


def certify_single(model, X, y, kernel, sample_weight=1.0, chunk=200, slack=0.0):
    """Check an SVR, a NuSVR or, with no y, a OneClassSVM, of any library."""
    n, coef, nu = X.shape[0], dense(model.dual_coef_)[0], getattr(model, "nu", None)
    beta, vectors = np.zeros(n), X[model.support_]
    beta[model.support_] = coef
    f = np.concatenate(
        [naive_gram(kernel, X[k : k + chunk], vectors) @ coef for k in range(0, n, chunk)]
    )
    upper = (1.0 if y is None else model.C) * sample_weight * np.ones(n)
    lower, p, total = (0 * upper, 0, nu * upper.sum()) if y is None else (-upper, y, 0)
    g, norm = p - f, np.abs(beta).sum()
    rising, falling = beta < upper * (1 - slack), beta > lower * (1 - slack)

    def gap_at(epsilon):
        top = (g - np.where(beta >= 0, epsilon, -epsilon))[rising].max(initial=-np.inf)
        bottom = (g - np.where(beta > 0, epsilon, -epsilon))[falling].min(initial=np.inf)
        return max(top - bottom, 0)

    epsilon, excess = getattr(model, "epsilon", 0), 0
    if nu and y is not None:
        excess = norm - nu * upper.sum()
        low, high = 0, np.ptp(g) * (excess > -max(slack, 1e-9) * norm)
        for _ in range(100):  # any tube will do once the budget is spent, and the gap is convex
            left, right = low + (high - low) / 3, high - (high - low) / 3
            low, high = (low, right) if gap_at(left) <= gap_at(right) else (left, high)
        epsilon = low
    objective = beta @ f / 2 - (beta * p).sum() + epsilon * norm
    error = g - model.intercept_[0]
    loss = np.maximum(np.abs(error) - epsilon, 0) @ np.where(error > 0, upper, -lower)
    primal = beta @ f / 2 + loss + model.intercept_[0] * total
    broken = max(abs(beta.sum() - total), (beta - upper).max(), (lower - beta).max(), excess)
    with np.errstate(all="ignore"):
        values = gap_at(epsilon), objective, primal + objective, 2 / np.sqrt(beta @ f)
    return Certificate(*np.array([*values, broken / max(norm, 1e-300)])[:, None])


def textbook_lms(X, y, gamma, step, radius, budget):
    """Quantised LMS with the RBF kernel: the centres, their coefficients, and each row's error."""
    centres, stored, coef, errors = [], np.empty((budget, X.shape[1])), np.zeros(budget), []
    for i, (x, target) in enumerate(zip(X, y, strict=True)):
        gaps = stored[: len(centres)] - x
        k = np.exp(-gamma * np.einsum("ij,ij->i", gaps, gaps))
        errors.append(target - k @ coef[: len(k)])
        nearest = k.argmax() if centres else None
        if not centres or (len(k) < budget and 2 - 2 * k[nearest] > radius**2):
            nearest, stored[len(k)] = len(k), x
            centres.append(i)
        coef[nearest] += step * errors[-1]
    return centres, coef[: len(centres)], np.array(errors)


def textbook_rls(X, y, gamma, alpha, threshold, budget):
    """Recursive least squares with a ridge, in an orthonormal basis that grows with the centres."""
    centres, stored = [], np.empty((budget, X.shape[1]))
    basis, inverse, w = np.zeros((budget, budget)), np.eye(budget) / alpha, np.zeros(budget)
    for i, (x, target) in enumerate(zip(X, y, strict=True)):
        m, gaps = len(centres), stored[: len(centres)] - x
        f = basis[:m, :m] @ np.exp(-gamma * np.einsum("ij,ij->i", gaps, gaps))
        if m < budget and (left := 1 - f @ f) > threshold:
            basis[m, : m + 1], stored[m] = np.append(-f @ basis[:m, :m], 1) / left**0.5, x
            f, m = np.append(f, left**0.5), m + 1
            centres.append(i)
        direction = inverse[:m, :m] @ f
        gain = direction / (1 + f @ direction)
        w[:m] += gain * (target - f @ w[:m])
        inverse[:m, :m] -= np.outer(gain, direction)
    return centres, (w @ basis)[: len(centres)]
