"""What both commands need."""

import os

import numpy as np

from .._core import Array


def is_fkm(path: str) -> bool:
    return path.lower().endswith(".fkm")


def check_output(path: str, *inputs: str) -> None:
    """Refuse before any work, and never overwrite an input."""
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"Cannot write {path}: it is a folder, or its folder does not exist")
    if os.path.isfile(path) and any(os.path.samefile(path, other) for other in inputs):
        raise ValueError(f"Cannot write {path}: it is also an input")


def regression_scores(predicted: Array, y: Array) -> dict[str, float]:
    first, second = predicted - predicted.mean(), y - y.mean()
    with np.errstate(all="ignore"):
        correlation = (first @ second) ** 2 / ((first @ first) * (second @ second))
    return {
        "Mean squared error": np.mean((predicted - y) ** 2),
        "Squared correlation coefficient": correlation,
    }
