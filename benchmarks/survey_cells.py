"""The survey's cells: every estimator and function, away from the data that they were tuned on."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.metrics.pairwise import laplacian_kernel, linear_kernel, rbf_kernel

from .datasets import Case, build, load

CONTAINERS = {
    "array": np.asarray,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "DataFrame": lambda X: pd.DataFrame(X).rename(columns=str),
    "sparse": csr_matrix,
}


class Data(NamedTuple):
    source: str
    rows: int
    classes: int = 2  # bins of the target's quantiles; 0 for regression
    container: str = "array"

    def __str__(self):
        extras = [f"{self.classes} classes"] * (self.classes > 2)
        extras += [self.container] * (self.container != "array")
        return ", ".join([f"{self.source} {self.rows}", *extras])

    @lru_cache(2)  # noqa: B019
    def arrays(self):
        if self.source in ("imdb", "news20"):
            X, y, _, _ = build(Case(self.source, prepare="tfidf", rows=self.rows))
            return X, y
        X, y, _ = load(self.source)
        rows = np.random.default_rng(1).permutation(len(y))[: self.rows]
        X, y = X[rows], y[rows]
        X = X / 255 if self.source == "fashion_mnist" else (X - X.mean(0)) / (X.std(0) + 1e-9)
        if self.classes == 0:
            y = (y - y.mean()) / y.std()
        elif len(np.unique(y)) > max(self.classes, 26):
            y = y.argsort(kind="stable").argsort() * self.classes // len(y)
        elif self.classes == 2:
            y = y % 2
        return CONTAINERS[self.container](X), y


class Cell(NamedTuple):
    group: str
    name: str  # of an estimator or a function
    data: Data
    params: dict = {}  # noqa: RUF012
    method: str = "fit"

    def __str__(self):
        params = [f"{key}={getattr(x, '__name__', x)}" for key, x in self.params.items()]
        return f"{self.name}({', '.join(params)}).{self.method}, {self.data}"


def summed(A, B):
    """Our side takes the kernel object that equals this."""
    return rbf_kernel(A, B, gamma=0.1) + 0.1 * linear_kernel(A, B)


def function(A, B):
    return rbf_kernel(A, B, gamma=0.1)


def laplacian(A, B):
    return laplacian_kernel(A, B, gamma=0.1)


def _svc_cells():
    forest, houses = "covtype", "california_housing"
    for kernel, rows in product(
        ["linear", "poly", "rbf", "sigmoid", laplacian, summed, function, "precomputed"],
        [200, 5000],
    ):
        yield Cell("SVC kernels", "SVC", Data(forest, rows), {"kernel": kernel})
    for kernel in ["linear", "poly", "rbf", "sigmoid"]:
        yield Cell("SVC kernels", "SVC", Data(forest, 50_000), {"kernel": kernel})
    for C, gamma, data in product(
        [0.01, 1, 10_000],
        [1e-5, 0.1, 1000],
        [Data(houses, 200), Data(houses, 5000), Data(forest, 5000)],
    ):
        yield Cell("SVC C and gamma", "SVC", data, {"C": C, "gamma": gamma})
    for C, source in product([0.01, 10_000], ["fashion_mnist", "imdb"]):
        yield Cell("SVC C and gamma", "SVC", Data(source, 5000), {"C": C})
    for C, kernel, rows in product([0.01, 10_000], ["linear", "poly"], [200, 5000]):
        yield Cell("SVC C and gamma", "SVC", Data(houses, rows), {"C": C, "kernel": kernel})
    for (rows, classes), method in product(
        [(200, 26), (5000, 26), (1000, 200), (5000, 200)], ["fit", "predict"]
    ):
        yield Cell("SVC classes", "SVC", Data("kin40k", rows, classes), {}, method)
    for classes in [26, 200]:
        yield Cell("SVC classes", "SVC", Data("kin40k", 40_000, classes))
    for container, rows, method in product(CONTAINERS, [200, 5000], ["fit", "predict"]):
        yield Cell("SVC containers", "SVC", Data(forest, rows, 2, container), {}, method)
    for container, rows in product(["array", "DataFrame", "sparse"], [200, 5000]):
        yield Cell("SVC containers", "SVC", Data(forest, rows, 2, container), {}, "serve")
    for source, kernel in product(["imdb", "news20"], ["linear", "rbf"]):
        yield Cell("SVC containers", "SVC", Data(source, 5000), {"kernel": kernel})


# name: classes, parameters, the method after `fit`, and the most rows that the peer can hold
ESTIMATORS = {
    "NuSVC": (2, {}, "predict", 50_000),
    "SVR": (0, {}, "predict", 50_000),
    "NuSVR": (0, {}, "predict", 50_000),
    "OneClassSVM": (0, {"nu": 0.1}, "predict", 50_000),
    "LinearSVC": (2, {}, "predict", 50_000),
    "LinearSVR": (0, {}, "predict", 50_000),
    "Perceptron": (2, {"max_iter": 10, "tol": None}, "predict", 50_000),
    "SGDClassifier": (2, {"max_iter": 10, "tol": None}, "predict", 50_000),
    "KernelRidge": (0, {"kernel": "rbf"}, "predict", 5000),
    "GaussianProcessRegressor": (0, {"alpha": 0.1, "optimizer": None}, "predict", 5000),
    "KernelPCA": (0, {"kernel": "rbf", "n_components": 5}, "transform", 5000),
    "SpectralClustering": (0, {"gamma": 0.02}, None, 5000),
    "Nystroem": (0, {}, "transform", 50_000),
    "RandomFourierFeatures": (0, {"gamma": 0.02}, "transform", 50_000),
}
FUNCTIONS = ["linear_kernel", "cosine_similarity", "polynomial_kernel", "sigmoid_kernel"]
FUNCTIONS += ["rbf_kernel", "laplacian_kernel", "chi2_kernel", "additive_chi2_kernel"]


def _other_cells():
    for name, (classes, params, method, most) in ESTIMATORS.items():
        source = "covtype" if classes or most > 5000 else "california_housing"
        shapes = [(200, "array"), (200, "DataFrame"), (5000, "array"), (5000, "Fortran")]
        shapes += [(5000, "sparse")] * (name != "GaussianProcessRegressor")
        for rows, container in shapes + [(most, "array")] * (most > 5000):
            data = Data(source, rows, classes, container)
            yield Cell("Other fits", name, data, params)
            if method and container != "Fortran" and rows <= 5000:
                yield Cell("Other predictions", name, data, params, method)
    for name, (rows, container) in product(
        FUNCTIONS, [(200, "array"), (200, "DataFrame"), (5000, "Fortran"), (5000, "sparse")]
    ):
        if not ("chi2" in name and container == "sparse"):
            yield Cell("Functions", name, Data("covtype", rows, 2, container), {}, "call")
    for name in ["linear_kernel", "rbf_kernel"]:
        yield Cell("Functions", name, Data("imdb", 5000), {}, "call")


def _fallback_cells():
    sources = [("covtype", 2), ("california_housing", 2), ("letter", 26), ("fashion_mnist", 2)]
    for source, classes in [*sources, ("imdb", 2)]:
        yield Cell("NumPy fallback", "SVC", Data(source, 10_000, classes))


CELLS = [*_svc_cells(), *_other_cells(), *_fallback_cells()]
