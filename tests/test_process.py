"""Threads, forks, signals and memory."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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


@linux
@pytest.mark.native
def test_worker_processes_give_the_serial_result():
    result = run_python("""
        import multiprocessing, joblib
        from functools import partial
        from fastkernel import SVC
        from tests.helpers import assert_same_bits, blobs

        X, y = blobs(2500, 3)
        serial = SVC().fit(X, y)
        found = joblib.Parallel(2)(joblib.delayed(SVC().fit)(X, y) for _ in range(2))
        for method in ("fork", "spawn"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                found += pool.map(partial(SVC().fit, X), [y])
                assert (pool.apply(serial.predict, [X]) == serial.predict(X)).all()
        for model in found:
            assert_same_bits(model, serial)
        print(len(found))
    """)
    assert result.stdout == "4\n", result.stderr


@linux
@pytest.mark.native
@pytest.mark.parametrize(
    ("limit", "variable"),
    [
        ("pass", "1"),
        ("threadpoolctl.threadpool_limits(1, 'openmp')", None),
        ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", "8"),
    ],
)
def test_limits_on_threads_are_obeyed(limit, variable):
    code = f"""
        import os, threadpoolctl, fastkernel
        from tests.helpers import blobs

        {limit}
        X, y = blobs(3000, 3)
        before = len(os.listdir("/proc/self/task"))
        fastkernel.SVC().fit(X, y).predict(X), fastkernel.gram(X)
        print(len(os.listdir("/proc/self/task")) - before)
    """
    result = run_python(code, OMP_NUM_THREADS=variable)
    assert result.stdout == "0\n", result.stderr


def test_the_process_is_left_as_it_was():
    result = run_python("""
        import os, warnings, numpy as np, sklearn.svm, sklearn.cluster, threadpoolctl

        def state():
            pools = {(p["filepath"], p["num_threads"]) for p in threadpoolctl.threadpool_info()}
            subnormal = np.float64(1e-308) / 100
            return pools, (dict(os.environ), np.geterr(), subnormal, np.random.get_state()[2])

        pools, before = state()
        import fastkernel
        from tests.helpers import blobs

        pools |= state()[0]
        X, y = blobs(1800)
        for name in ("SVC", "KernelRidge"):
            getattr(fastkernel, name)(kernel="rbf", gamma=3.0).fit(X, y).predict(X[:1])
        print(state() == (pools, before), before[2] > 0)
    """)
    assert result.stdout == "True True\n", result.stderr


@linux
@pytest.mark.native
@pytest.mark.resources
def test_running_out_of_memory_is_an_error_that_loses_nothing():
    result = run_python("""
        import resource, numpy as np
        from fastkernel import SVC
        from tests.helpers import blobs

        (X, y), (large, labels) = blobs(3000), blobs(1_000_000)
        model = SVC().fit(X, y)
        scores, limits = model.decision_function(X), resource.getrlimit(resource.RLIMIT_AS)
        for spare in (5e6, 3e7, 8e7):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + int(spare), limits[1]))
            try:
                model.fit(large, labels)
            except MemoryError:
                resource.setrlimit(resource.RLIMIT_AS, limits)
                print((model.decision_function(X) == scores).all())
    """)
    assert result.stdout.split() == ["True"] * 3, result.stderr


@linux
@pytest.mark.native
@pytest.mark.resources
def test_a_thousand_fits_leak_nothing():
    result = run_python("""
        import gc, os, sys, fastkernel as fk
        from tests.helpers import blobs

        X, y = blobs(150, 3, n_features=30)
        models = [fk.SVC(probability=True), fk.NuSVR(), fk.KernelRidge(), fk.KernelLMS()]
        for count in (100, 1000):
            for k in range(count):
                model = models[k % 4].fit(X, y)
                model.predict(X), model.predict(X[:1])
            gc.collect()
            pages = int(open("/proc/self/statm").read().split()[1])
            held = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
            print(pages, sys.getallocatedblocks(), *held)
    """)
    first, last = (np.array(line.split(), int) for line in result.stdout.splitlines())
    assert (last - first <= [400, 900, 0, 0]).all(), (first, last)  # under one object a fit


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
    "SpectralClustering().fit(X)",
    "SpectralClustering(affinity='nearest_neighbors').fit(X)",
    "KernelCCA(n_centers=300).fit(X, X)",
]


@linux
@pytest.mark.resources
def test_ctrl_c():
    # The signal comes from a Python thread, which also shows that the GIL is released.
    result = run_python(f"""
        import os, signal, threading, time
        import numpy as np
        from fastkernel import *

        X, y = np.random.default_rng(0).normal(size=(150_000, 30)), np.arange(150_000)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for call in [lambda: {", lambda: ".join(LONG_CALLS)}]:
            due = time.perf_counter() + 0.6
            threading.Timer(0.6, os.kill, (os.getpid(), signal.SIGINT)).start()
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
@pytest.mark.resources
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
