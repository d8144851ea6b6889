"""From a spectral embedding to clusters, by turning it towards the axes."""

from typing import Any

import numpy as np
from scipy.linalg import orthogonal_procrustes, qr

from .._core import Array

MAX_ROTATIONS = 50


def by_pivoted_rows(embedding: Array) -> Array:
    """Damle, Minden and Ying (2019): pivoted QR picks a row to stand for each cluster."""
    k = embedding.shape[1]
    leaders = embedding[qr(embedding.T, mode="r", pivoting=True)[1][:k]]
    rotation, _ = orthogonal_procrustes(leaders, np.eye(k))
    return np.abs(embedding @ rotation).argmax(axis=1)


def by_rotation(embedding: Array, rng: Any) -> Array:
    """Yu and Shi (2003): alternate between the nearest axes and the best rotation onto them."""
    n, k = embedding.shape
    points = embedding / np.maximum(np.linalg.norm(embedding, axis=0), 1e-300)
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
    leaders: list[Any] = []
    overlap = np.where(points.any(axis=1), 0, np.inf)
    for _ in range(k):  # rows that are as near to orthogonal as possible
        leaders.append(overlap.argmin() if leaders else rng.choice(np.flatnonzero(overlap == 0)))
        overlap += np.abs(points @ points[leaders[-1]])
    rotation, labels = points[leaders].T, np.full(n, -1)
    for _ in range(MAX_ROTATIONS):
        labels, before = (points @ rotation).argmax(axis=1), labels
        if (labels == before).all():
            break
        rotation, _ = orthogonal_procrustes(points, np.eye(k)[labels])
    return labels
