"""The five SVMs, each as a problem for the one solver. A classifier's β is y α."""

import math
from dataclasses import replace

import numpy as np

from ..solvers.driver import NEGLIGIBLE
from ..solvers.problems import Problems, Solutions
from ._layout import Variables


def c_svc(v: Variables) -> Problems:
    signed = v.y * v.bounds
    return Problems(v.offsets, v.rows, v.y, np.minimum(signed, 0), np.maximum(signed, 0))


def nu_svc(v: Variables, nu: float) -> Problems:
    problems = c_svc(v)
    budget = nu * problems.sum(v.bounds)
    zero, unit = np.zeros(len(v.y)), budget * (v.kernel_size or 1)
    return replace(problems, linear=zero, epsilon=-math.inf, budget=budget, unit=unit)


def epsilon_svr(v: Variables, epsilon: float) -> Problems:
    problems = Problems(v.offsets, v.rows, v.y, -v.bounds, v.bounds, epsilon)
    spread = sum(problems.max(np.where(v.bounds > 0, y, -np.inf)) for y in (v.y, -v.y))
    return replace(problems, unit=np.where(spread > 0, spread, 1))


def nu_svr(v: Variables, nu: float) -> Problems:
    problems = epsilon_svr(v, 0.0)
    return replace(problems, budget=nu * problems.sum(v.bounds))


def one_class(v: Variables, nu: float) -> Problems:
    zero, total = np.zeros(len(v.y)), nu * v.bounds.sum()
    unit = total * (v.kernel_size or 1)
    return Problems(v.offsets, v.rows, zero, zero, v.bounds, total=total, unit=unit)


def as_c_svc(v: Variables, found: Solutions) -> tuple[Problems, Solutions]:
    """A solution of ν-SVC whose margin is at ±ρ is ρ times that of C-SVC with C = 1 / ρ."""
    rho = np.maximum(-found.epsilon, found.gap + found.noise)
    rho[rho == 0] = 1
    each = np.repeat(rho, np.diff(v.offsets))
    return c_svc(v._replace(bounds=v.bounds / each)), replace(
        found,
        beta=found.beta / each,
        residual=v.y + found.residual / each,
        errors=found.errors / each,
        gap=found.gap / rho,
        noise=found.noise / rho,
        intercept=found.intercept / rho,
        epsilon=np.zeros(len(rho)),
    )


def with_inliers_inside(problems: Problems, found: Solutions) -> Solutions:
    """Of the intercepts within tol, one that leaves only rows at their bound with a score below 0.

    Those hold at most a share nu of the weight, whereas free rows could fall on either side.
    """
    top = problems.max(np.where(found.beta < problems.upper, found.residual, -np.inf))
    rounding = 2 * NEGLIGIBLE * found.tol + found.noise
    return replace(found, intercept=np.maximum(found.intercept, top + rounding))
