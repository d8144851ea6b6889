"""The benchmark's data sets and SVC cases. docs/benchmarks.md says where the data comes from."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler

DATA = Path(os.environ.get("FASTKERNEL_DATA", Path(__file__).parents[2] / "shared" / "data"))
TEST_ROWS = 10_000


def find(name):
    if not (DATA / name).exists():
        pytest.skip(
            f"{name} is not in {DATA}. Set FASTKERNEL_DATA to a folder of the data sets; "
            "docs/benchmarks.md says how to get them."
        )
    return DATA / name


def load(name):
    """X, y, and the number of training rows, which come first."""
    with np.load(find(f"{name}.npz")) as file:
        if "X" in file:
            X = file["X"].astype(np.float64)
        else:
            parts = file["data"].astype(np.float64), file["indices"], file["indptr"]
            X = csr_matrix(parts, shape=tuple(file["shape"]))
        return X, file["y"], int(file["n_train"]) if "n_train" in file else X.shape[0]


class Case(NamedTuple):
    dataset: str
    C: float = 1
    gamma: float | str = "scale"
    prepare: str = "dense"
    task: str | None = None
    rows: int | None = None  # a shuffled subset


CASES = {
    "a9a": Case("a9a", 1, 0.05),
    "a9a C=100": Case("a9a", 100, 0.02),
    "w8a": Case("w8a", 8, 0.05),
    "cod_rna": Case("cod_rna", 10, 0.125, "standardise"),
    "letter A-M": Case("letter", 10, 0.0625, "standardise", "halves"),
    "protein_casp": Case("protein_casp", 10, 0.3, "standardise", "median"),
    "fashion 0 v 6": Case("fashion_mnist", 10, "scale", "pixels", "shirts"),
    "ijcnn1": Case("ijcnn1", 32, 2.0),
    "letter": Case("letter", 10, 0.0625, "standardise"),
    "shuttle": Case("shuttle", 10, "scale", "standardise"),
    "usps": Case("usps", 10, "scale"),
    "fashion 20k": Case("fashion_mnist", 10, "scale", "pixels", rows=20_000),
    "imdb 10k": Case("imdb", 10, 1.0, "tfidf", rows=10_000),
    "news20": Case("news20", 10, 1.0, "tfidf"),
}


@lru_cache(1)
def build(case):
    """X, y, X_test, y_test. A case that trains on every row is scored on those rows."""
    X, y, n_train = load(case.dataset)
    train, test = np.split(np.arange(len(y)), [n_train])
    if case.task == "halves":
        y, train, test = y < 13, np.arange(len(y)), test[:0]
    elif case.task == "median":
        y = y > np.median(y)
    elif case.task == "regression":
        y = (y - y[train].mean()) / y[train].std()
    elif case.task == "shirts":
        train, test = (rows[np.isin(y[rows], [0, 6])] for rows in (train, test))
    rng = np.random.default_rng(0)
    train = rng.permutation(train)[: case.rows] if case.rows else train
    test = rng.permutation(test if len(test) else train)[:TEST_ROWS]
    X, X_test = X[train], X[test]
    if case.prepare in ("standardise", "tfidf"):
        scaler = (TfidfTransformer() if case.prepare == "tfidf" else StandardScaler()).fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
    elif case.prepare == "pixels":
        X, X_test = X / 255, X_test / 255
    elif hasattr(X, "toarray"):
        X, X_test = X.toarray(), X_test.toarray()
    return X, y[train], X_test, y[test]
