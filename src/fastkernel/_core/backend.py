"""Which engine runs: the best compiled build that this machine supports, or NumPy."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from .native.engine import Engine

CHOICES = ("native", "numpy", "avx512", "avx2", "baseline")


class Backend(NamedTuple):
    name: str
    instruction_set: str | None
    float32: Engine
    float64: Engine
    openmp_threads: Callable[[], int] | None = None


workers_lost = False  # whether a parallel region would wait for threads that a fork left behind


def _note_fork() -> None:
    """libomp starts afresh in a child, unless this is switched off, which scikit-learn does."""
    global workers_lost
    workers_lost = os.environ.get("KMP_INIT_AT_FORK", "true").lower() not in ("true", "1")


def load(choice: str) -> Backend:
    """The backend that one of CHOICES names. Raises ImportError if it cannot run here."""
    if choice not in CHOICES:
        raise ImportError(f"it must be one of {', '.join(CHOICES)}")
    if choice == "numpy":
        from . import fallback

        return Backend("numpy", None, fallback, fallback)

    machine = import_module(".native.machine", __package__)
    supported = machine.instruction_sets()
    if choice not in ("native", *supported):
        raise ImportError(f"this processor runs only {', '.join(supported)}")
    failure = ImportError()
    for name in supported if choice == "native" else [choice]:
        try:  # an old compiler builds only some of the instruction sets
            single, double = (
                cast("Engine", import_module(f".native.{name}_{precision}", __package__))
                for precision in ("float32", "float64")
            )
        except ImportError as error:
            failure = error
            continue
        if hasattr(os, "register_at_fork") and machine.has_llvm_runtime():
            os.register_at_fork(after_in_child=_note_fork)
        elif hasattr(os, "register_at_fork"):
            # libgomp hangs in a forked child whose parent thread still had workers.
            os.register_at_fork(before=machine.release_threads)
        return Backend("native", name, single, double, machine.openmp_threads)
    raise failure


def _choose() -> Backend:
    choice = os.environ.get("FASTKERNEL_BACKEND")
    try:
        return load(choice or "native")
    except ImportError as error:
        if choice:
            raise ImportError(f"FASTKERNEL_BACKEND={choice} cannot be used: {error}") from error
        warnings.warn(
            f"fastkernel's compiled core is missing ({error}), so it runs on its slower NumPy "
            "fallback. Reinstall it with a C compiler that supports OpenMP, or set "
            "FASTKERNEL_BACKEND=numpy to silence this.",
            RuntimeWarning,
            stacklevel=2,
        )
        return load("numpy")


active = _choose()


def engine(dtype: DTypeLike = np.float64) -> Engine:
    return active.float32 if dtype == np.float32 else active.float64
