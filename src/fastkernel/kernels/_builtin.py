"""The built-in kernels, and their scikit-learn names."""

from dataclasses import dataclass, fields
from typing import Any

from .._checks import check_number, check_option
from .._core import Array, Function, Metric, Step
from ._base import Kernel
from ._monomials import monomials

# Widths whose inverse fourth power is still a float64.
_WIDTHS: dict[str, Any] = {"at_least": 1e-75, "at_most": 1e75}


def _decay(metric: Metric, gamma: float) -> list[Step]:
    check_number("gamma", gamma, at_least=0)
    return [Step(Function.EXP, metric, -float(gamma))]


@dataclass
class Linear(Kernel):
    """x·y."""

    def steps(self) -> list[Step]:
        return [Step(Function.POWER, Metric.DOT, c=1)]


@dataclass
class Polynomial(Kernel):
    """(gamma x·y + coef0)^degree."""

    degree: float = 3
    gamma: float = 1.0
    coef0: float = 1.0

    def steps(self) -> list[Step]:
        check_number("degree", self.degree, at_least=0, at_most=1e9)
        check_number("gamma", self.gamma, at_least=0)
        check_number("coef0", self.coef0)
        return [Step(Function.POWER, Metric.DOT, self.gamma, self.coef0, self.degree)]

    def feature_map(self, X: Any) -> Array:
        """The explicit features φ(x), with φ(x)·φ(y) equal to the kernel: weighted monomials."""
        self.steps()
        return monomials(X, self.degree, self.gamma, self.coef0)


@dataclass
class Sigmoid(Kernel):
    """tanh(gamma x·y + coef0). It is not positive semi-definite in general."""

    gamma: float = 1.0
    coef0: float = 1.0

    def steps(self) -> list[Step]:
        check_number("gamma", self.gamma, at_least=0)
        check_number("coef0", self.coef0)
        return [Step(Function.TANH, Metric.DOT, self.gamma, self.coef0)]


@dataclass
class Cosine(Kernel):
    """x·y / ‖x‖‖y‖, and 0 for a row of zeros."""

    def steps(self) -> list[Step]:
        return [Step(Function.POWER, Metric.COSINE, c=1)]


@dataclass
class RBF(Kernel):
    """exp(−gamma ‖x − y‖²)."""

    gamma: float = 1.0

    def steps(self) -> list[Step]:
        return _decay(Metric.SQUARED, self.gamma)


@dataclass
class Gaussian(Kernel):
    """exp(−‖x − y‖² / 2 sigma²)."""

    sigma: float = 1.0

    def steps(self) -> list[Step]:
        check_number("sigma", self.sigma, **_WIDTHS)
        return _decay(Metric.SQUARED, 0.5 / float(self.sigma) ** 2)


@dataclass
class Exponential(Kernel):
    """exp(−‖x − y‖ / 2 sigma²), with the Euclidean norm, not squared."""

    sigma: float = 1.0

    def steps(self) -> list[Step]:
        check_number("sigma", self.sigma, **_WIDTHS)
        return [Step(Function.MATERN, Metric.SQUARED, 0.25 / float(self.sigma) ** 4)]


@dataclass
class Laplacian(Kernel):
    """exp(−gamma ‖x − y‖₁)."""

    gamma: float = 1.0

    def steps(self) -> list[Step]:
        return _decay(Metric.ABSOLUTE, self.gamma)


@dataclass
class Chi2(Kernel):
    """exp(−gamma Σ (x − y)² / (x + y)), for data without negative values."""

    gamma: float = 1.0

    def steps(self) -> list[Step]:
        return _decay(Metric.CHI_SQUARED, self.gamma)


@dataclass
class AdditiveChi2(Kernel):
    """−Σ (x − y)² / (x + y), for data without negative values."""

    def steps(self) -> list[Step]:
        return [Step(Function.POWER, Metric.CHI_SQUARED, a=-1, c=1)]


@dataclass
class Matern(Kernel):
    """p(r) exp(−r), where r = √(2 nu) ‖x − y‖ / length_scale.

    p is 1 for nu = 0.5, 1 + r for nu = 1.5, and 1 + r + r²/3 for nu = 2.5.
    """

    length_scale: float = 1.0
    nu: float = 1.5

    def steps(self) -> list[Step]:
        polynomials = {0.5: (0, 0), 1.5: (1, 0), 2.5: (1, 1 / 3)}
        check_number("length_scale", self.length_scale, **_WIDTHS)
        check_option("nu", self.nu, polynomials)
        scale = 2 * float(self.nu) / float(self.length_scale) ** 2
        return [Step(Function.MATERN, Metric.SQUARED, scale, *polynomials[self.nu])]


NAMES: dict[str, type[Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "laplacian": Laplacian,
    "cosine": Cosine,
    "chi2": Chi2,
    "additive_chi2": AdditiveChi2,
}


def check_kernel(kernel: Any) -> None:
    if not callable(kernel) or isinstance(kernel, type):
        if isinstance(kernel, str) and (kernel in NAMES or kernel == "precomputed"):
            return
        raise ValueError(
            f"kernel must be a kernel object, a function k(A, B), 'precomputed' or one of "
            f"{', '.join(map(repr, NAMES))}, got {kernel!r}"
        )


def parameters_of(name: str) -> list[str]:
    return [field.name for field in fields(NAMES[name])]
