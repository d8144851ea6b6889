"""Model files, and models from scikit-learn and LIBSVM."""

from ._fkm import load, save
from ._from_sklearn import from_sklearn
from ._libsvm import read_libsvm, write_libsvm

__all__ = ["from_sklearn", "load", "read_libsvm", "save", "write_libsvm"]
