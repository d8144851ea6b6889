"""The engine in NumPy. `native/engine.pyi` documents its functions."""

from .cholesky import cholesky, cholesky_drop, cholesky_solve
from .linear import coordinate_descent, respond, row_norms, shuffle
from .online import kernel_lms, kernel_perceptron, sgd
from .products import (
    block,
    combine,
    diagonal,
    dots,
    gather,
    gather_square,
    hollow_product,
    matvec,
    mix,
    scorer,
)
from .smo import distances, extremes, select, smo
from .voting import couple, tally, vote

__all__ = [
    "block",
    "cholesky",
    "cholesky_drop",
    "cholesky_solve",
    "combine",
    "coordinate_descent",
    "couple",
    "diagonal",
    "distances",
    "dots",
    "extremes",
    "gather",
    "gather_square",
    "hollow_product",
    "kernel_lms",
    "kernel_perceptron",
    "matvec",
    "mix",
    "respond",
    "row_norms",
    "scorer",
    "select",
    "sgd",
    "shuffle",
    "smo",
    "tally",
    "vote",
]
