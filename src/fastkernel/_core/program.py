"""A kernel as the engines see it: a postfix program, held as a float64 array of steps.

Model files hold these codes, so they never change.
"""

from enum import IntEnum
from typing import NamedTuple


class Metric(IntEnum):
    """The sum over features that a kernel is a function of."""

    DOT = 0  # x·y
    COSINE = 1  # x·y / ‖x‖‖y‖, and 0 for a row of zeros
    # ‖x‖² + ‖y‖² − 2 x·y is quicker than SQUARED, but it can cancel. If the step's b is positive,
    # SQUARED stands in where both squared lengths are over b.
    EXPANDED_SQUARED = 2
    SQUARED = 3  # Σ (x − y)²
    ABSOLUTE = 4  # Σ |x − y|
    CHI_SQUARED = 5  # Σ (x − y)² / (x + y)


class Function(IntEnum):
    """The first three act on the top of the stack. The others push a function of a metric t."""

    ADD = 0
    MULTIPLY = 1
    SCALE = 2  # by a
    POWER = 3  # (a t + b)^c
    TANH = 4  # tanh(a t + b)
    EXP = 5  # exp(a t), where a t ≤ 0
    MATERN = 6  # (1 + b r + c r²) exp(−r), where r = √(a t)


class Step(NamedTuple):
    function: Function
    metric: Metric = Metric.DOT
    a: float = 1.0
    b: float = 0.0
    c: float = 0.0
