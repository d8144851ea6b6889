"""How many threads, and how much memory, this process may use."""

import math
import os
from functools import cache
from numbers import Integral
from pathlib import Path
from time import perf_counter

from . import backend

# Multiply-adds below which a call ends sooner than a sleeping thread wakes.
SERIAL_WORK = 2_000_000
CROWDED_WORK = 4e9  # and below which it ends within a few of the scheduler's time slices
# Seconds. One stall is not enough, since any machine has them.
LONGEST_STALL, TOLERATED_STALLS = 0.004, 0.007
FIRST_PAUSE, LONGEST_PAUSE = 0.1, 1.6


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""


@cache
def _core_of(cpu: int) -> str:
    return _read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)


@cache
def _quota() -> float:
    """Cores' worth of time that the container allows, under either version of cgroups."""
    words = _read("/sys/fs/cgroup/cpu.max").split() or [
        _read(f"/sys/fs/cgroup/cpu/cpu.cfs_{name}_us").strip() for name in ("quota", "period")
    ]
    return int(words[0]) / int(words[1]) if words[0].isdigit() else float("inf")


def usable_memory() -> float:
    """Bytes that the machine has, or that the container allows."""
    files = ("memory.max", "memory/memory.limit_in_bytes")
    limits = [
        int(text) for name in files if (text := _read(f"/sys/fs/cgroup/{name}").strip()).isdigit()
    ]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    return min(limits, default=2**40)


def _cpus() -> set[int]:
    return (
        os.sched_getaffinity(0)
        if hasattr(os, "sched_getaffinity")
        else set(range(os.cpu_count() or 1))
    )


def usable_cores() -> int:
    """Physical cores within this process's affinity and quota."""
    return max(1, round(min(len({_core_of(cpu) for cpu in _cpus()}), _quota())))


def most_threads() -> int:
    """More would only wait for each other."""
    return math.ceil(min(len(_cpus()), _quota()))


def thread_count(n_jobs: int | None = None) -> int:
    """Threads for an `n_jobs`: None and -1 mean all that are usable, -2 one fewer, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer, got {n_jobs!r}")
    if backend.active.openmp_threads is None or n_jobs == 1 or backend.workers_lost:
        return 1
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), most_threads())
    limit = most_threads() if os.environ.get("OMP_NUM_THREADS") else usable_cores()
    return max(1, min(backend.active.openmp_threads(), limit) + 1 + int(n_jobs or -1))


class Crowding:
    """Keeps brief calls on one thread for a while, when other processes take the cores.

    A parallel region ends only once all its threads have run, so each can cost a time slice.
    Threads never change a result, and so a race on this account costs at most time.
    """

    def __init__(self) -> None:
        self.debt = self.pause = self.until = 0.0

    def note(self, saved: float | None) -> None:
        """The seconds that threads saved in a call, which are negative if they cost time."""
        self.debt = max(self.debt + min(-(saved or 0), LONGEST_STALL), -TOLERATED_STALLS)
        if self.debt > TOLERATED_STALLS:
            now = perf_counter()
            again = now < self.until + FIRST_PAUSE
            self.pause = min(4 * self.pause, LONGEST_PAUSE) if again else FIRST_PAUSE
            self.debt, self.until = 0, now + self.pause


crowding = Crowding()


def threads_for(work: float, threads: int) -> int:
    """One thread or all: libgomp ends and restarts workers when a team's size changes."""
    return (
        threads if work > (CROWDED_WORK if perf_counter() < crowding.until else SERIAL_WORK) else 1
    )
