"""Models from scikit-learn, and LIBSVM's model files in both directions."""

import random

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_matrix
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastkernel as fk
from benchmarks.datasets import find

from .helpers import OFFSET, blobs, curve, quick_rbf
from .reference import dense

KINDS = ["SVC", "NuSVC", "OneClassSVM", "SVR", "NuSVR"]
KERNELS = ["linear", "poly", "rbf", "sigmoid", "precomputed"]


def problem(kind, n_classes, kernel):
    """Overlapping classes, so that votes tie, with labels that first appear out of order."""
    X, y = blobs(150, n_classes, shift=1)
    X, new = np.round(X * (X > -0.8), 3), blobs(200, shift=0, seed=1)[0]
    y = np.array([7, -2, 30, 4])[y] if "SVC" in kind else curve(X)
    return (X @ X.T, y, new @ X.T) if kernel == "precomputed" else (X, y, new)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("kernel", [*KERNELS, "sparse"])
@pytest.mark.parametrize(("kind", "n_classes"), [("SVC", 4), *((kind, 2) for kind in KINDS)])
def test_from_sklearn(kind, n_classes, kernel, tmp_path):
    X, y, new = problem(kind, n_classes, kernel)
    if kernel == "sparse":
        X, new, kernel = csr_matrix(X), csr_matrix(new), "rbf"
    options = {"probability": True, "random_state": 0} if "SVC" in kind else {}
    theirs = getattr(svm, kind)(kernel=kernel, coef0=0.2, **options).fit(X, y)
    fk.save(fk.from_sklearn(theirs), tmp_path / "model.fkm")
    ours = fk.load(tmp_path / "model.fkm")
    assert type(ours) is getattr(fk, kind)
    for method in ("predict", "decision_function", "score_samples", "predict_proba"):
        if hasattr(theirs, method):  # LIBSVM couples probabilities only to 0.005
            found, expected = (getattr(model, method)(new) for model in (ours, theirs))
            assert_allclose(found, expected, atol=6e-3 if method == "predict_proba" else 1e-9)
    for name in ("support_", "dual_coef_", "intercept_", "n_iter_", "coef_", "classes_"):
        if hasattr(theirs, name):
            assert_allclose(dense(getattr(ours, name)), dense(getattr(theirs, name)), atol=1e-12)


def test_linear_models_pipelines_and_names():
    X, y = blobs(n_classes=3)
    frame, words = pd.DataFrame(X, columns=list("abcd")), np.array(["x", "y", "z"])[y]
    for theirs in (
        svm.LinearSVC(fit_intercept=False).fit(frame, words),
        svm.SVC().fit(frame, words),
        svm.SVR(epsilon=99).fit(frame, y),
        make_pipeline(StandardScaler(), svm.SVC()).fit(frame, words),
    ):
        ours = fk.from_sklearn(theirs)
        assert_array_equal(ours.predict(frame), theirs.predict(frame))
        assert list(ours.feature_names_in_) == list("abcd")
    theirs = svm.LinearSVR(max_iter=10**5).fit(X, y)
    assert_allclose(fk.from_sklearn(theirs).predict(X), theirs.predict(X))
    with pytest.raises(TypeError, match="StandardScaler"):
        fk.from_sklearn(StandardScaler())
    with pytest.raises(ValueError, match="kernel function"):
        fk.from_sklearn(svm.SVC(kernel=quick_rbf(1)).fit(X, y))


def libsvm_rows(X, kernel):
    if kernel != "precomputed":
        return [{j + 1: value for j, value in enumerate(row) if value} for row in X.tolist()]
    return [dict(enumerate([i + 1, *row])) for i, row in enumerate(X.tolist())]


def assert_predicts_as_libsvm(ours, path, new, kernel):
    theirs, rows = svmutil.svm_load_model(str(path)), libsvm_rows(new, kernel)
    labels, _, scores = svmutil.svm_predict([], rows, theirs, "-q")
    if not hasattr(ours, "classes_"):
        assert_allclose(ours.predict(new), labels, atol=1e-9)
        assert_allclose(
            getattr(ours, "decision_function", ours.predict)(new), np.ravel(scores), atol=1e-9
        )
        return
    chances = svmutil.svm_predict([], rows, theirs, "-q -b 1")[2]
    order = np.argsort(theirs.get_labels())
    assert_allclose(ours.predict_proba(new), np.array(chances)[:, order], atol=6e-3)
    ours._model.by_probability = False
    assert_array_equal(ours.predict(new), labels)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("kind", "n_classes"), [("SVC", 4), *((kind, 2) for kind in KINDS)])
