"""What holds for every estimator."""

import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastkernel as fk

from .helpers import blobs

SVMS = [
    fk.SVC(),
    fk.SVC(kernel="linear"),
    fk.SVC(kernel="precomputed"),
    fk.SVC(probability=True),
    fk.NuSVC(nu=0.2),
    fk.SVR(),
    fk.NuSVR(),
    fk.OneClassSVM(),
]
SEARCHES = [fk.SVCCV([0.5, 5], [0.1], cv=2), fk.SVRCV([0.5, 5], [0.02], cv=2)]
LINEAR = [fk.LinearSVC(), fk.LinearSVC(loss="hinge"), fk.LinearSVR()]
EXACT = SVMS + SEARCHES + LINEAR
ONLINE = [fk.Perceptron(), fk.SGDClassifier(), fk.KernelPerceptron()]
MAPS = [fk.Nystroem(), fk.RandomFourierFeatures()]
ALGEBRA = [
    fk.KernelRidge(),
    fk.KernelRidge(kernel="rbf", solver="cg", fit_intercept=True, tol=1e-12),
    fk.KernelRidge(kernel="precomputed"),
    fk.KernelRidge(n_centers=40),
    fk.KernelRidgeCV([0.5]),
    fk.GaussianProcessRegressor(),
    fk.KernelPCA(),
    fk.KernelCCA(),
    fk.SpectralClustering(n_init=2),
    fk.KernelLMS(),
    fk.KernelRLS(),
]


def expected_failures(estimator):
    if isinstance(estimator, fk.NuSVC):
        return {"check_class_weight_classifiers": "its weights make any nu above 2e-7 infeasible"}
    if not hasattr(estimator, "partial_fit"):
        return {}
    reason = "one step of twice the size is not two steps, and the check reorders the rows"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(EXACT + ONLINE + MAPS + ALGEBRA, expected_failed_checks=expected_failures)
@pytest.mark.filterwarnings("ignore")
def test_check_estimator(estimator, check, backend):
    if backend.name == "numpy" and check.func.__name__.startswith("check_estimator_sparse_"):
        pytest.skip("slow, and sparse formats are converted before either backend sees them")
    if "sample_weight_equivalence" in check.func.__name__ and estimator in EXACT:
        estimator = clone(estimator).set_params(tol=1e-15 if estimator in LINEAR else 1e-10)
    check(estimator)


@pytest.mark.parametrize("estimator", [*SVMS[3:], *SEARCHES, *LINEAR, *ONLINE], ids=repr)
def test_invalid_numbers_and_progress(estimator, capsys):
    X, y = blobs()
    model = clone(estimator)
    for value in (np.nan, -1):
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(X, y, sample_weight=np.r_[value, np.ones(119)])
    with pytest.raises(ValueError, match="X contains values too large"):
        model.fit(X * 1e200, y)
    assert not hasattr(model, "n_features_in_")
    model.set_params(verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().err


@pytest.mark.native
@pytest.mark.resources
@pytest.mark.parametrize(
    "estimator",
    [*LINEAR, fk.LinearSVC("l1"), *ONLINE[:2], fk.KernelPerceptron(max_iter=1, budget=20)],
    ids=repr,
)
def test_memory_on_tall_data(estimator):
    X, y = blobs(200_000, n_features=8)
    tracemalloc.start()
    clone(estimator).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes
