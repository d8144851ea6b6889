"""Optimisers over kernel operators. They know nothing of estimators, kernels or storage."""
