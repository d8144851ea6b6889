"""Small batches, starting a process, the command line, and fitting beside other work."""

import pickle
import shutil
import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

import fastkernel

from .conftest import OURS
from .datasets import CASES, build
from .test_svc import SKLEARN, estimators

ONNX = "ONNX Runtime"
# About 1,000 support vectors of 16 features each.
SERVED = {
    "two classes": CASES["letter A-M"]._replace(rows=2400),
    "26 classes": CASES["letter"]._replace(rows=1200),
}


@cache
def fitted(name, probability=False):
    X, y, _, _ = build(SERVED[name])
    models = estimators(SERVED[name], **{"probability": True} if probability else {})
    return {side: model.fit(X, y * 1) for side, model in models.items()}


def as_onnx(model):
    runtime, converter = pytest.importorskip("onnxruntime"), pytest.importorskip("skl2onnx")
    graph = converter.to_onnx(model, np.zeros((1, 16), np.float32), options={"zipmap": False})
    session = runtime.InferenceSession(graph.SerializeToString())
    return lambda rows: session.run(["label"], {"X": rows})[0]


@pytest.mark.parametrize("rows", [1, 10, 100, 10_000])
@pytest.mark.parametrize("name", SERVED)
def test_batches(compare, name, rows):
    models, X = fitted(name), np.random.default_rng(0).normal(size=(rows, 16))
    calls = {side: partial(model.predict, X) for side, model in models.items()}
    calls[ONNX] = partial(as_onnx(models[SKLEARN]), X.astype(np.float32))  # it has only float32
    checks = compare("Serving, predict: ms (vectors)", f"{name}, {rows}", calls)
    checks[OURS]["vectors"] = str(len(models[OURS].support_))
    for call in calls.values():
        assert np.mean(call() == calls[OURS]()) >= 0.99


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("method", ["predict", "decision_function", "predict_proba"])
@pytest.mark.parametrize("name", SERVED)
def test_one_row(compare, name, method):
    theirs, row = fitted(name, method == "predict_proba")[SKLEARN], np.ones((1, 16))
    models = {OURS: fastkernel.from_sklearn(theirs), SKLEARN: theirs}
    calls = {side: partial(getattr(model, method), row) for side, model in models.items()}
    compare("Serving, one row: ms", f"{name}, {method}", calls)
    np.testing.assert_allclose(*(call() for call in calls.values()), atol=5e-3)


def test_first_prediction(compare, tmp_path):
    models, printed = fitted("two classes"), set()
    fastkernel.save(models[OURS], tmp_path / "model.fkm")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(models[SKLEARN]))
    loads = {
        OURS: "import fastkernel; model = fastkernel.serving.load('model.fkm')",
        SKLEARN: "import pickle; model = pickle.load(open('model.pkl', 'rb'))",
    }

    def start(load):
        code = f"{load}; print(model.predict([[0.5] * 16]))"
        printed.add(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path))

    calls = {side: partial(start, load) for side, load in loads.items()}
    compare("From process start to the first prediction: ms", "two classes", calls)
    assert len(printed) == 1


@pytest.mark.parametrize("rows", [200, 5000, None])
def test_command_line(compare, tmp_path, rows):
    if not shutil.which("svm-train"):
        pytest.skip("LIBSVM's svm-train is not on the PATH")
    X, y, X_test, y_test = build(CASES["a9a"]._replace(rows=rows))
    for name, data in (("a9a", (X, y)), ("a9a.t", (X_test, y_test))):
        dump_svmlight_file(*data, str(tmp_path / name), zero_based=False)
    run = partial(subprocess.check_output, cwd=tmp_path, text=True)
    for verb, files in (("train", "a9a {}"), ("predict", "a9a.t {0} {0}.out")):
        commands = {OURS: [sys.executable, "-m", "fastkernel", verb], "LIBSVM": [f"svm-{verb}"]}
        calls = {
            side: partial(run, line + files.format(side).split()) for side, line in commands.items()
        }
        compare("The command line: ms", f"{verb}, a9a, {len(y)} training rows", calls)
    assert (
        np.mean(np.loadtxt(tmp_path / f"{OURS}.out") == np.loadtxt(tmp_path / "LIBSVM.out")) > 0.999
    )


@pytest.fixture(params=["one busy process", "two busy processes", "n_jobs=16"])
def crowding(request):
    count = {"one": 1, "two": 2}.get(request.param.split()[0], 0)
    busy = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    yield request.param, None if count else 16
    for process in busy:
        process.kill()
        process.wait()


@pytest.mark.parametrize("name", ["cod_rna", "a9a", "letter", "fashion 0 v 6"])
def test_crowded(compare, crowding, name):
    X, y, _, _ = build(CASES[name])
    ours, alone = (estimators(CASES[name])[OURS].set_params(n_jobs=n) for n in (crowding[1], 1))
    calls = {OURS: partial(ours.fit, X, y), "n_jobs=1": partial(alone.fit, X, y)}
    compare("SVC.fit on a crowded machine: ms", f"{name}, {crowding[0]}", calls)
    np.testing.assert_array_equal(ours.dual_coef_, alone.dual_coef_)
