"""The perceptron, with and without a kernel."""

from ._kernel import KernelPerceptron
from ._linear import Perceptron

__all__ = ["KernelPerceptron", "Perceptron"]
