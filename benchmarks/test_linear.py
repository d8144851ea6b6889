"""LinearSVC against scikit-learn, liblinear-multicore and ReHLine, each at its own defaults."""

from functools import lru_cache, partial
from importlib.util import find_spec

import numpy as np
import pytest
from scipy.sparse import csr_matrix, issparse
from sklearn import svm

from fastkernel import LinearSVC
from fastkernel._core import thread_count

from .conftest import OURS
from .datasets import Case, build

DENSE = {
    "svmguide3, raw": Case("svmguide3"),
    "ijcnn1, scaled": Case("ijcnn1", prepare="standardise"),
    "cod_rna, scaled": Case("cod_rna", prepare="standardise"),
    "cod_rna, raw": Case("cod_rna"),
    "a9a, raw": Case("a9a"),
}
TEXT = {name: Case(name, prepare="tfidf") for name in ("imdb", "news20")}
EQUAL = 1e-4  # objectives within our tol count as equal
each_loss = pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
pytestmark = pytest.mark.filterwarnings("ignore")


def fit_estimator(kind, X, y, C, loss):
    model = kind(C=C, loss=loss, random_state=0).fit(X, y)
    return model.coef_, model.intercept_


def fit_liblinear(X, y, C, loss):
    from liblinear import liblinearutil

    # Its parallel solvers: Newton's method where scikit-learn would use it, and else the dual.
    solver = 3 if loss == "hinge" else 2 if X.shape[0] > X.shape[1] else 1
    options = f"-s {solver} -c {C} -B 1 -m {thread_count()} -q"
    model = liblinearutil.train(y.astype(float), csr_matrix(X) if issparse(X) else X, options)
    labels, width = model.get_labels(), X.shape[1] + 1
    w = np.ctypeslib.as_array(model.w, (width, 1 if len(labels) == 2 else len(labels))).T.copy()
    w = w * (1 if labels[0] > labels[1] else -1) if len(labels) == 2 else w[np.argsort(labels)]
    return w[:, :-1], w[:, -1]


def fit_rehline(X, y, C, loss):
    from rehline import plq_Ridge_Classifier

    name = {"hinge": "svm", "squared_hinge": "squared SVM"}[loss]
    model = plq_Ridge_Classifier(loss={"name": name}, C=C).fit(X, y)
    return np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_)


def objective(X, y, C, loss, coef, intercept):
    """The textbook objective, added over the classes."""
    classes = np.unique(y)
    signs = np.where(y[:, None] == classes[len(classes) == 2 :], 1, -1)
    excess = np.maximum(1 - signs * (X @ coef.T + intercept), 0)
    return (coef**2).sum() / 2 + C * (excess ** (1 if loss == "hinge" else 2)).sum()


class Keeping:
    """A call that remembers its result."""

    def __init__(self, call):
        self.call, self.result = call, None

    def __call__(self):
        self.result = self.call()


@lru_cache
def fitters(sparse):
    found = {OURS: partial(fit_estimator, LinearSVC)}
    if find_spec("liblinear"):
        found["liblinear-multicore"] = fit_liblinear
    found["scikit-learn"] = partial(fit_estimator, svm.LinearSVC)
    if find_spec("rehline") and not sparse:  # it takes only dense data
        found["rehline"] = fit_rehline
    return found


def time_fit(compare, table, name, case, C, loss, sides=None):
    X, y, _, _ = build(case)
    calls = {
        side: Keeping(partial(fit, X, y, C, loss))
        for side, fit in fitters(issparse(X)).items()
        if not sides or side in sides
    }
    checks = compare(f"{table}: ms (objective above ours)", f"{name}, {loss}, C={C}", calls)
    ours = objective(X, y, C, loss, *calls[OURS].result)
    for side in list(checks)[1:]:
        excess = objective(X, y, C, loss, *calls[side].result) / ours - 1
        checks[side]["objective"] = f"{excess:+.0e}"
        assert excess > -EQUAL


@pytest.mark.parametrize("C", [0.01, 1, 100])
@each_loss
@pytest.mark.parametrize("name", DENSE)
def test_dense(compare, name, loss, C):
    time_fit(compare, "LinearSVC, dense", name, DENSE[name], C, loss)


@pytest.mark.parametrize("C", [0.1, 1, 10])
@each_loss
@pytest.mark.parametrize("name", TEXT)
def test_text(compare, name, loss, C):
    time_fit(compare, "LinearSVC, text", name, TEXT[name], C, loss)


def test_covtype(compare):
    case = Case("covtype", prepare="standardise")
    time_fit(compare, "LinearSVC, large", "covtype", case, 1, "hinge", (OURS, "scikit-learn"))
