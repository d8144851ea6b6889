"""A row gets the same answer alone, in a batch, dense or sparse, and from any thread."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

import fastkernel as fk
from fastkernel._core import Weights
from fastkernel.kernels._computed import bind_steps
from fastkernel.serving import Expansion

from .helpers import KERNELS, blobs, counts, run_python
from .model_zoo import DENSE, FRAME, fitted
from .reference import naive_gram


@pytest.mark.native
@pytest.mark.every_build
@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@given(
    st.sampled_from([0, 1, 23, 65, 400, 1700]),
    st.sampled_from([(1, 1), (5, 1), (37, 1), (60, 0.1)]),
    st.sampled_from([1, 3, "sparse"]),
)
def test_a_lone_row_has_the_bits_of_a_batch(kernel, n, shape, outputs):
    rng, k = np.random.default_rng(n), 4 if outputs == "sparse" else outputs
    basis, X, coef = counts(n, *shape), counts(300, *shape, seed=1), rng.normal(size=(n, k))
    weights = Weights.dense(coef)
    if outputs == "sparse":
        rows = csr_array(coef := coef * (coef > 0))
        weights = Weights(rows.data, rows.indices.astype(np.int32), rows.indptr.astype(np.int64), k)
    model = Expansion(bind_steps(kernel.steps(), basis), weights, np.arange(k) / 3)
    batch = model.scores(X, 2)
    assert_allclose(batch[:4], naive_gram(kernel, X[:4], basis) @ coef + model.intercept, atol=1e-7)
    for part in (slice(0, 1), slice(1, 3), slice(299, 300)):
        assert_array_equal(model.scores(X[part], 1), batch[part])
        assert_array_equal(model.scores(csr_array(X[part]), 1), batch[part])
    assert model.basis.sparse or model.quick_scores(X[:1]) is not None


@pytest.mark.parametrize("n_classes", [2, 5])
def test_every_method_alone_and_from_many_threads(n_classes, backend):
    X, y = blobs(300, n_classes, shift=1.5)
    same = assert_array_equal if backend.name == "native" else assert_allclose
    for model in (fk.SVC().fit(X, y), fk.SVC(probability=True).fit(X, y)):
        for name in ("predict", "decision_function", *["predict_proba"] * model.probability):
            with ThreadPoolExecutor(8) as pool:
                alone = list(pool.map(getattr(model, name), X[:, None]))
            same(np.concatenate(alone), getattr(model, name)(X))


@pytest.mark.parametrize("served", [False, True])
def test_one_row_is_still_checked(served, tmp_path):
    X, y = blobs()
    model = fk.SVC(kernel=fk.Chi2() + fk.Polynomial(9, 0.01)).fit(np.abs(X), y)
    if served:
        fk.save(model, tmp_path / "model.fkm")
        model = fk.serving.load(tmp_path / "model.fkm")
    for row, cause in [
        ([[np.nan, 0, 0, 0]], "NaN"),
        ([[np.inf, 0, 0, 0]], "infinity"),
        ([[1e200, 0, 0, 0]], "too large"),
        ([[1e90, 0, 0, 0]], "overflow"),
        ([[-1, 0, 0, 0]], "negative"),
        ([[1, 2, 3]], "3 features"),
        ([1, 2, 3, 4], "2-?D array"),
        ([[1j, 2, 3, 4]], "(?i)complex"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(np.array(row))
    row, expected = np.array([[1, 0, 2, 3]]), model.decision_function([[1, 0, 2, 3]] * 300)[:1]
    for form in (row, row.astype(np.float32), row.astype(">f8"), row.repeat(2, axis=1)[:, ::2]):
        assert_allclose(model.decision_function(form), expected, rtol=1e-12)


def test_a_predictor_checks_names_and_needs_no_scikit_learn(tmp_path):
    fk.save(model := fitted("SVC"), path := tmp_path / "model.fkm")
    predictor = fk.serving.load(path)
    assert_array_equal(predictor.predict(DENSE), model.predict(FRAME))
    with pytest.raises(ValueError, match="must have the columns"):
        predictor.predict(FRAME[["b", "a", "ç"]])
    fk.save(fitted("GaussianProcessRegressor"), other := tmp_path / "process.fkm")
    result = run_python(f"""
        import sys, fastkernel
        print(fastkernel.serving.load({str(path)!r}).predict([[1.5, 0, 0]])[0])
        print(fastkernel.serving.load({str(other)!r}).predict([[1.5, 0, 0]]).size)
        print("sklearn" in sys.modules)
    """)
    assert result.stdout.split() == ["ash", "2", "False"], result.stderr
    fk.save(fitted("SpectralClustering"), path)
    with pytest.raises(ValueError, match="cannot predict"):
        fk.serving.load(path)
