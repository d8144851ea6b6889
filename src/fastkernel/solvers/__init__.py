"""Optimisers over kernel operators. They know nothing of estimators, kernels or storage.

These are internal, and may change in any release.
"""

__all__: list[str] = []
