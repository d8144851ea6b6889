"""From a model file to a predictor."""

from functools import partial
from typing import Any

import numpy as np

from .._core import Array
from . import _predictors as kinds
from ._features import fourier_features, landmark_features
from ._linear import linear_scores
from .files import FilePath, Saved, read


def _linear(coef: Any, intercept: Array, X: Any, _n_jobs: int | None) -> Array:
    return linear_scores(X, coef, intercept)


def _fourier(frequencies: Array, phases: Array, k: int, X: Any, _n_jobs: int | None) -> Array:
    return fourier_features(frequencies, phases, k, X)


def _predictor(saved: Saved, n_jobs: int | None) -> kinds.Predictor | None:
    name, parameters, own = saved.name, saved.parameters, saved.attributes or {}
    common = name, int(own["n_features_in_"]), own.get("feature_names_in_"), n_jobs
    model: Any = own.get("_model")
    match name:
        case "SVCCV" | "SVRCV" if own.get("best_estimator_"):
            return _predictor(own["best_estimator_"], n_jobs)
        case "SVC" | "NuSVC":
            shape, ties = parameters.get("decision_function_shape"), parameters.get("break_ties")
            return kinds.PairwiseClassifier(*common, model.classes, model, str(shape), bool(ties))
        case "LinearSVC" | "SGDClassifier" | "Perceptron":
            scores = partial(_linear, own["coef_"], own["intercept_"])
            return kinds.RestClassifier(*common, own["classes_"], scores, parameters.get("loss"))
        case "KernelPerceptron":
            return kinds.RestClassifier(*common, own["classes_"], model.scores, None)
        case "LinearSVR":
            scores = partial(_linear, np.atleast_2d(own["coef_"]), own["intercept_"])
            return kinds.Regressor(*common, scores, True)
        case "OneClassSVM":
            return kinds.OutlierDetector(*common, model.scores, own["offset_"])
        case "KernelPCA" | "KernelCCA":
            return kinds.Transformer(*common, model.scores, name == "KernelPCA")
        case "Nystroem":
            features = partial(landmark_features, own["_basis"], own["normalization_"])
            return kinds.Transformer(*common, features)
        case "RandomFourierFeatures":
            parts = own["frequencies_"], own["phases_"], own["_n_features_out"]
            return kinds.Transformer(*common, partial(_fourier, *parts))
        case "SVCCV" | "SVRCV" | "SpectralClustering":
            return None
    return kinds.Regressor(*common, model.scores, own.get("_flat", len(model.intercept) == 1))


def load(path: FilePath, *, n_jobs: int | None = None) -> Any:
    """The predictor in a `.fkm` file, without importing scikit-learn.

    It has the estimator's `predict`, `decision_function`, `predict_proba`, `score_samples` or
    `transform`, and any number of threads may share it. `n_jobs` is for large batches.
    """
    saved = read(path)
    if (predictor := _predictor(saved, n_jobs)) is None:
        raise ValueError(f"The {saved.name} in {path} cannot predict. Use fastkernel.load.")
    return predictor
