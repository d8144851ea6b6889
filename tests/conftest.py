"""Every test runs on the best compiled build and on NumPy, unless FASTKERNEL_BACKEND names one."""

import os
from functools import cache

import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from fastkernel._core import backend as backends
from fastkernel._core import threads

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

load = cache(backends.load)  # raises if the compiled core is missing, so that cannot pass


def pytest_configure(config):
    if hasattr(config, "workerinput"):  # the workers already fill the cores
        threadpool_limits(1, "blas")
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for child processes
    config.addinivalue_line("markers", "every_build: run on each instruction set, too")
    config.addinivalue_line("markers", "resources: about time or memory, which sanitizers change")
    config.addinivalue_line("markers", "native: too slow for NumPy, or not about it")


def pytest_generate_tests(metafunc):
    names = ["native", "numpy"]
    if chosen := os.environ.get("FASTKERNEL_BACKEND"):
        names = [chosen]
    elif metafunc.definition.get_closest_marker("every_build"):
        from fastkernel._core.native import machine

        names = [*machine.instruction_sets(), "numpy"]
    if metafunc.definition.get_closest_marker("native"):
        names = [name for name in names if name != "numpy"]
    metafunc.parametrize("backend", names, indirect=True)


@pytest.fixture(autouse=True)
def backend(request, monkeypatch):
    monkeypatch.setattr(backends, "active", load(request.param))
    monkeypatch.setenv("FASTKERNEL_BACKEND", request.param)  # for child processes
    monkeypatch.setattr(threads, "most_threads", lambda: 8)  # to test teams of any size
    return backends.active
