"""NuSVC, SVR, NuSVR and OneClassSVM, against the mathematics and against LIBSVM."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, svm
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastkernel import SVC, SVR, NuSVC, NuSVR, OneClassSVM, rbf_kernel
from fastkernel.kernels import RBF, Linear

from .helpers import (
    KERNELS,
    assert_optimal,
    assert_same_bits,
    assert_same_form,
    blobs,
    curve,
    quick_rbf,
)

FAMILY = [NuSVC(nu=0.4), SVR(), NuSVR(nu=0.3), OneClassSVM(nu=0.2)]
each_machine = pytest.mark.parametrize("machine", FAMILY, ids=lambda model: type(model).__name__)
DEFINITE = [k for k in KERNELS if "Sigmoid" not in repr(k) and "-0.5" not in repr(k)]


def task(machine, n, n_classes=2, **options):
    X, y = blobs(n, n_classes, 2.0, **options)
    return X, y if is_classifier(machine) else curve(X)


def like(machine, **params):
    return clone(machine).set_params(**params)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


PATHS = {
    "in the engine": (300, 4, {"gamma": 0.3}),
    "shrinking": (2800, 4, {"gamma": 0.3}),
    "cached": (1500, 120, {"gamma": 0.002, "cache_size": 5}),
    "tight": (1400, 4, {"gamma": 0.3, "tol": 1e-8}),
}


@pytest.mark.every_build
@each_machine
@pytest.mark.parametrize("path", PATHS)
def test_each_path_is_optimal_and_reports_truly(machine, path):
    n, d, params = PATHS[path]
    X, y = task(machine, n, n_features=d)
    model = like(machine, **params).fit(X, y)
    found = assert_optimal(model, X, y, quick_rbf(params["gamma"]))
    assert_allclose(model.margin_, found.margin, 1e-7)
    assert_allclose(model.duality_gap_, found.duality_gap, 0.3, 1e-6)
    assert (model.duality_gap_ < 1e-2 * np.abs(found.objective)).all()


@pytest.mark.native
@each_machine
def test_same_bits_for_any_threads_and_container(machine):
    X, y = task(machine, 3600, 3)
    serial = like(machine, n_jobs=1).fit(X, y)
    assert_same_bits(like(machine, n_jobs=3).fit(sparse.csc_array(X), y), serial)


@each_machine
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_agrees_with_libsvm(machine, kernel):
    X, y = task(machine, 150, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    ours = like(machine, kernel=kernel, gamma=0.1, coef0=1, tol=1e-7).fit(X + 1, y, weights)
    params = {key: ours.get_params()[key] for key in ("kernel", "gamma", "coef0", "tol")}
    params |= {"nu": ours.nu} if hasattr(ours, "nu") else {}
    theirs = getattr(svm, type(ours).__name__)(**params).fit(X + 1, y, weights)
    assert_same_form(scores(ours, X), scores(theirs, X), 1e-4, 2e-3)
    for name in ("support_", "n_support_", "dual_coef_", "intercept_", "n_iter_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))


@given(
    machine=st.sampled_from(FAMILY[1:]),
    n=st.integers(1, 60),
    kernel=st.sampled_from(DEFINITE),
    log_c=st.floats(-3, 2),
    size=st.sampled_from([1e-6, 0.01, 0.3, 0.9, 1.0]),
    coarse=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_random_weighted_problems(machine, n, kernel, log_c, size, coarse, seed):
    X, y = task(machine, n, seed=seed)
    X = np.abs(X.round() if coarse else X)
    wanted = {"C": 10**log_c, "nu": size, "epsilon": size, "kernel": kernel}
    model = like(machine, **{key: wanted[key] for key in wanted.keys() & machine.get_params()})
    weights = np.random.default_rng(seed).choice([0.1, 1, 3], n)
    assert_optimal(model.fit(X, y, weights), X, y, kernel, weights)


@pytest.mark.parametrize("machine", [SVR(epsilon=0.01), NuSVR(nu=0.9, C=30)], ids=repr)
def test_more_free_variables_than_a_working_set_holds(machine):
    X, y = task(machine, 2200, n_features=6)
    model = like(machine, gamma=1.0).fit(X, y)
    assert_optimal(model, X, y, quick_rbf(1.0))
    assert (np.abs(model.dual_coef_) < model.C).sum() > 1500


@pytest.mark.parametrize("n", [200, 1600])
def test_nu_svr_is_svr_with_the_tube_that_it_found(n):
    X, y = task(SVR(), n)
    model = NuSVR(nu=0.3, tol=1e-6).fit(X, y)
    same = SVR(epsilon=model.epsilon_, tol=1e-6).fit(X, y)
    assert_allclose(model.predict(X), same.predict(X), atol=1e-4)
    outside = np.abs(model.predict(X) - y) > model.epsilon_ + 1e-5
    assert outside.mean() <= 0.3 <= len(model.support_) / n


@each_machine
@pytest.mark.parametrize("n", [120, 1500])
def test_far_from_the_origin(machine, n):
    X, y = task(machine, n)
    far = np.add(X, [1.7e9, 0, 0, 0])
    assert_optimal(like(machine, gamma=0.5).fit(far, y), far - [1.7e9, 0, 0, 0], y, RBF(0.5))


@each_machine
@pytest.mark.parametrize("precomputed", [False, True])
def test_weights_are_counts_and_zero_leaves_a_row_out(machine, precomputed):
    X, y = task(machine, 120, 3)
    weights = np.random.default_rng(0).integers(0, 4, 120)
    whole, repeated, new = X, X.repeat(weights, 0), X
    if precomputed:
        whole, repeated, new = rbf_kernel(X), rbf_kernel(repeated), rbf_kernel(X, repeated)
    model = like(machine, tol=1e-9, kernel="precomputed" if precomputed else "rbf")
    expected = clone(model).fit(repeated, y.repeat(weights))
    assert_allclose(scores(model.fit(whole, y, weights), whole), scores(expected, new), atol=1e-6)
    assert weights[model.support_].all()


@each_machine
def test_repeated_rows_in_a_large_fit(machine):
    X, y = task(machine, 1100)
    X, y = np.tile(X, (3, 1)), np.tile(y, 3)
    assert_optimal(like(machine, gamma=0.3).fit(X, y), X, y, quick_rbf(0.3))


@each_machine
@pytest.mark.parametrize("n", [120, 1500])
def test_max_iter_warns(machine, n):
    with pytest.warns(ConvergenceWarning, match="max_iter=5") as caught:
        model = like(machine, max_iter=5).fit(*task(machine, n))
    assert caught[0].filename == __file__
    assert model.fit_status_ == 1


@pytest.mark.parametrize("machine", [SVR(), NuSVR()], ids=repr)
def test_bad_conditioning(machine):
    X, y = task(machine, 200)
    X[:, 3] = 50_000 + 20_000 * X[:, 3]
    model = like(machine, kernel="linear", C=0.1).fit(X, y)
    assert_optimal(model, X - X.mean(axis=0), y, Linear())


@pytest.mark.parametrize("n", [200, 1500])
@pytest.mark.parametrize("scale", [1e-9, 1e5])
def test_regression_in_any_units(n, scale):
    X, y = task(SVR(), n)
    expected = SVR(tol=1e-6).fit(X, y).predict(X)
    model = SVR(C=scale, epsilon=0.1 * scale).fit(X, scale * (y + 1000))
    assert_allclose(model.predict(X) / scale - 1000, expected, atol=0.03)


@pytest.mark.parametrize("n", [50, 1500])
def test_targets_inside_the_tube_give_a_constant(n):
    X, y = task(SVR(), n)
    model = SVR(epsilon=100).fit(X, y)
    assert_allclose(model.predict(X), (y.max() + y.min()) / 2)
    assert_allclose(NuSVR().fit(X, np.full(n, 3.0)).predict(X), 3)


def test_regression_with_an_infinite_c():
    X, y = task(SVR(), 60)
    assert np.abs(SVR(C=np.inf).fit(X, y).predict(X) - y).max() < 0.101
    with pytest.raises(ValueError, match="every error to be within epsilon"):
        SVR(C=np.inf, kernel="linear").fit(X, y)


@pytest.mark.parametrize("n", [120, 2500])
@pytest.mark.parametrize("nu", [1e-6, 0.05, 0.5, 1.0])
@pytest.mark.parametrize("identical", [False, True])
def test_one_class_flags_at_most_a_share_nu(n, nu, identical):
    X = np.ones((n, 3)) if identical else blobs(n)[0]
    model = OneClassSVM(nu=nu, gamma=0.3).fit(X)
    found = assert_optimal(model, X, None, quick_rbf(0.3))
    assert found.gap[0] <= model.tol * nu * n
    assert np.mean(model.predict(X) < 0) <= nu <= len(model.support_) / n
    assert_allclose(
        model.score_samples(X), quick_rbf(0.3)(X, X[model.support_]) @ model.dual_coef_[0]
    )


@pytest.mark.parametrize("n", [120, 1500])
@pytest.mark.parametrize("nu", [1e-7, 1.0])
def test_nu_svc_at_its_extremes(n, nu):
    X, y = blobs(n, shift=6.0)
    model = NuSVC(nu=nu, gamma=0.1).fit(X, y)
    assert_optimal(model, X, y, quick_rbf(0.1))
    assert model.score(X, y) > 0.98


def test_an_infeasible_nu_is_refused_before_any_kernel_value():
    X, y = blobs()[0], np.arange(120) < 12

    def never(A, B):
        raise AssertionError

    with pytest.raises(ValueError, match=r"nu is infeasible.*at most 0\.2,"):
        NuSVC(nu=0.3, kernel=never).fit(X, y)
    balanced = NuSVC(nu=0.9, gamma=0.3, class_weight="balanced").fit(X, y)
    assert_optimal(balanced, X, y, RBF(0.3))


@pytest.mark.parametrize("n", [200, 1500])
def test_nu_below_the_overlap_of_the_classes_says_so(n):
    X, y = blobs(n, shift=0.3)
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        model = NuSVC(nu=0.2, kernel="linear").fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()


@pytest.mark.parametrize(
    ("machine", "name"),
    [(NuSVC(nu=0), "nu"), (NuSVR(nu=1.5), "nu"), (OneClassSVM(nu=np.nan), "nu"),
     (SVR(epsilon=-1), "epsilon"), (NuSVR(C=np.inf), "C"), (SVR(warm_start="yes"), "warm_start")],
)  # fmt: skip
def test_invalid_parameters(machine, name):
    with pytest.raises(ValueError, match=f"{name} must be"):
        machine.fit(*blobs())


@pytest.mark.native
@pytest.mark.parametrize("machine", [SVC(), *FAMILY[:3]], ids=repr)
def test_inside_meta_estimators(machine):
    X, y = task(machine, 150)
    weights, classifies = np.arange(150) % 3, is_classifier(machine)
    search = GridSearchCV(make_pipeline(StandardScaler(), machine), {}, cv=2, n_jobs=2)
    bagging = (BaggingClassifier if classifies else BaggingRegressor)(machine, 3, random_state=0)
    for model in (search, bagging, *[CalibratedClassifierCV(machine)] * classifies):
        assert model.fit(X, y).score(X, y) > 0.75
    assert_array_equal(RFE(like(machine, kernel="linear")).fit(X, y).support_[1:], [1, 0, 0])
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(machine).set_fit_request(sample_weight=True))
        assert_same_bits(
            routed.fit(X, y, sample_weight=weights)[0], clone(machine).fit(X, y, weights)
        )


@pytest.mark.native
def test_nu_far_below_the_overlap_gives_up_early():
    rng = np.random.default_rng(0)
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        model = NuSVC().fit(rng.normal(size=(3000, 2)), rng.random(3000) > 0.5)
    assert model.n_iter_ < 100_000
