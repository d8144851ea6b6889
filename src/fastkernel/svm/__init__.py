"""Support vector machines. Every estimator of `sklearn.svm` has a counterpart here."""

from ..linear import LinearSVC, LinearSVR
from ._one_class import OneClassSVM
from ._search import SVCCV, SVRCV
from ._svc import SVC, NuSVC
from ._svr import SVR, NuSVR

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
]
