"""SVC as a drop-in for scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from fastkernel import SVC, rbf_kernel

from .helpers import assert_same_form, blobs, counts
from .reference import dense


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"kernel": "linear", "C": 0.3},
        {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto", "break_ties": True},
        {"gamma": 0.4, "class_weight": "balanced", "decision_function_shape": "ovo"},
        {"C": 1e-3, "class_weight": {"b": 3}},
    ],
    ids=str,
)
def test_attributes_and_scores_match_scikit_learn(params, n_classes, container):
    X, y = blobs(150, n_classes, 1.5)
    order = np.random.default_rng(0).permutation(150)[:131]
    X, y = container(X[order]), np.array(list("dbca"))[y[order]]
    ours, theirs = (kind(tol=1e-8, **params).fit(X, y) for kind in (SVC, svm.SVC))
    for name in ("classes_", "support_", "n_support_", "fit_status_", "shape_fit_"):
        assert_array_equal(getattr(ours, name), getattr(theirs, name), name, strict=True)
    names = ["dual_coef_", "intercept_", "support_vectors_", "class_weight_"]
    for name in names + ["coef_"] * hasattr(theirs, "coef_"):
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert type(mine) is type(other)
        assert_same_form(dense(mine), dense(other), atol=2e-4, err_msg=name)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    assert ours.n_iter_.shape == ours.kkt_gap_.shape == ours.margin_.shape == theirs.n_iter_.shape
    new = container(blobs(200, n_classes, 1.0, seed=1)[0])
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-4)
    assert_array_equal(ours.predict(new), theirs.predict(new))


@pytest.mark.every_build
@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("padding", [0, 100])
def test_large_batches_get_the_labels_of_float64_scores(n_classes, padding):
    X, y = blobs(700, n_classes, 1.0)
    X = np.pad(X, ((0, 0), (0, padding)))
    model = SVC(C=100, gamma=0.1, decision_function_shape="ovo").fit(X, y)
    rows = np.random.default_rng(0).integers(0, 700, (2, 3000))
    low, high = X[rows[0]], X[rows[1]]
    for _ in range(25):  # bisect towards a boundary, past what float32 can resolve
        middle = (low + high) / 2
        same = (model.predict(middle) == model.predict(low))[:, None]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    scores = model.decision_function(high).reshape(3000, -1) * (-1 if n_classes == 2 else 1)
    winners = np.where(scores > 0, *np.triu_indices(n_classes, 1))
    votes = (winners[:, :, None] == np.arange(n_classes)).sum(axis=1)
    assert_array_equal(model.predict(high), votes.argmax(axis=1))


@pytest.mark.native
@pytest.mark.parametrize(("features", "density"), [(5, 1.0), (60, 0.1), (3000, 0.01)])
def test_a_row_scores_the_same_alone_in_a_batch_and_sparse(features, density):
    X = counts(200, features, density)
    model = SVC().fit(X, np.arange(200) % 10)
    scores = model.decision_function(X)
    assert_array_equal(model.decision_function(sparse.csr_array(X)), scores)
    assert_array_equal(np.vstack([model.decision_function(x[None]) for x in X[:20]]), scores[:20])


def test_prediction_in_several_batches():
    X, y = blobs(300, 60, 3.0)
    model, many = SVC().fit(X, y), np.tile(X, (9, 1))
    assert_array_equal(model.predict(many), np.tile(model.predict(X), 9))
    assert_allclose(model.decision_function(many)[-300:], model.decision_function(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([True, False]),
        np.array([-7.0, 3.0]),
        np.array(["no", "yes"], object),
        np.array([2**62, 2**62 + 1]),
        pd.Series(["é", "ß"], dtype="category"),
        pd.Series([4, 2], dtype="Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_label_types(labels):
    X, y = blobs(shift=8)
    assert list(SVC().fit(X, labels[y]).predict(X)) == list(labels[y])


@pytest.mark.parametrize("second", ["Float64", "int64", "bool"])
def test_data_frames(second):
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("acbd")).astype({"a": "float32", "b": second})
    frame = frame[list("abcd")]
    model = SVC().fit(frame, pd.Series(y))
    assert list(model.feature_names_in_) == list("abcd")
    assert model.score(frame, y) > 0.95
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(frame.assign(c=np.nan))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert_array_equal(model.predict(frame.to_numpy(float)), model.predict(frame))
    assert not hasattr(model.fit(X, y), "feature_names_in_")


def shared_letters(A, B):
    return np.array([[len(set(a) & set(b)) for b in B] for a in A])


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series])
def test_string_kernel(container):
    words = container(["cab", "abba", "bad", "dab", "zoo", "ooze", "you", "oyez"])
    model = SVC(kernel=shared_letters).fit(words, [0] * 4 + [1] * 4)
    assert pickle.loads(pickle.dumps(model)).predict(["baba", "yoyo"]).tolist() == [0, 1]


def test_cross_validation_of_a_precomputed_kernel():
    X, y = blobs(shift=1.5)
    scores = cross_val_score(SVC(kernel="precomputed"), rbf_kernel(X, gamma=0.3), y)
    assert_array_equal(scores, cross_val_score(SVC(gamma=0.3), X, y))


def test_a_model_owns_its_data_and_pickles_without_the_rest():
    X, y = blobs(4000, shift=5, n_features=20)
    model, new = SVC().fit(X, y), X.copy()
    labels = model.predict(new)
    X[:] = 0
    saved = pickle.dumps(model)
    assert len(saved) < 1.5 * model.support_vectors_.nbytes + 10_000
    assert_array_equal(pickle.loads(saved).predict(new), labels)


def test_progress_bar(capsys):
    SVC().fit(*blobs(2500))
    assert capsys.readouterr() == ("", "")
    for data in (blobs(2500), blobs(90, 3)):
        SVC(verbose=True).fit(*data)
        assert "SVC: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("C", value) for value in (0, -1, np.nan, "1")],
        *[("gamma", value) for value in (-1, "wide", np.inf, None)],
        ("kernel", "gauss"),
        ("degree", 1.5),
        ("coef0", np.nan),
        ("tol", 0),
        ("cache_size", 0),
        ("max_iter", -2),
        ("max_time", 0),
        ("n_jobs", 0),
        ("shrinking", "no"),
        ("decision_function_shape", "all"),
        ("class_weight", "auto"),
        ("class_weight", {"0": 2}),
    ],
)
def test_invalid_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        SVC(**{name: value}).fit(*blobs())


def test_a_failed_fit_changes_nothing():
    X, y = blobs()
    model = SVC()
    with pytest.raises(ValueError, match="1 class"):
        model.fit(X, y * 0)
    with pytest.raises(NotFittedError):
        model.predict(X)
    labels = model.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2] * np.nan, y + 5)
    assert_array_equal(model.predict(X), labels)


def test_identifiers_as_labels_are_refused():
    with pytest.raises(ValueError, match="5000 classes"):
        SVC().fit(np.zeros((5000, 1)), np.arange(5000))
