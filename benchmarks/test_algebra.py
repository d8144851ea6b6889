"""Kernel ridge, Gaussian processes, PCA, CCA, spectral clustering and the adaptive filters."""

import multiprocessing
import re
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import cluster, decomposition, gaussian_process, kernel_ridge
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline

import fastkernel
from tests.reference import textbook_lms, textbook_rls

from .conftest import OURS
from .datasets import Case, build

SKLEARN, SMALL = "scikit-learn", "At 200 rows: ms"
UNSCALED = {"a9a": "dense", "usps": "dense", "fashion_mnist": "pixels"}


def rows_of(name, rows):
    return build(
        Case(name, prepare=UNSCALED.get(name, "standardise"), task="regression", rows=rows)
    )


def race(compare, table, case, module, kind, data, **params):
    """Our estimator and scikit-learn's, fitted."""
    ours, theirs = (getattr(source, kind)(**params) for source in (fastkernel, module))
    calls = {OURS: partial(ours.fit, *data), SKLEARN: partial(theirs.fit, *data)}
    small = len(data[0]) == 200
    compare(SMALL if small else table, f"{kind}, " * small + case, calls)
    return ours, theirs


@pytest.mark.parametrize(
    ("name", "rows", "gamma", "alpha"),
    [
        ("protein_casp", 200, 0.3, 0.1),
        ("protein_casp", 3000, 0.3, 0.1),
        ("protein_casp", 15_000, 0.3, 0.1),
        ("kin40k", 15_000, 0.25, 0.01),
        ("a9a", 15_000, 0.05, 1),
        ("fashion_mnist", 15_000, 0.01, 0.1),
    ],
)
def test_ridge(compare, name, rows, gamma, alpha):
    X, y, X_test, _ = rows_of(name, rows)
    params, case = {"alpha": alpha, "kernel": "rbf", "gamma": gamma}, f"{name}, {rows}"
    models = race(compare, "KernelRidge: ms", case, kernel_ridge, "KernelRidge", (X, y), **params)
    assert_allclose(*(model.predict(X_test[:1000]) for model in models), atol=1e-5)


def test_centres(compare):
    X, y, X_test, _ = rows_of("covtype", 100_000)
    ours = fastkernel.KernelRidge(0.1, kernel="rbf", gamma=0.05, n_centers=2000, fit_intercept=True)
    theirs = make_pipeline(Nystroem(gamma=0.05, n_components=2000, random_state=0), Ridge(0.1))
    calls = {OURS: partial(ours.fit, X, y), "Nystroem + Ridge": partial(theirs.fit, X, y)}
    compare("KernelRidge on 2,000 centres: ms", "covtype, 100000", calls)
    assert_allclose(ours.predict(X_test), theirs.predict(X_test), atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*close to the specified")
@pytest.mark.parametrize(
    ("name", "rows", "shape"),
    [
        ("kin40k", 200, "RBF"),
        ("kin40k", 2000, "RBF"),
        ("abalone", 2000, "Matern"),
        ("kin40k", 2000, "RBF for each feature"),
        ("california_housing", 2000, "Matern for each feature"),
    ],
)
def test_gaussian_process(compare, name, rows, shape):
    X, y, _, _ = rows_of(name, rows)
    smooth = (RBF if "RBF" in shape else Matern)(np.ones(X.shape[1]) if "each" in shape else 1.0)
    kind, kernel = "GaussianProcessRegressor", ConstantKernel() * smooth + WhiteKernel()
    case = f"{name}, {shape}"
    models = race(compare, f"{kind}: ms", case, gaussian_process, kind, (X, y), kernel=kernel)
    assert_allclose(*(model.log_marginal_likelihood_value_ for model in models), atol=0.01)


@pytest.mark.parametrize(
    ("name", "rows", "k"),
    [
        ("letter", 200, 5),
        ("letter", 10_000, 2),
        ("kin40k", 10_000, 5),
        ("a9a", 10_000, 8),
        ("fashion_mnist", 10_000, 8),
        ("letter", 10_000, 30),
    ],
)
def test_pca(compare, name, rows, k):
    X, _, X_test, _ = rows_of(name, rows)
    params, case = {"n_components": k, "kernel": "rbf"}, f"{name}, {k} components"
    models = race(compare, "KernelPCA: ms", case, decomposition, "KernelPCA", (X,), **params)
    assert_allclose(*(model.transform(X_test[:1000]) for model in models), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "rows", "k", "gamma"),
    [
        ("letter", 200, 8, 0.1),
        ("letter", 10_000, 26, 0.1),
        ("letter", 10_000, 8, 1),
        ("california_housing", 10_000, 8, 1),
        ("fashion_mnist", 10_000, 10, 0.02),
        ("letter", 10_000, 26, None),
        ("fashion_mnist", 10_000, 10, None),
    ],
)
def test_spectral(compare, name, rows, k, gamma):
    X, kind = rows_of(name, rows)[0], "SpectralClustering"
    params = {"gamma": gamma} if gamma else {"affinity": "nearest_neighbors"}
    table = f"{kind}, {'RBF' if gamma else 'nearest neighbours'}: ms"
    case, params = f"{name}, {k} clusters", params | {"n_clusters": k, "random_state": 0}
    models = race(compare, table, case, cluster, kind, (X,), **params)
    assert adjusted_rand_score(*(model.labels_ for model in models)) > 0.99


