"""Array functions that exist twice, in Cython and in NumPy. `native/engine.pyi` lists them."""

from .backend import engine
from .program import Function, Metric, Step
from .structures import ROW_PADDING, Array, Column, Rows, Source, Weights
from .threads import thread_count, threads_for

__all__ = [
    "ROW_PADDING",
    "Array",
    "Column",
    "Function",
    "Metric",
    "Rows",
    "Source",
    "Step",
    "Weights",
    "engine",
    "thread_count",
    "threads_for",
]
