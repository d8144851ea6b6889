"""Adaptive filters: regression on a stream, in bounded memory."""

from ._filters import KernelLMS, KernelRLS

__all__ = ["KernelLMS", "KernelRLS"]
