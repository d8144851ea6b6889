"""`fastkernel train` and `fastkernel predict`, against LIBSVM."""

import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

import fastkernel as fk
from benchmarks.datasets import find
from fastkernel.cli import main

from .helpers import blobs, curve

NUMBER = re.compile(r"(nu|C|epsilon|obj|rho|nSV|nBSV) = (-?[\d.]+)")


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder. Returns its output, or its one line of error."""
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        capfd.readouterr()
        found, (out, error) = main(line.split()), capfd.readouterr()
        assert (found, error.count("\n")) == (status, status), error
        return error or out

    return command


def write(name, X, y, zero_based=False):
    dump_svmlight_file(X, y, name, zero_based=zero_based)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-t 0 -c 0.3 -w7 3 -w-2 0.5 -h 0 -m 5",
        "-s 1 -n 0.6 -t 1 -d 2 -r 1e-1",
        "-s 2 -n 0.2 -g 0.3",
        "-s 3 -p 0.2 -t 3 -g 0.02 -r -1e-1",
        "-s 4 -c 2 -n 0.3",
        "-t 4",
        "-s 3 -t 4",
    ],
)
@pytest.mark.parametrize("model", ["train.model", "m.fkm"])
def test_equals_libsvm(flags, model, run, capfd):
    # LIBSVM's Python binding overruns a buffer when nu-SVC predicts more than two classes.
    (X, y), (new, _) = (
        blobs(90, 2 if "-s 1" in flags else 3, shift=1),
        blobs(60, shift=0.5, n_features=5, seed=1),
    )
    regression, X = "-s 3" in flags or "-s 4" in flags, X.round(3)
    y, stored = curve(X) if regression else np.array([7, -2, 4])[y], "-t 4" in flags
    if stored:  # on some of the rows, out of order
        serials = np.random.default_rng(0).permutation(90)[:80]
        X, y, new = (
            np.c_[serials + 1, X[serials] @ X.T],
            y[serials],
            np.c_[new[:, 0], new[:, :4] @ X.T],
        )
    write("train", X, y, stored), write("test", new, y[:60], stored)
    report = run(f"train {flags} -e 1e-7 train" + " m.fkm" * (model == "m.fkm"))
    task = svmutil.svm_problem(*svmutil.svm_read_problem("train"), isKernel=stored)
    theirs = svmutil.svm_train(task, svmutil.svm_parameter(flags + " -e 1e-7"))
    ours, expected = (NUMBER.findall(text) for text in (report, "".join(capfd.readouterr())))
    assert [name for name, _ in ours] == [name for name, _ in expected]
    assert_allclose(*([float(x) for _, x in found] for found in (ours, expected)), atol=1e-3)

    rows = svmutil.svm_read_problem("test")
    labels, (accuracy, error, _), _ = svmutil.svm_predict(*rows, theirs, "-q")
    printed = run(f"predict test {model} out")
    assert_allclose(np.loadtxt("out"), labels, atol=1e-4)
    assert_allclose(
        float(re.search(r"= ([\d.]+)", printed)[1]), error if regression else accuracy, 1e-4
    )


def test_probabilities_and_cross_validation(run):
    X, y = blobs(90, 3)
    write("data", X, 5 - y), write("curve", X, curve(X))
    assert run("train -q -b 1 data") == ""
    assert "disabled in prediction" in run("predict data data.model out")
    assert run("predict -q -b 1 data data.model out") == ""
    assert Path("out").read_text().startswith("labels 5 4 3\n")
    rows, model = svmutil.svm_read_problem("data"), svmutil.svm_load_model("data.model")
    labels, _, chances = svmutil.svm_predict(*rows, model, "-q -b 1")
    assert_allclose(np.loadtxt("out", skiprows=1), np.c_[labels, chances], atol=6e-3)
    run("train -s 2 -b 1 data"), run("predict -b 1 data data.model out")
    labels, _, chances = svmutil.svm_predict(*rows, svmutil.svm_load_model("data.model"), "-q -b 1")
    assert_allclose(found := np.loadtxt("out", skiprows=1), np.c_[labels, chances], atol=1e-6)
    assert ((found[:, 1] - 0.5) * labels >= 0).all()
    assert len(set(found[:, 1])) == 11

    assert (
        85
        < float(re.fullmatch(r"Cross Validation Accuracy = (.*)%\n", run("train -v 5 data"))[1])
        <= 100
    )
    error, correlation = map(float, re.findall("= (.*)", run("train -s 3 -v 999 curve")))
    assert not Path("curve.model").exists()
    run("train -s 3 -b 1 curve")
    sigma = float(re.search("sigma=(.*)", run("predict -b 1 curve curve.model out"))[1])
    assert 0.4 * error**0.5 < sigma < 1.2 * error**0.5 < 0.6 < correlation


def test_the_published_results(run):
    assert "obj = -100.877" in run(f"train {find('formats/heart_scale')}")
    printed = run(f"predict {find('formats/svmguide1.t')} {find('formats/svmguide1.model')} out")
    assert printed == "Accuracy = 66.925% (2677/4000) (classification)\n"
    assert_array_equal(np.loadtxt("out"), np.loadtxt(find("formats/svmguide1.predict")))


def test_files_as_people_save_them(run):
    X, y = blobs(40)
    write("clean", X, y)
    clean, _ = Path("clean").read_bytes(), run("train clean")
    for name, contents in {
        "windows": b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n"),
        "old-mac": clean.replace(b"\n", b"\r").replace(b" ", b"\t"),
        "notes": b"# caf\xe9\n\n" + clean.replace(b"\n", b" # row\n\n").rstrip(),
        "data.gz": gzip.compress(b"\xef\xbb\xbf" + clean),
    }.items():
        Path(name).write_bytes(contents)
        run(f"train {name} model")
        assert Path("model").read_bytes() == Path("clean.model").read_bytes()


@pytest.mark.parametrize("zero_based", [False, True])
def test_fewer_columns_and_indices_from_zero(zero_based, run):
    X, y = blobs(60)
    write("data", X, curve(X), zero_based), write("fewer", X[:, :2], y, zero_based)
    fk.save(model := fk.SVR(gamma=0.3, tol=1e-9).fit(X, curve(X)), "python.fkm")
    run("train -s 3 -g 0.3 -e 1e-9 data"), run("train -s 3 -g 0.3 -e 1e-9 data m.fkm")
    for name in ("python.fkm", "data.model", "m.fkm"):
        run(f"predict {'--zero-based' * zero_based} fewer {name} out")
        assert_allclose(np.loadtxt("out"), model.predict(X * [1, 1, 0, 0]), atol=1e-7)
    assert not zero_based or "pass --zero-based" in run("predict fewer python.fkm out", status=1)


@pytest.mark.parametrize(
    ("line", "contents", "cause"),
    [
        ("train bad", "y,a,b\n1,2,3\n", "bad: line 1 is not in LIBSVM's format"),
        ("train bad", "1 1:2\n\n2 3 4\n", "line 3 is not"),
        ("train bad", "1 1:2\n1,2 1:3\n", "line 2 is not"),
        ("train bad", "1 2:2 1:3\n", "rising indices"),
        ("train bad", "1 99999999999:2\n", "line 1 is not"),
        ("train bad", "# nothing\n", "no rows"),
        ("train bad", "1\n2\n", "no features"),
        ("train bad", "1 1:2\n2 1:nan\n", "row 2 holds NaN"),
        ("train bad", "0.5 1:2\n2 1:3\n", "pass -s 3"),
        ("train bad", "1 1:2\n1 1:3\n", "1 class"),
        ("train bad.gz", "1 1:2\n", "bad.gz: Not a gzipped"),
        ("train missing", "", "missing: No such file"),
        ("train -t 4 good", "", "serial number"),
        ("train -c -1 good", "", "C must be"),
        ("train -s 9 good", "", "invalid choice"),
        ("train -wx 2 good", "", "-w"),
        ("train -v 1 good", "", "-v must be"),
        ("train good good", "", "also an input"),
        ("train good nowhere/model", "", "folder does not exist"),
        ("predict -b 1 good good.model out", "", "no probabilities"),
        ("predict good.model good out", "", "not part of a LIBSVM model"),
        ("predict good bad.fkm out", "x", "not a .fkm file"),
        ("predict bad good.model out", "1,2\n", "line 1 is not"),
        ("predict good", "", "required"),
        ("", "", "required"),
    ],
)
@pytest.mark.native
def test_a_fault_is_one_line_and_loses_nothing(line, contents, cause, run):
    write("good", *blobs(20)), run("train good")
    for name in ("bad", "bad.gz", "bad.fkm", "out"):
        Path(name).write_text(contents)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run(line, status=1)
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.native
def test_as_a_program():
    command = [sys.executable, "-m", "fastkernel", "train"]
    shown, failed = (
        subprocess.run(command + more, capture_output=True, text=True) for more in (["--help"], [])
    )
    assert (shown.returncode, failed.returncode, failed.stderr.count("\n")) == (0, 1, 1)
    assert "-g gamma" in shown.stdout
