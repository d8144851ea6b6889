import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from fastkernel import SVC, LinearSVC, LinearSVR
from fastkernel.kernels import Linear

from .helpers import assert_optimal, assert_same_form, blobs, counts
from .reference import certify

FORMS = [{"loss": "hinge"}, {"loss": "squared_hinge"}, {"penalty": "l1"}]
REGRESSION_LOSSES = ["epsilon_insensitive", "squared_epsilon_insensitive"]
each_form = pytest.mark.parametrize("form", FORMS, ids=str)


def objectives(model, X, y, weights=1.0):
    """The textbook objective of each binary problem, for an estimator of either library."""
    coef = np.atleast_2d(model.coef_)
    scores = X @ coef.T + model.intercept_
    if hasattr(model, "classes_"):
        signs = np.where(y[:, None] == model.classes_[len(coef) == 1 :], 1, -1)
        excess = np.maximum(1 - signs * scores, 0)
    else:
        excess = np.maximum(np.abs(y[:, None] - scores) - model.epsilon, 0)
    l1 = getattr(model, "penalty", None) == "l1"
    penalty = np.abs(coef).sum(axis=1) if l1 else (coef**2).sum(axis=1) / 2
    return penalty + model.C * (weights * excess.T ** (1 + ("squared" in model.loss))).sum(axis=1)


def assert_certified(model, X, y, weights=1.0):
    assert_allclose(model.objective_, objectives(model, X, y, weights), 1e-7, 1e-12)
    assert (model.duality_gap_ <= model.tol * model.objective_).all()


def wide(n=150, n_classes=2):
    X, y = counts(n, 2500, 0.01), np.arange(n) % n_classes
    X[np.arange(n), y] += 0.4
    return sparse.csr_array(X), y


