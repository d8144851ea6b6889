"""`SVC`, `SVR` and `KernelRidge` on a Dask cluster, with the same solvers and the same answers."""

from .._checks import require_extra

require_extra("dask", "dask.array", "distributed")

from ._estimators import SVC, SVR, KernelRidge  # noqa: E402

__all__ = ["SVC", "SVR", "KernelRidge"]
