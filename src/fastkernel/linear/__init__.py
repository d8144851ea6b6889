"""Linear support vector machines, and stochastic gradient descent."""

from ._sgd import SGDClassifier
from ._svm import LinearSVC, LinearSVR

__all__ = ["LinearSVC", "LinearSVR", "SGDClassifier"]
