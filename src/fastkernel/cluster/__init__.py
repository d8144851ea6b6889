"""Clustering."""

from ._spectral import SpectralClustering

__all__ = ["SpectralClustering"]