@pytest.mark.parametrize(("name", "rows"), [("letter", 200), ("letter", 3000), ("usps", 3000)])
def test_cca(compare, name, rows):
    zoo = pytest.importorskip("cca_zoo.nonparametric")
    views = [half.copy() for half in np.hsplit(rows_of(name, rows)[0], 2)]
    theirs = zoo.KCCA(3, kernel="rbf", shrinkage=0.01)
    ours = fastkernel.KernelCCA(3, alpha=(rows - 1) * 0.01 / 0.99)  # the same problem
    calls = {OURS: partial(ours.fit, *views), "cca-zoo": partial(theirs.fit, views)}
    compare("KernelCCA: ms", f"{name}, {rows}", calls)
    for one, other in zip(ours.transform(*views), theirs.transform(views), strict=True):
        assert_allclose(np.abs(one), np.abs(other / other.std(axis=0)), atol=1e-3)


@pytest.mark.parametrize("kind", ["KernelLMS", "KernelRLS"])
@pytest.mark.parametrize(("name", "rows"), [("kin40k", 10_000), ("abalone", 3000), ("kin40k", 200)])
def test_filter(compare, name, rows, kind):
    X, y, _, _ = rows_of(name, rows)
    ours, found = getattr(fastkernel, kind)(gamma=0.1), []
    loop = partial(textbook_lms, X, y, 0.1, 0.5, 0.3, 2000)
    loop = loop if kind == "KernelLMS" else partial(textbook_rls, X, y, 0.1, 0.1, 0.01, 1000)
    calls = {OURS: partial(ours.fit, X, y), "a NumPy loop": lambda: found.append(loop())}
    checks = compare("Filters: ms (centres)", f"{kind}, {name}, {rows}", calls)
    checks[OURS]["centres"] = str(len(ours.support_))
    assert ours.support_.tolist() == found[0][0]
    assert_allclose(ours.dual_coef_, found[0][1], atol=1e-3)


LARGE = {
    "KernelRidge": ("protein_casp", None, {"kernel": "rbf", "gamma": 0.3, "alpha": 0.1}),
    "KernelRidge on centres": ("covtype", None, {"kernel": "rbf", "n_centers": 2000}),
    "KernelPCA": ("cod_rna", 50_000, {"kernel": "rbf", "n_components": 8}),
    "SpectralClustering": ("cod_rna", 50_000, {"random_state": 0}),
}


def fit_alone(job):
    """Seconds, and the peak bytes of the whole process."""
    name, rows, params = LARGE[job]
    X, y, _, _ = rows_of(name, rows)
    model, started = getattr(fastkernel, job.split()[0])(**params), time.perf_counter()
    assert getattr(model.fit(X, y), "residual_", 0) <= 1e-8
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return time.perf_counter() - started, 1024 * int(peak[1])


@pytest.mark.parametrize("job", LARGE)
def test_memory(job, capsys):
    rows_of(*LARGE[job][:2])  # skips without the data
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        seconds, peak = pool.apply(fit_alone, [job])
    with capsys.disabled():
        print(f"\n{job}, {LARGE[job][0]}: {seconds:.1f} s, {peak / 1e9:.2f} GB")
    assert peak < 2e9
