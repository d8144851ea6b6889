"""The engine in NumPy. `native/engine.pyi` documents its functions."""

from .cholesky import cholesky, cholesky_drop, cholesky_solve
from .products import block, combine, diagonal, gather, matvec
from .smo import extremes, select, smo
from .voting import vote

__all__ = [
    "block",
    "cholesky",
    "cholesky_drop",
    "cholesky_solve",
    "combine",
    "diagonal",
    "extremes",
    "gather",
    "matvec",
    "select",
    "smo",
    "vote",
]
