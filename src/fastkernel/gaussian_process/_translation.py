"""From our kernel objects and scikit-learn's to a covariance function and its hyperparameters."""

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.gaussian_process import kernels as theirs

from .. import kernels as ours
from .._core import Array
from ..solvers.covariance import Added, Computed, Constant, Covariance, Multiplied, Raised, Supplied

RANGE = 1e5  # how far a parameter of our kernels may move, up or down
# The parameter that a built-in kernel's step is proportional to a power of.
WIDTHS: dict[type, tuple[str, int]] = {
    ours.Gaussian: ("sigma", -2),
    ours.Exponential: ("sigma", -4),
    ours.Matern: ("length_scale", -2),
}


class Hyperparameter(NamedTuple):
    owner: Any
    name: str
    bounds: Array  # of its logarithm, with a row for each of its values

    def logarithm(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.ravel(getattr(self.owner, self.name)))

    def assign(self, logarithm: Array) -> None:
        values = np.exp(logarithm)
        setattr(self.owner, self.name, values if len(values) > 1 else float(values[0]))


class Translation:
    """`noise` has the `level` of more white noise. `free` is in the order of the gradient."""

    def __init__(self, kernel: Any, noise: Any, n_features: int | None) -> None:
        self.free: list[Hyperparameter] = []
        self.n_features = n_features
        self.covariance = self._translate(kernel)
        if noise.level is not None:
            white = Constant(noise.level, self._tune(noise, "level", 1), white=True)
            self.covariance = Added(self.covariance, white)

    def theta(self) -> Array:
        return np.concatenate([[], *(one.logarithm() for one in self.free)])

    def bounds(self) -> Array:
        return np.concatenate([one.bounds for one in self.free])

    def assign(self, theta: Any) -> None:
        """Set the kernel's hyperparameters, after which it must be translated again."""
        ends = np.cumsum([0, *(len(one.bounds) for one in self.free)])
        if np.shape(theta) != (ends[-1],):
            raise ValueError(f"theta must have {ends[-1]} values, got shape {np.shape(theta)}")
        for one, first, end in zip(self.free, ends, ends[1:], strict=False):
            one.assign(np.asarray(theta[first:end]))

    def _tune(self, owner: Any, name: str, power: int) -> int:
        """The power, or 0 if the hyperparameter is fixed."""
        value = np.ravel(getattr(owner, name))
        if not (np.isfinite(value).all() and value.min() >= 0 and (power > 0 or value.all())):
            raise ValueError(f"{name} must be positive and finite, got {getattr(owner, name)!r}")
        bounds = getattr(owner, name + "_bounds", (value[0] / RANGE, value[0] * RANGE))
        if isinstance(bounds, str) or not np.any(bounds):
            return 0
        with np.errstate(divide="ignore"):
            limits = np.log(np.broadcast_to(bounds, (len(value), 2)))
        self.free.append(Hyperparameter(owner, name, limits))
        return power

    def _translate(self, kernel: Any) -> Covariance:
        kind = type(kernel)  # a subclass may be another function altogether
        if kind in (ours.Sum, theirs.Sum):
            return Added(self._translate(kernel.k1), self._translate(kernel.k2))
        if kind in (ours.Product, theirs.Product):
            return Multiplied(self._translate(kernel.k1), self._translate(kernel.k2))
        if isinstance(kernel, theirs.Kernel):
            return self._translate_theirs(kernel)
        if not isinstance(kernel, ours.Kernel):
            return Supplied(kernel)
        steps = kernel.steps()
        if isinstance(kernel, ours.Scaled):
            scale = Constant(kernel.scale, self._tune(kernel, "scale", 1))
            return Multiplied(scale, self._translate(kernel.kernel))
        name, power = WIDTHS.get(kind, ("gamma", 1))
        if len(steps) > 1:
            return Supplied(kernel)
        return Computed(steps[0], self._tune(kernel, name, power) if hasattr(kernel, name) else 0)

    def _translate_theirs(self, kernel: Any) -> Covariance:
        kind = type(kernel)
        if kind is theirs.Exponentiation:
            return Raised(self._translate(kernel.kernel), kernel.exponent)
        if kind in (theirs.ConstantKernel, theirs.WhiteKernel):
            name = "noise_level" if kind is theirs.WhiteKernel else "constant_value"
            power = self._tune(kernel, name, 1)
            return Constant(float(getattr(kernel, name)), power, kind is theirs.WhiteKernel)
        if kind is theirs.DotProduct:
            offset = Constant(float(kernel.sigma_0) ** 2, self._tune(kernel, "sigma_0", 2))
            return Added(offset, self._translate(ours.Linear()))
        nu = getattr(kernel, "nu", math.inf)
        if kind not in (theirs.RBF, theirs.Matern) or nu not in (0.5, 1.5, 2.5, math.inf):
            raise ValueError(
                f"The kernel {kernel!r} cannot be translated. Those that can are ConstantKernel, "
                "RBF, Matern with nu of 0.5, 1.5, 2.5 or inf, WhiteKernel and DotProduct, and "
                "their sums, products and powers. To use another with fixed hyperparameters, pass "
                "its __call__ as the kernel, and any white noise as `noise`."
            )
        power, scales = self._tune(kernel, "length_scale", -2), np.ravel(kernel.length_scale)
        if len(scales) not in (1, self.n_features):
            raise ValueError(
                f"{kernel!r} has {len(scales)} length scales, but X has {self.n_features} features"
            )
        width = scales[0] if len(scales) == 1 else 1
        (step,) = (ours.Gaussian(width) if nu == math.inf else ours.Matern(width, nu)).steps()
        return Computed(step, power, scales.astype(np.float64) if len(scales) > 1 else None)
