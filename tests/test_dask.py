"""The estimators on a real cluster of worker processes."""

import os
import pickle
import signal
import time
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import fastkernel as fk
from fastkernel.dask import SVC, SVR, KernelRidge, _state
from fastkernel.dask._cluster import Cluster

from .helpers import OFFSET, assert_optimal, blobs, counts, curve, quick_rbf, run_python

pytestmark = [
    pytest.mark.native,
    pytest.mark.resources,
    pytest.mark.xdist_group("cluster"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),  # the sockets of killed workers
    pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning"),
]


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr(_state, "LOCAL_WORK", 0)  # so that small problems are sharded too
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
        assert_cluster_empties(client)


def assert_cluster_empties(client):
    def held(dask_worker):
        return len(dask_worker.data) + len(dask_worker.state.actors)

    for _ in range(100):
        if not any(client.run(held).values()):
            return
        time.sleep(0.05)
    pytest.fail("the workers still hold data")


def chunked(X, rows=700):
    return da.from_array(X, (rows, *X.shape[1:]), asarray=False)


def before_trip(monkeypatch, name, number, action):
    """Call `action` just before the cluster runs the function of this name for that time."""
    trip, names = Cluster.trip, []

    def watched(self, function, *arguments):
        names.append(function.__name__)
        if names[-1] == name and (number is None or names.count(name) == number):
            action()
        return trip(self, function, *arguments)

    monkeypatch.setattr(Cluster, "trip", watched)


def kill_one(client):
    client.wait_for_workers(2)
    os.kill(min(client.run(os.getpid).values()), signal.SIGTERM)


@pytest.mark.parametrize(
    ("n_classes", "params"),
    [(2, {"C": 10}), (3, {"class_weight": "balanced"}), (2, {"gamma": 4.0, "shrinking": False})],
)
def test_svc_reaches_the_local_optimum(client, n_classes, params):
    X, y = blobs(5000, n_classes, shift=1.5)  # sorted, so most chunks hold one class
    X[::7], weights = X[1::7][:1], 1.0 + (np.arange(len(y)) % 3 == 0)
    model = SVC(**params).fit(chunked(X), chunked(y, 999), chunked(weights))
    local = fk.SVC(**params).fit(X, y, weights)
    assert model._gamma == pytest.approx(local._gamma, 1e-12)
    found, expected = (
        assert_optimal(one, X, y, quick_rbf(local._gamma), weights) for one in (model, local)
    )
    assert_allclose(found.objective, expected.objective, 1e-6)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert model.traffic_["round_trips"] > 20


@pytest.mark.parametrize(
    "kernel", [fk.RBF(2.0), fk.Linear(), 0.5 * fk.Matern() + fk.Polynomial(2, 0.1)], ids=repr
)
def test_svr_is_certified(client, kernel):
    X = blobs(3000)[0]
    model = SVR(kernel=kernel, epsilon=0.05).fit(chunked(X), curve(X))
    assert_optimal(model, X, curve(X), kernel)


def test_float64_alone_serves_data_beyond_float32(client):
    X, y = blobs(3000, shift=1.5)
    model = SVC(gamma=1e-41).fit(chunked(X * 1e20), y)
    assert_optimal(model, X * 1e20, y, quick_rbf(1e-41))


@pytest.mark.parametrize("container", [np.asarray, csr_array])
def test_mostly_zero_rows(client, container):
    X = counts(3000, 60, 0.1)
    y = X[:, :30].sum(axis=1) > X[:, 30:].sum(axis=1)
    model = SVC().fit(chunked(container(X)), y)
    assert_optimal(model, X, y, quick_rbf(1 / (60 * X.var())))
    assert issparse(model.support_vectors_) == (container is csr_array)
    assert_array_equal(model.predict(chunked(container(X))).compute(), model.predict(X))


def test_a_small_set_is_solved_on_the_driver(client, monkeypatch):
    monkeypatch.undo()
    X, y = blobs(5000, shift=1.5)
    model = SVC().fit(chunked(X), y)
    assert_optimal(model, X, y, quick_rbf(model._gamma))
    assert model.traffic_["round_trips"] < 25


def test_frames_with_empty_partitions_and_unknown_sizes(client):
    X, y = blobs(3000, 3)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=np.array(list("xyz"))[y])
    kept = frame[(frame.index < 900) | (frame.index >= 1600)]
    table = dd.from_pandas(frame.assign(kept=frame.index.isin(kept.index)), npartitions=10)
    table = table[table["kept"]]
    features = table[list("abcd")]
    model = SVC(probability=True).fit(features, table["y"])
    local = fk.SVC(probability=True).fit(kept[list("abcd")], kept["y"])
    assert list(model.feature_names_in_) == list("abcd")
    assert_allclose(
        model.predict_proba(features).compute(), local.predict_proba(kept[list("abcd")]), atol=0.01
    )
    assert model.score(features, table["y"]) == model.score(kept[list("abcd")], kept["y"]) > 0.9
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(table[list("dcba")])
    array = features.to_dask_array()
    assert np.isnan(array.shape[0])
    assert SVC().fit(array, table["y"]).shape_fit_ == (len(kept), 4)


