"""What the feature maps share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._checks import check_memory
from .._core import Array
from ..kernels._supplied import count


class FeatureMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    _n_features_out: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _output(self, X: Any) -> Array:
        dtype = np.dtype(np.float32 if getattr(X, "dtype", None) == np.float32 else np.float64)
        n, k = count(X), self._n_features_out
        advice = "Lower n_components, or transform in batches and use partial_fit."
        check_memory(n * k * dtype.itemsize, f"An array of {n} rows by {k} features", advice)
        return np.empty((n, k), dtype)
