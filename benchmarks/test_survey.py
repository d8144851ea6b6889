"""A wide, quick look for anything slower than its peer. Each side runs in its own process."""

import multiprocessing
import os
import time
import warnings
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from .conftest import OURS, SETTLE, results
from .datasets import find
from .survey_cells import CELLS, function, laplacian, summed

INTEL, SKLEARN, FALLBACK = "scikit-learn-intelex", "scikit-learn", "fallback"
THEIRS = "svm linear_model kernel_ridge gaussian_process decomposition cluster"
THEIRS += " kernel_approximation metrics.pairwise"
MODULES = {
    OURS: ["fastkernel"],
    FALLBACK: ["fastkernel"],
    SKLEARN: [f"sklearn.{name}" for name in THEIRS.split()],
    INTEL: ["sklearnex.svm"] if find_spec("sklearnex") else [],
}
LIMIT = 60  # seconds, for our side
ENOUGH = 2  # a peer is stopped once it has taken this many times as long, and half a second
TURN = 0.1  # seconds; quicker calls are repeated, and their median counts
CHECKED_ROWS = 500


def _find(side, name):
    name = "RBFSampler" if (side, name) == (SKLEARN, "RandomFourierFeatures") else name
    found = (getattr(import_module(module), name, None) for module in MODULES[side])
    return next(filter(None, found), None)


def _params(side, cell):
    params = dict(cell.params)
    if side == OURS and params.get("kernel") in (summed, laplacian):
        fk = import_module("fastkernel")
        own = {summed: fk.RBF(0.1) + 0.1 * fk.Linear(), laplacian: fk.Laplacian(0.1)}
        params["kernel"] = own[params["kernel"]]
    return params | ({"cache_size": 2000} if "SV" in cell.name and "Lin" not in cell.name else {})


def _prepare(side, cell):
    """The call to time, and a function that sums up its answer."""
    (X, y), subject = cell.data.arrays(), _find(side, cell.name)
    if cell.method == "call":
        X = abs(X) if "chi2" in cell.name else X
        return partial(subject, X), lambda K: float(np.abs(K).mean())
    X = function(X, X) if cell.params.get("kernel") == "precomputed" else X
    model = subject(**_params(side, cell))

    def score(_):
        scored = hasattr(model, "score") and cell.name != "OneClassSVM"
        return model.score(X[:CHECKED_ROWS], y[:CHECKED_ROWS]) if scored else None

    if cell.method == "fit":
        return partial(model.fit, X, y), score
    served = model.fit(X, y)
    if cell.method == "serve" and side == OURS:
        with TemporaryDirectory() as folder:
            (fk := import_module("fastkernel")).save(model, path := f"{folder}/model.fkm")
            served = fk.serving.load(path)
    return partial(getattr(served, cell.method.replace("serve", "predict")), X), score


def _serve(side, pipe):
    warnings.simplefilter("ignore")
    if side == FALLBACK:
        os.environ["FASTKERNEL_BACKEND"] = "numpy"
    while True:
        call, answer = _prepare(side, cell) if _find(side, (cell := pipe.recv()).name) else (0, 0)
        pipe.send(bool(call))
        times = []
        while call and (sum(times) < TURN or (len(times) < 3 and sum(times) < 4 * TURN)):
            started = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - started)
            pipe.send(None) if len(times) == 1 else None
        if call:
            pipe.send((float(np.median(times[1:] or times)), answer(result)))


@pytest.fixture(scope="module")
def run():
    """run(side, cell, limit) is (seconds, answer), (limit, None) if stopped, or None."""
    context, running = multiprocessing.get_context("forkserver"), {}
    context.set_forkserver_preload([__name__, *MODULES[SKLEARN], *MODULES[INTEL]])

    def run(side, cell, limit):
        if side not in running:
            pipe, other = context.Pipe()
            running[side] = context.Process(target=_serve, args=(side, other), daemon=True), pipe
            running[side][0].start()
            other.close()
        pipe = running[side][1]
        pipe.send(cell)
        try:
            if not pipe.recv():
                return None
            if pipe.poll(limit):
                return pipe.recv() or pipe.recv()
        except EOFError:  # it refuses this input
            limit = None
        finally:
            time.sleep(SETTLE / 2)
        running.pop(side)[0].kill()
        return limit and (limit, None)

    yield run
    for process, _ in running.values():
        process.kill()


@pytest.mark.parametrize("cell", CELLS, ids=lambda cell: f"{cell.group}: {cell}")
def test_cell(run, cell):
    find(f"{cell.data.source}.npz")
    fallback = cell.group == "NumPy fallback"
    ours, answer = run(FALLBACK if fallback else OURS, cell, LIMIT)
    row, limit = {OURS: {"seconds": ours}}, max(ENOUGH * ours, 0.5)
    results[f"Survey, {cell.group}: ms"][str(cell)] = row
    for side in [SKLEARN] if fallback or callable(cell.params.get("kernel")) else [SKLEARN, INTEL]:
        if found := run(side, cell, limit):
            row[side] = {"seconds": found[0]} | ({"note": "stopped"} if found[0] == limit else {})
            if None not in (answer, found[1]) and cell.name not in ("Perceptron", "SGDClassifier"):
                row[side]["answer"] = f"{found[1] - answer:+.3f}"
                assert found[1] - answer < 0.03 or cell.params.get("kernel") == "sigmoid"
    assert ours < LIMIT