def test_rows_and_labels_of_a_shuffled_frame_stay_together(client):
    X, y = blobs(4000)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y, key=np.arange(4000) % 97)
    table = dd.from_pandas(frame, npartitions=16).shuffle("key", ignore_index=True)
    assert SVC().fit(table[list("abcd")], table["y"]).score(frame[list("abcd")], y) > 0.97


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "rbf", "alpha": 0.1},
        {"kernel": "laplacian", "alpha": [1.0, 0.2], "fit_intercept": True},
        {"kernel": "rbf", "n_centers": 100, "fit_intercept": True},
        {"kernel": "rbf", "n_centers": 300, "alpha": 1e-3},
        {"kernel": "linear"},
        {"kernel": "linear", "solver": "cg"},
    ],
    ids=str,
)
def test_kernel_ridge_equals_the_local_one(client, params, tmp_path):
    X = blobs(3000)[0]
    y, weights = np.c_[curve(X), X[:, 2] ** 2], np.arange(3000) % 3
    model = KernelRidge(**params).fit(chunked(X), chunked(y), weights)
    expected = fk.KernelRidge(**params).fit(X, y, weights).predict(X)
    assert model.residual_ <= model.tol
    assert model.n_iter_ < 60
    assert_allclose(model.predict(chunked(X)).compute(), expected, atol=1e-5)
    by_hand = fk.gram(X, model.X_fit_, params["kernel"]) @ model.dual_coef_ + model.intercept_
    assert_allclose(by_hand, expected, atol=1e-5)
    fk.save(model, tmp_path / "m.fkm")
    assert_array_equal(fk.load(tmp_path / "m.fkm").predict(X), model.predict(X))


@pytest.mark.parametrize("padding", [0, 40])
def test_linear_kernels_far_from_the_origin(client, padding):
    X, y = blobs(1500)
    X, targets = np.pad(X + OFFSET, ((0, 0), (0, padding))), curve(X)
    for model, tolerance in [
        (SVC(kernel="linear"), 0.02),
        (SVR(kernel="linear"), 0.01),
        (KernelRidge(fit_intercept=True), 1e-5),
        (KernelRidge(fit_intercept=True, solver="cg"), 1e-5),
        (KernelRidge(fit_intercept=True, n_centers=3), 1e-5),
    ]:
        answers = y if isinstance(model, SVC) else targets
        fitted = model.fit(chunked(X), answers), model._plain(**model.get_params()).fit(X, answers)
        scores = (getattr(one, "decision_function", one.predict)(X) for one in fitted)
        assert_allclose(*scores, atol=tolerance)


def test_an_array_in_memory_is_sent_again_if_its_worker_is_lost(client, monkeypatch):
    (X, y), pieces = blobs(2000), Cluster._pieces

    def killing(self, blocks, sizes):
        monkeypatch.setattr(Cluster, "_pieces", pieces)
        (holders,) = client.who_has(blocks).values()
        os.kill(client.run(os.getpid)[holders[0]], signal.SIGTERM)
        return pieces(self, blocks, sizes)

    monkeypatch.setattr(Cluster, "_pieces", killing)
    model = SVC().fit(X, y)
    assert_optimal(model, X, y, quick_rbf(model._gamma))


