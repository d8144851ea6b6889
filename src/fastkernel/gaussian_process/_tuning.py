"""The search for the hyperparameters of greatest marginal likelihood."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from .._checks import user_level
from .._core import Array
from ._translation import Translation


def _warn(message: str) -> None:
    warnings.warn(message, ConvergenceWarning, stacklevel=user_level())


def _descend(loss: Callable[..., Any], start: Array, bounds: Array) -> tuple[Array, float]:
    last = math.inf

    def finite_loss(theta: Array) -> tuple[float, Array]:
        """L-BFGS-B takes an infinite value for convergence, but backs away from a high one."""
        nonlocal last
        value, gradient = loss(theta)
        if value == math.inf:
            return last + 1 + abs(last), gradient
        last = value
        return value, gradient

    found = minimize(finite_loss, start, method="L-BFGS-B", jac=True, bounds=bounds)
    if not found.success:
        _warn(
            f"L-BFGS-B stopped before it converged ({found.message}). The covariance matrix may be "
            "nearly singular: add white noise, raise alpha or standardise X."
        )
    return found.x, found.fun


def tune(
    loss: Callable[..., Any], start: Translation, optimizer: Any, n_restarts: int, rng: Any
) -> None:
    """Leave the kernel at the best of the optima that are found."""
    bounds = start.bounds()
    if n_restarts and not np.isfinite(bounds).all():
        raise ValueError("n_restarts_optimizer > 0 requires that all bounds are finite")
    starts = [start.theta(), *(rng.uniform(*bounds.T) for _ in range(n_restarts))]
    search = optimizer if callable(optimizer) else _descend
    optima = [search(loss, theta, bounds=bounds) for theta in starts]
    start.assign(min(optima, key=lambda optimum: optimum[1])[0])
    for one in start.free:
        for place, side in np.argwhere(np.isclose(one.logarithm()[:, None], one.bounds)):
            name = one.name + f"[{place}]" * (len(one.bounds) > 1)
            _warn(
                f"The best {name} is close to the specified {('lower', 'upper')[side]} bound, "
                f"{math.exp(one.bounds[place, side]):.3g}. A wider range may give a better fit."
            )
