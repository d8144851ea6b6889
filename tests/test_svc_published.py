"""LIBSVM's published runs. These need the data folder, and skip without it."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import MinMaxScaler

from benchmarks.datasets import find, load
from fastkernel import SVC
from fastkernel.kernels import RBF

from .helpers import assert_optimal


def test_heart_scale():
    X, y = load_svmlight_file(find("formats/heart_scale"))
    model = SVC(gamma=1 / 13).fit(X, y)
    assert assert_optimal(model, X, y, RBF(1 / 13)).objective == pytest.approx(-100.8773, abs=5e-5)
    assert np.sum(model.predict(X) == y) == 234


@pytest.mark.parametrize(
    ("name", "scaled", "C", "gamma", "percent"),
    [
        ("svmguide1", False, 1, 1 / 4, 66.925),
        ("svmguide1", True, 2, 2, 96.875),
        ("svmguide3", False, 1, 1 / 22, 2.43902),
        ("svmguide3", True, 1, 1 / 22, 12.1951),
        ("svmguide3", True, 128, 0.125, 87.8049),
    ],
)
def test_practical_guide(name, scaled, C, gamma, percent):
    X, y, n = load(name)
    if scaled:
        X = MinMaxScaler((-1, 1)).fit(X[:n]).transform(X)
    model = SVC(C=C, gamma=gamma).fit(X[:n], y[:n])
    assert 100 * model.score(X[n:], y[n:]) == pytest.approx(percent, abs=1e-4)


def test_scaled_svmguide1_differs_from_the_guide_only_within_tol():
    """The guide's 96.15% counts one row that LIBSVM itself gets wrong at the exact optimum."""
    X, y, n = load("svmguide1")
    X = MinMaxScaler((-1, 1)).fit(X[:n]).transform(X)
    ours, loose, tight = (
        model.fit(X[:n], y[:n])
        for model in (SVC(gamma=0.25), svm.SVC(gamma=0.25), svm.SVC(gamma=0.25, tol=1e-9))
    )
    assert (loose.score(X[n:], y[n:]), tight.score(X[n:], y[n:])) == (0.9615, 0.96125)
    decided = np.abs(tight.decision_function(X[n:])) > ours.tol
    assert np.sum(~decided) == 1
    assert (ours.predict(X[n:]) == loose.predict(X[n:]))[decided].all()
