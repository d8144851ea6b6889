"""Shares threads and time among independent problems."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from .._core import Array

Result = TypeVar("Result")


def side_by_side(
    work: Callable[..., Result], *arguments: Iterable[Any], workers: int, cancelled: Event
) -> list[Result]:
    """`map` on threads. After an error or Ctrl-C it returns at once, and tells them to stop."""
    if workers == 1:
        return list(map(work, *arguments))
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, *arguments))
    except BaseException:
        cancelled.set()
        raise
    finally:
        pool.shutdown(wait=not cancelled.is_set(), cancel_futures=True)


def within_time(
    solve: Callable[[int, float], bool],
    queue: Array,
    sizes: Array,
    deadline: float,
    workers: int,
    cancelled: Event,
) -> Array:
    """Call solve(k, its deadline) for each k in the queue. Returns those that ran out of time.

    Problems share the time by their size. Those cut short then share what the others saved.
    """

    def finishes(k: int, share: float) -> bool:
        now = perf_counter()
        return solve(k, now + (deadline - now) * min(share * workers, 1))

    queue = queue[np.argsort(-sizes[queue], kind="stable")]
    for _ in range(min(len(queue), 2)):
        shares = sizes[queue] / np.cumsum(sizes[queue][::-1])[::-1]
        finished = side_by_side(finishes, queue, shares, workers=workers, cancelled=cancelled)
        queue = queue[~np.array(finished, bool)]
        if not len(queue) or perf_counter() >= deadline:
            break
    return queue
