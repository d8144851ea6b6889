"""Importing, and choosing a backend."""

import os
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import fastkernel
from fastkernel._core import backend as backends
from fastkernel._core import threads

from .helpers import blobs, run_python

WITHOUT_CORE = "import sys; sys.modules['fastkernel._core.native.machine'] = None; "
MOST_THREADS = threads.most_threads()
SHOW = "import fastkernel; fastkernel.show_config()"


def test_every_public_name_is_reachable():
    for name in fastkernel.__all__:
        assert getattr(fastkernel, name) is not None
    for module in (fastkernel.kernels, *(getattr(fastkernel, name) for name in fastkernel._LAZY)):
        own_names = module.__name__.endswith((".dask", ".plot"))
        assert own_names or set(module.__all__) <= set(dir(fastkernel))


def test_kernels_do_not_import_scikit_learn():
    code = "import sys, fastkernel; fastkernel.rbf_kernel([[1]]); print('sklearn' in sys.modules)"
    assert run_python(code).stdout == "False\n"


def test_show_config(backend):
    output = run_python(SHOW, OMP_NUM_THREADS="3").stdout
    assert f"backend: {backend.name}\n" in output
    assert f"instruction set: {backend.instruction_set or 'none'}\n" in output
    assert f"threads: {min(3, MOST_THREADS) if backend.name == 'native' else 1}\n" in output


@pytest.mark.native
def test_a_missing_core_warns_once_unless_insisted_on():
    result = run_python(WITHOUT_CORE + SHOW, FASTKERNEL_BACKEND=None)
    assert "backend: numpy" in result.stdout
    assert result.stderr.count("compiled core is missing") == 1
    for choice in ("native", "baseline", "sse9"):
        result = run_python(WITHOUT_CORE + SHOW, FASTKERNEL_BACKEND=choice)
        assert f"ImportError: FASTKERNEL_BACKEND={choice} cannot be used" in result.stderr


@pytest.mark.native
def test_an_instruction_set_that_the_processor_lacks_is_refused(monkeypatch):
    from fastkernel._core.native import machine

    monkeypatch.setattr(machine, "instruction_sets", lambda: ["baseline"])
    assert backends.load("native").instruction_set == "baseline"
    with pytest.raises(ImportError, match="runs only baseline"):
        backends.load("avx512")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 4),
        ({"cpu.max": "max 100000"}, 4),
        ({"cpu.max": "200000 100000"}, 2),
        ({"cpu.max": "20000 100000"}, 1),
        ({"cpu.cfs_quota_us": "300000\n", "cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu.cfs_quota_us": "-1\n", "cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_usable_cores(monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(threads, "_core_of", lambda cpu: cpu // 2)
    monkeypatch.setattr(threads, "_read", lambda path: files.get(Path(path).name, ""))
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    assert threads.usable_cores() == cores


def test_repeated_stalls_keep_brief_calls_on_one_thread(monkeypatch):
    now = 100.0
    monkeypatch.setattr(threads, "perf_counter", lambda: now)
    monkeypatch.setattr(threads, "crowding", threads.Crowding())
    for saved in [-1, 0.005] * 20:
        threads.crowding.note(saved)
    assert threads.threads_for(1e8, 4) == 4
    for _ in range(5):
        threads.crowding.note(-0.003)
    assert (threads.threads_for(1e8, 4), threads.threads_for(1e11, 4)) == (1, 4)
    now += 1
    assert threads.threads_for(1e8, 4) == 4


def test_pickles_move_between_backends(monkeypatch):
    X, y = blobs(n_classes=3)
    model = fastkernel.SVC().fit(X, y)
    scores, saved = model.decision_function(X), pickle.dumps(model)
    monkeypatch.setattr(backends, "active", backends.load("numpy"))
    assert_allclose(pickle.loads(saved).decision_function(X), scores, atol=1e-12)
