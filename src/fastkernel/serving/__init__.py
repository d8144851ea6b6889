"""Fitted models. All prediction goes through here, and nothing here imports scikit-learn."""

from ._expansion import Expansion, expansion_of
from ._linear import linear_labels, linear_scores
from ._loading import load
from ._one_against_one import OneAgainstOne
from ._predictors import Predictor
from ._probabilities import Sigmoids

__all__ = [
    "Expansion",
    "OneAgainstOne",
    "Predictor",
    "Sigmoids",
    "expansion_of",
    "linear_labels",
    "linear_scores",
    "load",
]
