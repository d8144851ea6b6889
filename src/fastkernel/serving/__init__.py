"""Fitted models. All prediction goes through here, and nothing here imports scikit-learn."""

from ._expansion import Expansion
from ._one_against_one import OneAgainstOne

__all__ = ["Expansion", "OneAgainstOne"]
