import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError

from fastkernel import SVC, NuSVC, rbf_kernel
from fastkernel.serving import Sigmoids
from fastkernel.svm._calibration import fit_sigmoids

from .helpers import assert_same_bits, blobs


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize(("n", "n_classes"), [(600, 2), (900, 3), (4000, 2)])
def test_near_the_true_posterior(kind, n, n_classes):
    X, y = blobs(n, n_classes, 1.5)
    model = kind(probability=True, gamma=0.05).fit(X, y)
    probabilities = model.predict_proba(X)
    assert np.abs(probabilities - softmax(1.5 * X[:, :n_classes], axis=1)).mean() < 0.05
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(X), probabilities.argmax(axis=1))
    assert_allclose(model.dual_coef_, kind(gamma=0.05).fit(X, y).dual_coef_)


@pytest.mark.parametrize("n", [300, 1500])
@pytest.mark.parametrize("copies", ["none", "as rows", "as weights"])
@pytest.mark.parametrize("seed", range(2))
def test_coin_flips_are_never_sure_or_reversed(n, copies, seed):
    X, y = blobs(n, shift=0.0, seed=seed)
    X, y = (np.tile(X, (2, 1)), np.tile(y, 2)) if copies == "as rows" else (X, y)
    weights = np.full(len(y), 10 if copies == "as weights" else 1)
    model = SVC(C=10, gamma=3, probability=True).fit(X, y, weights)
    assert model.score(X, y) > 0.45
    p = model.predict_proba(X)[np.argsort(model.decision_function(X)), 1]
    assert 0.3 < p[0] < p[-1] < 0.7
    assert (np.diff(p) >= 0).all()


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.15), ("balanced", 0.5)])
def test_calibration_uses_the_weights(class_weight, share):
    X, y = blobs(600, shift=0.0)[0], np.arange(600) < 90
    X[y, 0] += 1
    model = SVC(probability=True, class_weight=class_weight).fit(X, y)
    mean = np.average(model.predict_proba(X)[:, 1], weights=model.class_weight_[y * 1])
    assert mean == pytest.approx(share, abs=0.04)
    assert model.probA_[0] < 0


def test_data_that_repeats_a_few_rows():
    X = np.random.default_rng(0).integers(2, size=(400, 2))
    y = X[:, 0] ^ X[:, 1]
    assert (SVC(probability=True).fit(X, y).predict_proba(X)[np.arange(400), y] > 0.95).all()


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_class_with_one_row(C):
    X, y = [[0], [4], [8]], list("abc")
    assert_array_equal(SVC(C=C, probability=True).fit(X, y).predict(X), y)


def test_the_seed_and_not_the_threads_fixes_the_folds():
    X, y = blobs(2400, 3, 2.0)
    one, two, other = (
        SVC(probability=True, n_jobs=n_jobs, random_state=seed).fit(X, y)
        for n_jobs, seed in ((1, 5), (3, 5), (1, 6))
    )
    assert_same_bits(one, two)
    assert_array_equal(one.probA_, two.probA_)
    assert (one.probA_ != other.probA_).all()


def test_precomputed_and_the_meaning_of_the_attributes():
    X, y = blobs()
    K = rbf_kernel(X)
    model = SVC(kernel="precomputed", probability=True).fit(K, y)
    first = 1 / (1 + np.exp(model.probA_ * -model.decision_function(K) + model.probB_))
    assert_allclose(model.predict_log_proba(K)[:, 0], np.log(first))


def test_the_label_rule_belongs_to_the_fit():
    X, y = blobs(300, 3, 0.7)
    plain, calibrated = SVC().fit(X, y), SVC(probability=True).fit(X, y)
    assert not hasattr(plain, "predict_proba")
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        plain.set_params(probability=True).predict_proba(X)
    labels = calibrated.predict(X)
    assert (labels != plain.predict(X)).any()
    assert_array_equal(calibrated.set_params(probability=False).predict(X), labels)


def test_sigmoids_minimise_their_loss():
    rng = np.random.default_rng(0)
    scores, weights = rng.normal(size=(2, 200)) * [[1], [30]], rng.random((2, 200))
    targets = np.where(scores + rng.normal(size=(2, 200)) > 0.5, 0.99, 0.02)
    lines = fit_sigmoids(np.array([200, 200]), scores.ravel(), targets.ravel(), weights.ravel())
    for line, s, t, w in zip(lines.T, scores, targets, weights, strict=True):

        def loss(ab, s=s, t=t, w=w):
            return w @ (np.logaddexp(0, ab[0] * s + ab[1]) - t * (ab[0] * s + ab[1]))

        assert_allclose(line, minimize(loss, [0, 0]).x, atol=1e-4)


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.ones(5), 40)
    first, second = np.triu_indices(5, 1)
    odds = np.log(p[:, first] / p[:, second])
    assert_allclose(expit(odds), p[:, first] / (p[:, first] + p[:, second]))
    assert_allclose(Sigmoids(np.ones(10), np.zeros(10)).probabilities(odds), p, atol=1e-10)
