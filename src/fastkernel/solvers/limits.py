"""What a fit may spend, and how it reports its progress."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event
from time import perf_counter
from typing import Any

import numpy as np

from .._core import Array
from .problems import Status

UNLIMITED_STEPS = 2**62

# Called with the work newly done, and the latest gap or NaN.
Progress = Callable[[float, float], None] | None


@dataclass
class Settings:
    tol: float
    memory: float  # bytes of kernel values to cache
    shrinking: bool = True
    max_steps: int = UNLIMITED_STEPS  # for each problem
    deadline: float = math.inf  # on the clock of perf_counter
    progress: Progress = None  # in problems' worth of work
    cancelled: Event = field(default_factory=Event)
    new_state: Callable[..., Any] | None = None  # stands in for `State`, on a cluster


@dataclass
class Run:
    """The account of one problem's solution."""

    settings: Settings
    size: int
    tol: float
    deadline: float = math.inf
    steps: int = 0
    floor: float = 0.0  # the smallest gap that rounding lets the current precision resolve
    stopped: Status | None = None
    done: float = 0.0  # the share reported to `progress`
    values: float = 0.0  # kernel values that products have used, and the time they took
    seconds: float = 0.0
    buffer: Array = field(default_factory=lambda: np.empty(0, np.uint8))

    def matrix(self, size: int, dtype: np.dtype) -> Array:
        """Room for a working set's kernel values. Fresh pages would cost more than the values."""
        needed = size * size * dtype.itemsize
        if needed > len(self.buffer):
            self.buffer = np.empty(0, np.uint8)
            self.buffer = np.empty(needed + needed // 4 + 64, np.uint8)
            self.buffer = self.buffer[-self.buffer.ctypes.data % 64 :]  # to a cache line
        return self.buffer[:needed].view(dtype).reshape(size, size)

    def count(self, values: int, started: float) -> None:
        self.values += values
        self.seconds += perf_counter() - started

    @property
    def steps_left(self) -> int:
        return self.settings.max_steps - self.steps

    def must_stop(self, active: int, n_support: Callable[[], int]) -> bool:
        if self.steps_left <= 0:
            self.stopped = Status.MAX_ITER
        elif self.settings.cancelled.is_set():
            self.stopped = Status.MAX_TIME
        elif self.deadline < math.inf:
            # The rows set aside need their residuals before the gap can be told: leave time.
            rate = self.seconds / self.values if self.values else 0
            if perf_counter() + (self.size - active) * n_support() * rate > self.deadline:
                self.stopped = Status.MAX_TIME
        return self.stopped is not None

    def finish(self) -> None:
        self.buffer = np.empty(0, np.uint8)
        self.report(0 if self.stopped else 1, self.tol)

    def report(self, share: float, gap: float) -> None:
        if self.settings.progress:
            self.settings.progress(max(share - self.done, 0), gap)
            self.done = max(share, self.done)