@pytest.mark.every_build
@each_form
@pytest.mark.parametrize("data", [lambda: blobs(300, 3, 1.5), wide], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "intercept", [{"intercept_scaling": 2.0}, {"fit_intercept": False}], ids=str
)
def test_matches_liblinear(form, data, intercept):
    X, y = data()
    X = sparse.csr_matrix(X) if sparse.issparse(X) else X
    params = form | intercept | {"C": 0.7, "class_weight": {1: 2.0}}
    ours = LinearSVC(tol=1e-9, **params).fit(X, y)
    theirs = svm.LinearSVC(tol=1e-9, max_iter=10**6, **params).fit(X, y)
    assert_same_form(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_regression_matches_liblinear(loss):
    X = blobs(200)[0]
    y = X @ [1, -2, 0, 0.5] + 3 + np.sin(np.arange(200))
    params = {"loss": loss, "epsilon": 0.3, "intercept_scaling": 1.0, "tol": 1e-10}
    ours, theirs = LinearSVR(**params).fit(X, y), svm.LinearSVR(max_iter=10**6, **params).fit(X, y)
    assert_same_form(ours.coef_, theirs.coef_, atol=1e-4)
    assert_same_form(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("dual", [True, False])
@pytest.mark.parametrize("data", [lambda: blobs(200, shift=1.5), wide], ids=["tall", "wide"])
def test_the_free_intercept_matches_libsvm_and_the_gap_is_a_true_bound(data, dual):
    X, y = data()
    X = X.toarray() if sparse.issparse(X) else X
    pairs = [
        (LinearSVC(loss="hinge", dual=dual), svm.SVC(kernel="linear", tol=1e-7), y),
        (LinearSVR(epsilon=0.1, dual=dual), svm.SVR(kernel="linear", tol=1e-7), y + X[:, 0]),
    ]
    for ours, theirs, target in pairs:
        ours.fit(X, target), theirs.fit(X, target)
        assert_certified(ours, X, target)
        theirs.loss = ours.loss
        optimum = objectives(theirs, X, target)
        assert ours.objective_ - ours.duality_gap_ <= optimum * (1 + 1e-12)
        assert_allclose(ours.objective_, optimum, 1e-4)


@pytest.mark.parametrize("data", [lambda: blobs(200, shift=1.0, n_features=30), wide])
def test_l1_meets_its_optimality_conditions(data):
    X, y = data()
    model = LinearSVC(penalty="l1", C=0.3, tol=1e-9).fit(X, y)
    signs, w = 2 * y - 1, model.coef_[0]
    beta = 2 * model.C * signs * np.maximum(1 - signs * model.decision_function(X), 0)
    assert 0 < np.count_nonzero(w) < len(w)
    assert_allclose((X.T @ beta)[w != 0], np.sign(w[w != 0]), atol=1e-4)
    assert np.abs(X.T @ beta).max() < 1 + 1e-4
    assert abs(beta.sum()) < 1e-4


@given(
    n=st.integers(4, 150),
    d=st.integers(1, 40),
    form=st.sampled_from(FORMS + [{"loss": loss} for loss in REGRESSION_LOSSES]),
    log_c=st.floats(-3, 3),
    spread=st.floats(0, 3),
    container=st.sampled_from([np.asarray, sparse.csr_array]),
    seed=st.integers(0, 1000),
)
def test_converges_on_unscaled_weighted_data(n, d, form, log_c, spread, container, seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(n, 2, 1.0, d, seed)
    X = container((X.round(1) + rng.integers(0, 3, d)) * 10 ** rng.uniform(-spread, spread, d))
    weights = rng.choice([0.5, 1, 4], n)
    model = LinearSVC(**form)
    if "epsilon" in form.get("loss", ""):
        model, y = LinearSVR(epsilon=seed % 2 * 0.3, **form), 50 * y + rng.normal(size=n)
    assert_certified(model.set_params(C=10**log_c).fit(X, y, weights), X, y, weights)


@each_form
def test_large_data_starts_from_a_sample(form):
    X, y = blobs(20_000, shift=1.0)
    X = X * [1, 1e3, 1e-2, 1e4]
    assert_certified(LinearSVC(C=100, **form).fit(X, y), X, y)


@each_form
@pytest.mark.parametrize("offset", [200, 1.7e9])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_an_offset_changes_only_the_intercept(form, offset, container):
    X, y = blobs(shift=1.5)
    far = container(np.add(X, [offset, 0, 0, 0]))
    scores = LinearSVC(tol=1e-9, **form).fit(far, y).decision_function(far)
    assert_allclose(scores, LinearSVC(tol=1e-9, **form).fit(X, y).decision_function(X), atol=1e-3)


@pytest.mark.parametrize("form", FORMS[:2], ids=str)
def test_hard_margin(form):
    X, y = blobs(300, shift=6.0)
    model = LinearSVC(C=np.inf, **form).fit(X, y)
    assert_allclose(model.margin_, SVC(C=np.inf, kernel="linear", tol=1e-8).fit(X, y).margin_, 1e-4)
    assert ((2 * y - 1) * model.decision_function(X)).min() > 1 - 1e-12
    with pytest.raises(ValueError, match="cannot separate"):
        model.fit(*blobs(300, shift=1.0))


@pytest.mark.parametrize("loss", REGRESSION_LOSSES)
def test_targets_inside_the_tube_give_a_constant(loss):
    X, y = blobs()
    assert_array_equal(LinearSVR(epsilon=5, loss=loss).fit(X, y + 100).coef_, 0)


@each_form
def test_zero_weights_and_the_silent_stop(form):
    X, y = blobs(n_classes=3, shift=1.5)
    model = LinearSVC(**form).fit(X, y, np.arange(120) >= 40)
    assert_array_equal(model.coef_, LinearSVC(**form).fit(X[40:], y[40:]).coef_)
    with pytest.warns(ConvergenceWarning, match="duality gap of .* max_iter=1") as caught:
        LinearSVC(max_iter=1, C=100, **form).fit(X, y)
    assert caught[0].filename == __file__


@pytest.mark.native
def test_threads_change_no_bit():
    X, y = wide(5000, 4)
    assert_array_equal(LinearSVC(n_jobs=3).fit(X, y).coef_, LinearSVC(n_jobs=1).fit(X, y).coef_)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"multi_class": "crammer_singer"}, "crammer_singer' is not supported"),
        ({"penalty": "l1", "loss": "hinge"}, "penalty='l1' and loss='hinge'"),
        ({"penalty": "l1", "C": np.inf}, "C must be a finite"),
        ({"intercept_scaling": 0}, "intercept_scaling"),
    ],
)
def test_refusals(params, message):
    with pytest.raises(ValueError, match=message):
        LinearSVC(**params).fit(*blobs())


