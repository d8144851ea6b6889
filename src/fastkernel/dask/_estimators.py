"""The local estimators, with their rows, state and preconditioner on a cluster."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import dask
import numpy as np
from scipy.sparse import eye_array
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if

from .. import ridge, svm
from .._core import Array
from .._validation import all_or_nothing, require_y
from ..kernels._builtin import Linear, check_kernel
from ..kernels._data import as_rows
from ..kernels._gram import is_function
from ..kernels._linear import LinearOperator
from ..ridge._base import Data
from ..solvers.landmarks import Landmarks
from ..solvers.limits import Settings
from ..solvers.ridge import Options
from ._algebra import ShardedLandmarks, sharded_low_rank
from ._blocks import header_of, whole
from ._cluster import Cluster, client_for
from ._lazy import lazily
from ._operator import ShardedRows
from ._state import new_state


def _by_block(method: str) -> Callable[..., Any]:
    def apply(self: Any, X: Any) -> Any:
        if not dask.is_dask_collection(X):
            return getattr(self._plain, method)(self, X)
        plain = self._plain.__new__(self._plain)
        vars(plain).update(vars(self), n_jobs=self.n_jobs or 1)  # Dask runs blocks side by side
        return lazily(plain, method, X)

    apply.__name__ = method
    apply.__doc__ = "As for the local model. For a Dask collection, the result is a lazy array."
    return apply


class OnCluster:
    _plain: Any  # the local estimator
    kernel: Any
    n_jobs: int | None

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit on the current client's workers. Any argument may be a Dask collection."""
        require_y(self, y)
        check_kernel(self.kernel)
        if is_function(self.kernel) or self.kernel == "precomputed":
            raise ValueError(
                f"On a cluster, kernel must be a name or a kernel object, got {self.kernel!r}"
            )
        X = X if hasattr(X, "ndim") else np.asarray(X)
        header_of(X)
        with client_for(self.n_jobs) as client, closing(Cluster(client, X)) as cluster:
            y, sample_weight = cluster.open(y, sample_weight)
            self._plain.fit(self, ShardedRows(cluster), y, sample_weight)
        self.traffic_ = cluster.traffic
        return self

    predict = _by_block("predict")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for a classifier, and R² for a regressor."""
        wanted = map(whole, (y, self.predict(X), sample_weight))
        y, found, weights = dask.compute(*wanted, optimize_graph=False, traverse=False)
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, found, sample_weight=weights))


class ShardedSVM(OnCluster):
    def _settings(self) -> Settings:
        return replace(self._plain._settings(self), new_state=new_state)


class SVC(ShardedSVM, svm.SVC):
    """`fastkernel.SVC` on a Dask cluster, with the same parameters, optimum and certificate.

    Attributes
    ----------
    traffic_ : dict
        The fit's "round_trips", "bytes_sent" and "bytes_received", and its "rebuilds" after a
        worker was lost. The other attributes are the local model's.
    """

    _plain = svm.SVC
    decision_function = _by_block("decision_function")
    predict_proba = available_if(svm.SVC._has_probabilities)(_by_block("predict_proba"))
    predict_log_proba = available_if(svm.SVC._has_probabilities)(_by_block("predict_log_proba"))


class SVR(ShardedSVM, svm.SVR):
    """`fastkernel.SVR` on a Dask cluster. See `fastkernel.dask.SVC`."""

    _plain = svm.SVR


class KernelRidge(OnCluster, ridge.KernelRidge):
    """`fastkernel.KernelRidge` on a Dask cluster. See `fastkernel.dask.SVC`.

    An exact model is all the rows, so they come to the driver at the end. With `n_centers` they do
    not. Nor do they for the linear kernel, whose `X_fit_` is then the axes, and `dual_coef_` is w.
    With `alpha=0` or an indefinite kernel, the driver factorises the whole matrix, if it fits.
    """

    _plain = ridge.KernelRidge
    _landmarks = ShardedLandmarks

    def _options(self) -> Options:
        if self.solver == "cholesky":
            raise ValueError("solver='cholesky' needs the whole matrix on one machine; use 'auto'")
        return replace(super()._options(), memory=0, low_rank=sharded_low_rank)

    def _fit_primal(self, data: Data, alphas: Array, axes: Landmarks) -> None:
        w, mean_scores = self._on_centres(data, axes, alphas)
        self.X_fit_ = eye_array(len(w), format="csr")
        units = LinearOperator(as_rows(self.X_fit_, np.float64, True), 1, False)
        w = self._keep(
            data._replace(matrix=replace(data.matrix, operator=units)), None, w, mean_scores
        )
        self.dual_coef_ = w[:, 0] if data.flat else w

    def _publish(self, data: Data, coef: Array) -> None:
        basis: Any = self._model.basis
        plain = not (basis.sparse or data.X.cluster.sparse_input or basis.steps == Linear().steps())
        same_rows = plain and basis.shape[0] == len(data.X)
        X = basis.left.values if same_rows else data.X[np.arange(len(data.X))]
        super()._publish(data._replace(X=X), coef)
