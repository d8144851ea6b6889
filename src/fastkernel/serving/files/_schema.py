"""Each estimator's attributes, with the kinds and shapes that they must agree on.

An axis is a number, or a letter that stands for one length throughout a model:
d features, k classes, p pairs of them, r learners of one against the rest, h = k − 1, n rows,
s stored rows, t targets or components, and others as needed. `None` lets an attribute be absent.
"""

import re
from functools import reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._core.online import Field
from ...kernels import Linear
from ...kernels._data import is_sparse
from ...kernels._operator import Operator
from .._expansion import Expansion
from ._records import extent, is_covariance, require


class Saved(NamedTuple):
    """An estimator or, with no attributes, one of scikit-learn's kernels or splitters."""

    name: str
    parameters: dict[str, Any]
    attributes: dict[str, Any] | None


def _all(spec: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), spec)


SVM = {
    "support_": "int[s]",
    "support_vectors_": "matrix[s,d] float[0,0]",
    "dual_coef_": "matrix[h,s]",
    **_all("float[p]", "intercept_ kkt_gap_ duality_gap_ _squared_norms"),
    **_all("number", "fit_status_ _gamma"),
    "first_index_": "number None",
}
SVC = SVM | {
    "classes_": "array[k]",
    "class_weight_": "float[k]",
    "n_support_": "int[k]",
    "n_iter_": "int[p]",
    "_model": "OneAgainstOne",
    "_model.classes": "array[k]",
    "_model.expansion": "Expansion[b,d,p]",
}
LONE_SVM = SVM | {"n_support_": "int[1]", "n_iter_": "number", "_model": "Expansion[b,d,1]"}
SVR = LONE_SVM | {"epsilon_": "number", "noise_scale_": "number None"}
SEARCH = {"cv_results_": "dict", "best_params_": "dict", "best_score_": "number"}
LINEAR_SVM = {**_all("float[r]", "intercept_ objective_ duality_gap_ margin_"), "n_iter_": "number"}
SGD = {
    "classes_": "array[k]",
    "coef_": "matrix[r,d]",
    **_all("float[r]", "intercept_ _n_averaged"),
    **_all("number", "t_ n_iter_"),
    "_learners": "Learners",
    "_learners.table": f"float[r,{len(Field)}]",
    "_learners.weights": "float[r,d]",
    **_all("float[r,d] None", "_learners.sums _learners.paid"),
}
STORED_ROWS = {"support_": "int[s]", "support_vectors_": "matrix[s,d] float[0,0]"}
RIDGE = {
    "_model": "Expansion[b,d,t]",
    "X_fit_": "matrix[n,d]",
    "dual_coef_": "float[n] float[n,t]",
    "intercept_": "number float[t]",
    "_flat": "number",
}
FILTER = STORED_ROWS | {
    "_model": "Expansion[s,d,1]",
    "dual_coef_": "float[s]",
    "n_samples_seen_": "number",
}
SCHEMAS: dict[str, dict[str, str]] = {
    "SVC": SVC,
    "NuSVC": SVC,
    "SVR": SVR,
    "NuSVR": SVR,
    "OneClassSVM": LONE_SVM | {"offset_": "float[1]", "density_marks_": "float[10] None"},
    "SVCCV": SEARCH | {"classes_": "array[k]", "best_estimator_": "SVC[d] None"},
    "SVRCV": SEARCH | {"best_estimator_": "SVR[d] None"},
    "LinearSVC": LINEAR_SVM | {"classes_": "array[k]", "coef_": "matrix[r,d]"},
    "LinearSVR": LINEAR_SVM | {"coef_": "float[d]"},
    "SGDClassifier": SGD,
    "Perceptron": SGD,
    "KernelPerceptron": STORED_ROWS
    | {
        "classes_": "array[k]",
        "_model": "Expansion[s,d,r]",
        "dual_coef_": "float[r,s]",
        "_learners": "Perceptrons",
        **_all("float[r]", "intercept_ _learners.clock"),
        **_all("float[r,s+1]", "_learners.coef _learners.lag"),
        "_learners.inverse": "float[s,s] None",
        **_all("number", "_seen _gamma"),
    },
    "KernelRidge": RIDGE | {"centers_": "int[n] None"},
    "KernelRidgeCV": RIDGE | {"alpha_": "number float[t]"},
    "GaussianProcessRegressor": {
        "_model": "Expansion[n,d,t]",
        "_covariance": "Covariance None",
        "X_train_": "matrix[n,d]",
        "L_": "float[n,n]",
        "_spreads": "float[t]",
        **_all("float[n] float[n,t]", "y_train_ alpha_"),
        "noise_": "number None",
    },
    "KernelPCA": {
        "_model": "Expansion[b,d,t]",
        "eigenvalues_": "float[t]",
        "eigenvectors_": "float[n,t]",
        "X_fit_": "matrix[n,d]",
        "_inverse": "KernelRidge[t] None",
    },
    "KernelCCA": {
        "_model": "Expansion[b,d,t]",
        "_y_model": "Expansion[c,e,t]",
        "correlations_": "float[t]",
        "_n_features_out": "count[t]",
    },
    "SpectralClustering": {
        "labels_": "int[n]",
        "embedding_": "float[n,t]",
        "_graph": "Operator[n,d] matrix[n,n]",
    },
    "KernelLMS": FILTER,
    "KernelRLS": FILTER
    | {
        "_state": "LeastSquares",
        "_state.root": "float[s,s]",
        "_state.moments": "float[s+1,s+1]",
    },
    "Nystroem": {
        "_basis": "Operator[s,d]",
        "normalization_": "float[t,s]",
        "_n_features_out": "count[t]",
    },
    "RandomFourierFeatures": {
        "_n_features_out": "count[t]",
        "frequencies_": "float[f,d]",
        "phases_": "float[f]",
    },
}
COMMON = {"n_features_in_": "count[d]", "feature_names_in_": "array[d] None"}