@pytest.mark.parametrize("C", [0.01, 100])
@pytest.mark.parametrize(("n", "n_classes"), [(200, 2), (3000, 2), (3300, 3)])
def test_linear_kernel_svc_on_badly_scaled_data(n, n_classes, C):
    X, y = blobs(n, n_classes, 1.0)
    X[:, 3] = 200 + 100 * X[:, 3]
    model = SVC(kernel="linear", C=C).fit(X, y)
    assert_optimal(model, X, y, Linear())
    assert_allclose(model.margin_, 2 / np.linalg.norm(model.coef_, axis=1))
    assert model.n_iter_.max() < max(40 * n, 20_000)


def test_linear_kernel_svc_far_from_the_origin():
    X, y = blobs(1000, shift=1.5)
    far = np.add(X, [1.7e9, 0, 0, 0])
    model, expected = (SVC(kernel="linear", tol=1e-6).fit(data, y) for data in (far, X))
    assert_allclose(model.decision_function(far), expected.decision_function(X), atol=1e-4)
    assert_allclose(model.coef_, expected.coef_, atol=1e-4)


def test_linear_kernel_svc_on_wide_data():
    X, y = wide(1000)
    model = SVC(kernel="linear").fit(X, y)
    assert certify(model, X, y, lambda A, B: (A @ B.T).toarray()).gap.max() <= model.tol
    assert_allclose(
        model.decision_function(X), (X @ model.coef_.T).toarray()[:, 0] + model.intercept_
    )


def test_l1_converges_on_one_hot_groups_at_large_c():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 6, (2000, 4))
    X, y = np.eye(6)[levels].reshape(2000, -1), levels.sum(axis=1) + rng.normal(0, 3, 2000) > 10
    model = LinearSVC(penalty="l1", C=1e4).fit(X, y)
    assert_certified(model, X, y)
    assert model.n_iter_ < 50


def test_l1_with_features_that_leave_the_margin():
    X, y = load_digits(return_X_y=True)
    model = LinearSVC(penalty="l1").fit(X, y == 2)
    assert_certified(model, X, y == 2)


@pytest.mark.parametrize("form", [{"loss": "hinge", "C": 100}, {"penalty": "l1"}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_one_huge_cell(form, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 40))
    y = X @ rng.normal(size=40) + rng.normal(size=200) > 0
    X[0, 0] = 999_999_999
    assert_certified(LinearSVC(**form).fit(X, y), X, y)


@pytest.mark.parametrize("n", [150, 2100], ids=["in row space", "by conjugate gradients"])
def test_newton_on_wide_data_with_a_large_column_and_empty_ones(n):
    X, y = wide(n)
    large = np.random.default_rng(0).normal(50_000, 20_000, (n, 1))
    X = sparse.hstack([sparse.csr_array((n, 10**5)), X, large], "csr")
    assert_certified(LinearSVC(dual=False, C=0.1).fit(X, y), X, y)


@pytest.mark.parametrize("dtype", [bool, np.int8, float])
def test_duplicate_sparse_entries_count_as_in_the_dense_form(dtype):
    model = LinearSVC().fit(*blobs())
    row = sparse.csr_array((np.array([100, 100], dtype), [1, 1], [0, 2]), (1, 4))
    assert_allclose(model.decision_function(row), model.decision_function(row.toarray()))


@pytest.mark.native
def test_the_linear_start_gets_the_right_rows_when_the_matrix_is_stored():
    X, y = blobs(2100, n_features=2200, shift=6)
    order = np.random.default_rng(0).permutation(len(y))
    model = SVC(kernel="linear").fit(X[order], y[order])
    assert model.kkt_gap_ <= model.tol
    assert model.n_iter_ < len(y)
