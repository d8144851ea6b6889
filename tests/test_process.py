"""Threads, forks, signals and memory."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastkernel import SVC

from .helpers import assert_same_bits, blobs, run_python

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork, signals or /proc")


def test_fits_in_several_threads_equal_the_serial_one():
    X, y = blobs(3300, 3)
    serial = SVC().fit(X, y)
    with ThreadPoolExecutor(3) as pool:
        for model in pool.map(lambda _: SVC().fit(X, y), range(3)):
            assert_same_bits(model, serial)


@linux
def test_fit_fork_predict():
    result = run_python("""
        import os, signal
        from fastkernel import SVC
        from tests.helpers import assert_same_bits, blobs

        X, y = blobs(3000)
        model = SVC(n_jobs=2).fit(X, y)
        scores = model.decision_function(X)
        if os.fork() == 0:
            signal.alarm(60)
            assert (model.decision_function(X) == scores).all()
            assert_same_bits(SVC(n_jobs=2).fit(X, y), model)
            os._exit(0)
        print(os.wait()[1], (model.decision_function(X) == scores).all())
    """)
    assert result.stdout.split() == ["0", "True"], result.stderr


LONG_CALLS = [
    "SVC().fit(X, y % 2)",
    "SVC().fit(X, y % 4)",
    "SVC(C=100).fit(X, y % 150)",
    "NuSVR().fit(X, X[:, 0] ** 2)",
    "SVCCV().fit(X, y % 2)",
    "gram_matvec(X, X, y)",
    "SGDClassifier(tol=None).fit(X, y % 40)",
    "KernelPerceptron().fit(X, y % 2)",
    "LinearSVC(loss='hinge').fit(X, y % 40)",
    "KernelRidge(1e3, kernel='rbf').fit(X, y)",
    "KernelRidge(kernel='rbf', n_centers=1500).fit(X, y)",
    "KernelPCA(2, kernel='rbf').fit(X)",
    "KernelRLS().fit(X, y)",
]


@linux
def test_ctrl_c():
    # The signal comes from a Python thread, which also shows that the GIL is released.
    result = run_python(f"""
        import os, signal, threading, time
        import numpy as np
        from fastkernel import *

        X, y = np.random.default_rng(0).normal(size=(150_000, 30)), np.arange(150_000)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for call in [lambda: {", lambda: ".join(LONG_CALLS)}]:
            due = time.perf_counter() + 1
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print(time.perf_counter() - due)
            while threading.active_count() > 1:  # workers must stop too
                time.sleep(0.01)
    """)
    assert result.returncode == 0, result.stderr
    delays = dict(zip(LONG_CALLS, map(float, result.stdout.split()), strict=True))
    assert max(delays.values()) < 0.5, delays


@linux
@pytest.mark.native
@pytest.mark.parametrize(
    "data", ["blobs(9000, 2, 1.0, 120)", "blobs(60_000, 2, 3.0)", "blobs(12_000, 4, 1.0, 120)"]
)
def test_memory_stays_within_its_limit(data):
    result = run_python(f"""
        from fastkernel import SVC
        from tests.helpers import blobs

        def megabytes(field):
            lines = open("/proc/self/status")
            return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

        X, y = {data}
        before = megabytes("VmRSS")
        model = SVC(cache_size=50, n_jobs=8).fit(X, y)
        print(megabytes("VmHWM") - before - (3 * X.nbytes + model.support_vectors_.nbytes) / 2**20)
    """)
    assert float(result.stdout) < 50 + 100, result.stderr
