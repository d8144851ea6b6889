"""Checks of parameters and sizes, with errors that name the cause."""

import inspect
import math
import os
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._core.threads import usable_memory


def user_level() -> int:
    """The `stacklevel` that makes a warning point at the call into this package."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return level


def check_number(
    name: str,
    value: Any,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    integer: bool = False,
    infinite: bool = False,
    optional: bool = False,
) -> None:
    if (optional and value is None) or (
        isinstance(value, Integral if integer else Real)
        and above < float(value) <= at_most
        and float(value) >= at_least
        and (infinite or math.isfinite(value))
    ):
        return
    wanted = "an integer" if integer else "a number" if infinite else "a finite number"
    limits = {">": above, ">=": at_least, "<=": at_most}
    wanted += " and".join(f" {sign} {at:g}" for sign, at in limits.items() if math.isfinite(at))
    raise ValueError(f"{name} must be {wanted}{' or None' * optional}, got {value!r}")


def check_option(name: str, value: Any, options: Collection[Any]) -> None:
    if not (value is None or isinstance(value, (str, Real))) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, got {value!r}")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, (Integral, np.bool_)) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, got {value!r}")


def spare_memory(cache_size: float | None) -> float:
    """Bytes that may be spent to save time."""
    check_number("cache_size", cache_size, above=0, optional=True)
    return usable_memory() / 2 if cache_size is None else float(cache_size) * 2**20


def check_memory(needed: float, what: str, advice: str) -> None:
    if needed > (usable := usable_memory()):
        size = f"{needed / 1e9:.3g} GB" if needed < 1e300 else "more memory than can be counted"
        raise MemoryError(f"{what} needs {size}, and there are {usable / 1e9:.3g} GB. {advice}")


def require_extra(extra: str, *modules: str) -> None:
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise ImportError(
            f"fastkernel.{extra} needs {error.name}. Install the {extra} extra: in a clone, "
            f"pip install '.[{extra}]'"
        ) from error
