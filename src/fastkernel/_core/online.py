"""What stochastic gradient descent passes to the engines."""

from enum import IntEnum
from typing import NamedTuple

from .structures import Array

CLASS_BLOCK = 8  # learners whose weights for one feature share a cache line


class Loss(IntEnum):
    """Functions of the margin z = y f(x)."""

    HINGE = 0  # (1 − z)₊
    SQUARED_HINGE = 1
    LOG_LOSS = 2
    MODIFIED_HUBER = 3  # the squared hinge, continued as a line below z = −1
    PERCEPTRON = 4  # (−z)₊
    HUBER = 5  # of 1 − z
    TUBE = 6  # (|1 − z| − epsilon)₊
    SQUARED_TUBE = 7


class Schedule(IntEnum):
    """The size of step t."""

    CONSTANT = 0  # eta
    OPTIMAL = 1  # eta / (offset + t)
    INVERSE_SCALING = 2  # eta / t^power
    AGGRESSIVE = 3  # PA-I and PA-II of Crammer and others (2006), with eta as their C
    SOFT_AGGRESSIVE = 4


class Rule(NamedTuple):
    loss: Loss
    schedule: Schedule
    l2: float
    l1: float
    power: float
    offset: float
    epsilon: float
    average_from: float  # the first step that is averaged
    fit_intercept: bool
    track_loss: bool


class Field(IntEnum):
    """The columns of `Learners.table`."""

    LABEL = 0  # of the class that it tells from the rest
    ACTIVE = 1
    POSITIVE_WEIGHT = 2
    NEGATIVE_WEIGHT = 3
    ETA = 4
    INTERCEPT = 5
    INTERCEPT_SUM = 6
    L1_TOTAL = 7
    LOSS = 8
    MISTAKES = 9
    SCALE = 10  # the last two are the engine's own, and are 1 and 0 between calls
    SCALE_SUM = 11


class Learners(NamedTuple):
    """Binary classifiers that share a pass over the data. Each array has a row for each.

    The last three are C-ordered or, for sparse data, may all be views of an array with a row for
    each feature, padded to a multiple of CLASS_BLOCK.
    """

    table: Array
    weights: Array
    sums: Array | None  # of the weights after each averaged step
    paid: Array | None  # the L1 penalty applied to each weight so far
