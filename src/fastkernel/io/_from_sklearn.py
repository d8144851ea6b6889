"""scikit-learn's fitted SVMs, as ours."""

import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn import svm as theirs
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .. import linear, svm
from ..kernels._data import dense
from ..serving import Sigmoids
from ._dual import Dual

KERNEL_SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")
LINEAR_SVMS = ("LinearSVC", "LinearSVR")


def _parameters(model: Any, kind: Any) -> dict[str, Any]:
    given, known = clone(model).get_params(deep=False), kind().get_params()
    return {name: value for name, value in given.items() if name in known}


def _kernel_svm(model: Any, name: str) -> Any:
    if "SVC" in name and len(model.n_support_) != len(model.classes_):
        raise ValueError("A class of this model had no weight, which garbles it. Fit it again.")
    dual, parameters = Dual.of(model), _parameters(model, getattr(svm, name))
    if callable(model.kernel):
        raise ValueError(
            "A model with a kernel function cannot be converted, because scikit-learn does not "
            "publish its support vectors. Fit it again, or use kernel='precomputed'."
        )
    dual.vectors = None if model.kernel == "precomputed" else model.support_vectors_.copy()
    if "probability" in parameters:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            slopes, offsets = (np.array(getattr(model, x, ()), float) for x in ("probA_", "probB_"))
        parameters["probability"] = len(slopes) > 0
        dual.sigmoids = Sigmoids(-slopes, -offsets) if len(slopes) else None
    return dual.estimator(name, parameters, float(model._gamma), model.n_features_in_)


def _linear_svm(model: Any, name: str) -> Any:
    ours = getattr(linear, name)(**_parameters(model, getattr(linear, name)))
    coef = dense(model.coef_)
    ours.coef_, rows = np.array(coef, float), len(np.atleast_2d(coef))
    ours.intercept_, ours.n_features_in_ = np.zeros(rows) + model.intercept_, model.n_features_in_
    ours.objective_, ours.duality_gap_ = np.full((2, rows), np.nan)
    with np.errstate(divide="ignore"):
        ours.margin_ = 2 / np.linalg.norm(np.atleast_2d(ours.coef_), axis=1)
    return ours


def from_sklearn(model: Any) -> Any:
    """Our estimator with the same predictions as a fitted scikit-learn SVM, without retraining.

    A `Pipeline` that ends in one gives a copy that ends in ours.
    """
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        return Pipeline([*deepcopy(steps), (name, from_sklearn(last))])
    names = [name for name in KERNEL_SVMS + LINEAR_SVMS if isinstance(model, getattr(theirs, name))]
    if not names:
        raise TypeError(
            f"from_sklearn takes scikit-learn's {', '.join(KERNEL_SVMS + LINEAR_SVMS)}, "
            f"not a {type(model).__module__}.{type(model).__name__}"
        )
    check_is_fitted(model)
    ours = (_kernel_svm if names[0] in KERNEL_SVMS else _linear_svm)(model, names[0])
    copied = ["feature_names_in_", "n_iter_", "shape_fit_", "fit_status_"]
    copied += ["classes_"] * (names[0] == "LinearSVC") + ["class_weight_"] * ("SVC" in names[0])
    vars(ours).update(
        {name: deepcopy(getattr(model, name)) for name in copied if hasattr(model, name)}
    )
    return ours
