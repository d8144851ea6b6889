"""SVC on a cluster of one-thread workers, against the same fit in one process."""

import time

import dask.array as da
import pytest
from distributed import Client, LocalCluster

import fastkernel
import fastkernel.dask

from .datasets import Case, build

SETTINGS = {"C": 10, "gamma": 1 / 54, "cache_size": 2000}


def timed_fit(model, X, y):
    started = time.perf_counter()
    model.fit(X, y)
    assert model.kkt_gap_[0] <= model.tol
    return time.perf_counter() - started


@pytest.mark.parametrize("rows", [50_000, 100_000, 200_000])
def test_covtype(rows, capsys):
    X, y, X_test, _ = build(Case("covtype", prepare="standardise", rows=rows))
    local = fastkernel.SVC(n_jobs=2, **SETTINGS)
    seconds = timed_fit(local, X, y)
    lines = [f"| {rows:,} | local, 2 threads | {seconds:.1f} | 1 | | | |"]
    for workers in (2, 1):
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
            Client(cluster) as client,
        ):
            client.run(exec, "import fastkernel.dask")
            blocks = [
                da.from_delayed(client.scatter(part), part.shape, part.dtype)
                for part in (X[k : k + 25_000] for k in range(0, rows, 25_000))
            ]
            model = fastkernel.dask.SVC(**SETTINGS)
            taken = timed_fit(model, da.concatenate(blocks), y)
        assert abs(model.decision_function(X_test) - local.decision_function(X_test)).max() < 0.01
        trips, sent, received, _ = model.traffic_.values()
        lines.append(
            f"| {rows:,} | {workers} workers | "
            f"{taken:.1f} | {taken / seconds:.2f} | {trips:,} | {sent / 1e6:.0f} | "
            f"{received / 1e6:.0f} |"
        )
    with capsys.disabled():
        print(
            "\n| rows | fit | s | over local | round trips | MB out | MB back |", *lines, sep="\n"
        )