def _describe(value: Any) -> dict[str, tuple[int, ...]]:
    """The kinds that the value is of, each with its shape."""
    if isinstance(value, np.ndarray):
        fits = {"array": True, "float": value.dtype == np.float64, "int": value.dtype.kind == "i"}
        fits["matrix"] = value.dtype.kind in "biuf"
        return {kind: value.shape for kind in fits if fits[kind]}
    if isinstance(value, (Real, np.bool_)):
        count = int(value) if isinstance(value, (int, np.integer)) else 0
        return {"number": ()} | ({"count": (count,)} if 0 < count < 2**31 else {})
    if isinstance(value, Saved):
        return {value.name: ((value.attributes or {}).get("n_features_in_", -1),)}
    if isinstance(value, Expansion):
        return {"Expansion": (*extent(value.basis), len(value.intercept))}
    if isinstance(value, Operator):
        return {"Operator": extent(value)}
    if is_sparse(value):
        return {"matrix": value.shape}
    return {"Covariance" if is_covariance(value) else str(value and type(value).__name__): ()}


def _agrees(axes: list[str], shape: tuple[int, ...], lengths: dict[str, int]) -> bool:
    found = dict(lengths)
    for axis, length in zip(axes, shape, strict=False):
        letter, _, extra = axis.partition("+")
        length -= int(extra or 0)
        if length != (int(letter) if letter.isdigit() else found.setdefault(letter, length)):
            return False
    if len(axes) == len(shape):
        lengths.update(found)
    return len(axes) == len(shape)


def _check_svm(own: dict[str, Any]) -> None:
    """Its attributes and its `_model` each hold the solution, and they must agree."""
    model, sign, support = own["_model"], 1, own["support_"]
    if "classes_" in own:
        require(np.array_equal(own["classes_"], model.classes), "its two lists of classes differ")
        model, sign = model.expansion, -1 if len(model.classes) == 2 else 1
    counted = own["n_support_"].min() >= 0 and own["n_support_"].sum() == len(support)
    require(counted and support.min(initial=0) >= 0, "its support vectors are miscounted")
    require(own.get("first_index_", 1) in (0, 1), "its first index is neither 0 nor 1")
    if getattr(model.basis, "steps", None) != Linear().steps():  # which may hold w instead
        coef = own["dual_coef_"].data if is_sparse(own["dual_coef_"]) else own["dual_coef_"]
        public, private = (np.sort(x[x != 0]) for x in (sign * coef, model.weights.values))
        require(np.array_equal(public, private), "its dual_coef_ is not what it predicts with")


def check(name: str, attributes: dict[str, Any]) -> None:
    require(name in SCHEMAS, f"it holds a {name}, which is not part of the format")
    k = len(attributes["classes_"]) if "classes_" in SCHEMAS[name].keys() & attributes else 2
    require(k >= 2, "there are fewer than two classes")
    lengths = {"k": k, "h": k - 1, "p": k * (k - 1) // 2, "r": k if k > 2 else 1}
    for path, spec in (COMMON | SCHEMAS[name]).items():
        first, *rest = path.split(".")
        kinds = _describe(reduce(getattr, rest, attributes.get(first)))
        options = re.findall(r"(\w+)(?:\[(.*?)\])?", spec)
        if not any(
            kind in kinds and _agrees(axes.split(",") if axes else [], kinds[kind], lengths)
            for kind, axes in options
        ):
            found = "missing" if "None" in kinds else f"{' '.join(map(str, [*kinds.items()][-1]))}"
            raise ValueError(f"{name}'s {path} is {found}, which does not fit the rest")
    if "n_support_" in SCHEMAS[name]:
        _check_svm(attributes)
    if name == "GaussianProcessRegressor":
        complete = attributes["kernel_"] == "precomputed" or attributes["_covariance"]
        require(complete, "its covariance is missing")
    require(not attributes.get("_flat") or lengths["t"] == 1, "it has several targets, not one")
    require(lengths.get("f", 0) == ("f" in lengths) * (lengths.get("t", 0) + 1) // 2, "no phases")
    for path in ("coef_", "intercept_", "normalization_", "frequencies_", "phases_", "L_"):
        values = attributes.get(path, 0)
        require(
            np.isfinite(values.data if is_sparse(values) else values).all(), f"{path} is not finite"
        )