def test_libsvm_files_in_both_directions(kind, n_classes, kernel, tmp_path):
    (X, y, new), path = problem(kind, n_classes, kernel), tmp_path / "model"
    flags = f"-q -s {KINDS.index(kind)} -t {KERNELS.index(kernel)} -g 0.1 -r 0.2 -b 1"
    task = svmutil.svm_problem(y.tolist(), libsvm_rows(X, kernel), isKernel=kernel == "precomputed")
    svmutil.svm_save_model(str(path), svmutil.svm_train(task, svmutil.svm_parameter(flags)))
    ours, original = fk.read_libsvm(path, X.shape[1]), path.read_text()
    assert_predicts_as_libsvm(ours, path, new, kernel)

    fk.save(ours, tmp_path / "model.fkm")
    fk.write_libsvm(fk.load(tmp_path / "model.fkm"), path)
    for mine, theirs in zip(
        *(text.replace(":", " ").split() for text in (path.read_text(), original)), strict=True
    ):
        assert mine == theirs or float(mine) == float(theirs)

    options = {"probability": True} if "SVC" in kind else {}
    options |= {"nu": 0.8} if kind == "NuSVC" else {}  # above the overlap
    trained = getattr(fk, kind)(kernel=kernel, gamma=0.1, coef0=0.2, **options).fit(X, y)
    fk.write_libsvm(trained, path)
    assert_predicts_as_libsvm(trained, path, new, kernel)


@pytest.mark.parametrize(
    ("name", "data", "right"), [("heart_scale", "", 234), ("svmguide1", ".t", 2677)]
)
def test_real_files(name, data, right):
    model = fk.read_libsvm(find(f"formats/{name}.model"))
    X, y = load_svmlight_file(find(f"formats/{name}{data}"))
    assert np.count_nonzero(model.predict(X) == y) == right
    assert_array_equal(model.classes_[(model.decision_function(X) > 0) * 1], model.predict(X))


@pytest.mark.parametrize("kind", ["SVC", "SVR"])
def test_a_linear_model_far_from_the_origin(kind, tmp_path):
    X, y = blobs(n_classes=3)
    model = getattr(fk, kind)(kernel="linear").fit(X + OFFSET, y)
    fk.write_libsvm(model, tmp_path / "model.gz")
    again = fk.read_libsvm(tmp_path / "model.gz")
    assert_allclose(again.predict(X + OFFSET), model.predict(X + OFFSET), atol=1e-5)


def test_indices_from_zero_and_a_score_of_zero(tmp_path):
    X, y = blobs()
    model = fk.SVC().fit(X * [0, 1, 1, 1], y)
    fk.write_libsvm(model, tmp_path / "model", zero_based=True)
    again = fk.read_libsvm(tmp_path / "model", zero_based=True)
    assert_array_equal(again.decision_function(X), model.decision_function(X))
    theirs = svm.OneClassSVM().fit(same := np.ones((10, 2)))
    assert_array_equal(fk.from_sklearn(theirs).predict(same), theirs.predict(same))


def test_what_libsvm_cannot_hold(tmp_path):
    X, y = blobs()
    for model, cause in [
        (fk.SVC().fit(X, np.array(["a", "b"])[y]), "32-bit integers"),
        (fk.SVC(kernel="laplacian").fit(X, y), "only these kernels"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fk.write_libsvm(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    fk.write_libsvm(model := fk.SVC(kernel=fk.Gaussian(2)).fit(X, y > 0), tmp_path / "model")
    assert_array_equal(
        fk.read_libsvm(tmp_path / "model").decision_function(X), model.decision_function(X)
    )


def test_damaged_and_resaved_files(tmp_path):
    X, y = blobs(24, 3)
    fk.write_libsvm(
        model := fk.SVC(probability=True).fit(X.round(1), y), path := tmp_path / "m.txt"
    )
    good, rng = path.read_bytes(), random.Random(0)
    path.write_bytes(b"\xef\xbb\xbf" + good.replace(b" \n", b"\n").replace(b"\n", b"\r\n\r\n"))
    assert_allclose(fk.read_libsvm(path).predict_proba(X), model.predict_proba(X), atol=1e-12)
    for end in range(0, len(good), 3):
        path.write_bytes(good[:end])
        with pytest.raises(ValueError, match=r"m\.txt"):
            fk.read_libsvm(path)
    for old, new, cause in [
        (b"nr_class 3", b"nr_class 999999999", "nr_class must be whole"),
        (b"total_sv ", b"total_sv 99999", "total_sv is 99999"),
        (b"label 0 1", b"label 1 1", "repeated"),
        (b"rho ", b"rho nan ", "rho should have 3"),
        (b" 2:", b" 9:", "line 12 .* rising"),
    ]:
        path.write_bytes(good.replace(old, new))
        with pytest.raises(ValueError, match=cause):
            fk.read_libsvm(path)
    refused = 0
    for _ in range(300):
        words = good.split(b" ")
        words[rng.randrange(len(words))] = rng.choice(
            [*words[:30], b"", b"-1", b"1e999", b"0:1", b"\xff"]
        )
        path.write_bytes(b" ".join(words))
        try:
            loaded = fk.read_libsvm(path, 4)
        except ValueError as error:
            refused += "m.txt" in str(error)
        else:
            assert np.isfinite(loaded.predict_proba(X)).all()
    assert refused > 100
