"""The sharded solvers on each backend, with a worker in this process so that it shares that."""

import dask.array as da
from numpy.testing import assert_allclose

import fastkernel as fk
from fastkernel.dask import SVC, SVR, KernelRidge, _state

from .helpers import assert_optimal, blobs, curve, quick_rbf


def test_sharded_svms_are_certified(monkeypatch):
    monkeypatch.setattr(_state, "LOCAL_WORK", 0)
    X, y = blobs(3000, shift=1.0)
    for model, answers in [(SVC(gamma=1.0), y), (SVR(gamma=1.0), curve(X))]:
        model.fit(da.from_array(X, (700, 4)), answers)
        assert_optimal(model, X, answers, quick_rbf(1.0))
        assert model.traffic_["round_trips"] > 20


def test_sharded_conjugate_gradients_solve_the_system():
    X = blobs(2000)[0]
    beta = KernelRidge(0.1, kernel="rbf").fit(da.from_array(X, (700, 4)), curve(X)).dual_coef_
    assert_allclose(fk.rbf_kernel(X) @ beta + 0.1 * beta, curve(X), 0, 1e-6)
