"""Kernel ridge regression."""

from ._leave_one_out import KernelRidgeCV
from ._ridge import KernelRidge

__all__ = ["KernelRidge", "KernelRidgeCV"]
