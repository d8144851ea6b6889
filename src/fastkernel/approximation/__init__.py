"""Explicit features whose dot products approximate a kernel, for use with linear models."""

from ._fourier import RandomFourierFeatures
from ._nystroem import Nystroem

__all__ = ["Nystroem", "RandomFourierFeatures"]
