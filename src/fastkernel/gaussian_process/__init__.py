"""Gaussian process regression."""

from ._regressor import GaussianProcessRegressor

__all__ = ["GaussianProcessRegressor"]
