"""Fitted models. All prediction goes through here, and nothing here imports scikit-learn."""

from ._expansion import Expansion, expansion_of
from ._linear import linear_labels, linear_scores
from ._one_against_one import OneAgainstOne
from ._probabilities import Sigmoids

__all__ = [
    "Expansion",
    "OneAgainstOne",
    "Sigmoids",
    "expansion_of",
    "linear_labels",
    "linear_scores",
]