def test_the_model_is_ordinary_and_predicts_lazily(client, tmp_path):
    X, y = blobs(2000, 3)
    model = SVC().fit(X, y)
    fk.save(model, tmp_path / "m.fkm")
    assert type(fk.load(tmp_path / "m.fkm")) is fk.SVC
    for twin in (fk.serving.load(tmp_path / "m.fkm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(twin.predict(X), model.predict(X))
    assert clone(model).get_params() == fk.SVC().get_params()
    assert not hasattr(model, "predict_proba")
    with get_task_stream() as stream:
        scores = model.decision_function(da.from_array(X, ((900, 0, 1100), 2)))
    assert (stream.data, scores.chunks) == ([], ((900, 1100), (3,)))
    assert_array_equal(scores.compute(), model.decision_function(X))


@pytest.mark.parametrize(("name", "number"), [("_advance", 9), ("_return", 2), ("_product", 2)])
def test_a_killed_worker_costs_only_time(client, monkeypatch, name, number):
    X, y = blobs(6000, shift=1.0)
    before_trip(monkeypatch, name, number, lambda: kill_one(client))
    model = SVC(C=10).fit(chunked(X), y)
    assert model.traffic_["rebuilds"] == 1
    assert_optimal(model, X, y, quick_rbf(model._gamma))


def test_conjugate_gradients_survive_a_killed_worker(client, monkeypatch):
    X = blobs(3000)[0]
    before_trip(monkeypatch, "_up", 2, lambda: kill_one(client))
    model = KernelRidge(0.1, kernel="rbf").fit(chunked(X), curve(X))
    assert model.traffic_["rebuilds"] == 1
    assert_allclose(fk.rbf_kernel(X) @ model.dual_coef_ + 0.1 * model.dual_coef_, curve(X), 0, 1e-6)


def test_a_graph_that_gives_other_rows_the_second_time_is_refused(client, monkeypatch):
    X, y = blobs(3000)
    unsteady = chunked(X).map_blocks(lambda block: np.random.default_rng().permutation(block))
    before_trip(monkeypatch, "_product", 1, lambda: kill_one(client))
    with pytest.raises(RuntimeError, match="gave other rows"):
        SVC().fit(unsteady, y)


def test_ctrl_c_frees_the_cluster_but_not_the_users_data(client, monkeypatch):
    X, y = blobs(6000, shift=1.0)
    mine, model = chunked(X).persist(), SVC()
    before_trip(monkeypatch, "_advance", 3, lambda: signal.raise_signal(signal.SIGINT))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    with pytest.raises(KeyboardInterrupt) as traceback:
        model.fit(mine, y)
    signal.signal(signal.SIGINT, handler)
    assert not hasattr(model, "support_")
    assert_array_equal(mine.compute(), X)
    client.cancel(mine)
    assert_cluster_empties(client)
    assert traceback.tb


def test_x_may_be_larger_than_the_driver_can_hold(client, monkeypatch):
    monkeypatch.undo()
    n, d = 100_000, 400
    y = np.arange(n) % 2
    X = da.random.default_rng(0).normal(size=(n, d), chunks=(5000, d)) + chunked(y[:, None], 5000)
    tracemalloc.start()
    model = SVC(cache_size=8).fit(X, y)
    ridge = KernelRidge(kernel="rbf", n_centers=50).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert model.kkt_gap_[0] <= model.tol
    assert model.score(X[:5000], y[:5000]) == 1
    assert ridge.score(X[:5000], y[:5000]) > 0.9


def test_bad_input_is_named(client):
    X, y = blobs(2000)
    spoilt = np.where(np.arange(2000)[:, None] == 1500, np.nan, X)
    for model, data, message in [
        (SVC(), (chunked(spoilt), y), "X contains NaN"),
        (SVC(), (chunked(X), y[1:]), "inconsistent numbers of samples"),
        (SVC(), (chunked(X), 0 * y), "number of classes"),
        (SVC(), (chunked(X[:, 0]), y), "must be 2-D"),
        (SVC(), (chunked(X)[:0], y[:0]), "at least one row"),
        (SVC(kernel="chi2"), (chunked(X), y), "negative values"),
        (SVC(C=-1), (chunked(X), y), "C must be"),
        (SVR(kernel="precomputed"), (chunked(X), y), "a name or a kernel object"),
        (KernelRidge(solver="cholesky"), (chunked(X), y), "whole matrix"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*data)
    with pytest.raises(NotFittedError):
        SVC().predict(chunked(X))
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        SVC(max_iter=50).fit(chunked(X), y)


def test_a_search_spreads_its_gammas(client):
    X, y = blobs(600, 3, shift=1.5)
    expected = fk.SVCCV().fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"):
        with get_task_stream() as stream:
            search = fk.SVCCV().fit(X, y)
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            fk.SVCCV(max_iter=2, refit=False).fit(X, y)
    assert any("_score_path" in str(task["key"]) for task in stream.data)
    assert_array_equal(search.cv_results_["mean_test_score"], expected)


def test_without_a_client_a_cluster_on_loopback_comes_and_goes(monkeypatch):
    def listening():
        found = psutil.Process().net_connections()
        return {link.laddr for link in found if link.status == psutil.CONN_LISTEN}

    X, y = blobs(2000)
    before, during = listening(), set()
    before_trip(monkeypatch, "_take", 1, lambda: during.update(listening() - before))
    model = SVC().fit(chunked(X), y)
    assert {address.ip for address in during} == {"127.0.0.1"}
    assert listening() == before
    assert dask.config.get("scheduler", None) is None
    assert model.score(chunked(X), chunked(y)) > 0.95


def test_a_missing_extra_is_named():
    result = run_python("import sys; sys.modules['distributed'] = None; import fastkernel.dask")
    assert "fastkernel.dask needs distributed. Install the dask extra" in result.stderr
