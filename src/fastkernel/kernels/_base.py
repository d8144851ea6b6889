"""What every kernel object has, and the sums, products and multiples of kernels."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

from .._checks import check_number
from .._core import Array, Function, Step


@dataclass
class Kernel(ABC):
    """A kernel function, with parameters that clone and grid-search like an estimator's.

    `kernel(X, Y)` is its Gram matrix. `a + b`, `a * b` and `2.5 * a` are kernels too.
    """

    __array_ufunc__ = None  # so that a NumPy scalar times a kernel comes to __rmul__

    def __post_init__(self) -> None:
        self.steps()

    @abstractmethod
    def steps(self) -> list[Step]:
        """The kernel as a postfix program. Raises ValueError for an invalid parameter."""

    def __call__(self, X: Any, Y: Any = None) -> Array:
        from ._gram import gram

        return gram(X, Y, kernel=self)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in list(params.items()):
            if deep and isinstance(value, Kernel):
                params |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        for key in sorted(params, key=len):  # a part is replaced before its own parameters are set
            if key not in self.get_params():
                raise ValueError(
                    f"{self!r} has no parameter {key!r}; it has {list(self.get_params())}"
                )
            name, _, inner = key.partition("__")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(self, other) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__


def _steps_of(name: str, part: Any) -> list[Step]:
    if not isinstance(part, Kernel):
        raise ValueError(f"{name} must be a kernel object, got {part!r}")
    return part.steps()


@dataclass
class Sum(Kernel):
    """k1(x, y) + k2(x, y)."""

    k1: Kernel
    k2: Kernel

    def steps(self) -> list[Step]:
        return [*_steps_of("k1", self.k1), *_steps_of("k2", self.k2), Step(Function.ADD)]


@dataclass
class Product(Kernel):
    """k1(x, y) k2(x, y)."""

    k1: Kernel
    k2: Kernel

    def steps(self) -> list[Step]:
        return [*_steps_of("k1", self.k1), *_steps_of("k2", self.k2), Step(Function.MULTIPLY)]


@dataclass
class Scaled(Kernel):
    """scale · kernel(x, y), for a positive scale."""

    kernel: Kernel
    scale: float

    def steps(self) -> list[Step]:
        check_number("scale", self.scale, above=0)
        return [*_steps_of("kernel", self.kernel), Step(Function.SCALE, a=self.scale)]
