import pickle

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

from fastkernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM

from .helpers import assert_optimal, blobs, curve, quick_rbf

each_machine = pytest.mark.parametrize(
    "machine", [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()], ids=repr
)


def shuffled(machine, n, n_classes=2, seed=0):
    X, y = blobs(n, n_classes, 2.0, seed=seed)
    order = np.random.default_rng(seed).permutation(n)
    return X[order], (y if is_classifier(machine) else curve(X))[order]


@each_machine
@pytest.mark.parametrize(("n", "n_classes"), [(200, 3), (1500, 2)])
def test_every_change_reaches_the_optimum(machine, n, n_classes):
    X, y = shuffled(machine, n, n_classes)
    model, weights = clone(machine).set_params(gamma=0.3, warm_start=True), np.ones(n)
    name = "C" if "C" in model.get_params() else "nu"

    def refit(**params):
        nonlocal model
        model = pickle.loads(pickle.dumps(model)).set_params(**params).fit(X, y, weights)
        assert_optimal(model, X, y, quick_rbf(model.gamma), weights)

    model.fit(X[:-20], y[:-20])
    refit()
    refit(**{name: 0.7})
    refit(**{name: 0.3}, tol=1e-5)
    weights = np.random.default_rng(0).integers(0, 3, n)
    refit(tol=1e-3)
    weights = np.ones(n)
    refit()
    refit(gamma=0.31)
    X[np.setdiff1d(np.arange(n), model.support_)[:30]] *= -1  # in place, and no support vector
    refit()
    y[:30] = y[30:60]
    refit()
    X, y, weights = X[:-50], y[:-50], weights[:-50]
    refit()
    (X, y), weights = shuffled(machine, n, 5 - n_classes, seed=1), np.ones(n)
    refit()


@each_machine
@pytest.mark.parametrize("n", [300, 2500])
def test_the_same_fit_again_takes_no_steps(machine, n):
    X, y = shuffled(machine, n)
    X[:60], y[:60] = X[60:120], y[60:120]
    model = clone(machine).set_params(warm_start=True, tol=1e-4).fit(X, y)
    assert np.sum(model.n_iter_) > 0
    assert np.sum(model.set_params(tol=1e-3).fit(X, y).n_iter_) == 0


def test_separable_classes_need_no_steps_for_a_larger_c():
    X, y = blobs(1500, shift=8.0)
    model = SVC(C=1000, warm_start=True, tol=1e-4).fit(X, y)
    for C in (1e4, np.inf):
        assert model.set_params(C=C, tol=1e-3).fit(X, y).n_iter_[0] == 0


def test_supplied_values_that_change_are_not_trusted():
    X, y = shuffled(SVC(), 900)
    K = quick_rbf(0.3)(X, X)
    model = SVC(kernel="precomputed", warm_start=True).fit(K, y)
    K **= 2
    assert_optimal(model.fit(K, y), X, y, quick_rbf(0.6))
