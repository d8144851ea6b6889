"""A small fitted model of each kind.

`python -m tests.model_zoo FOLDER` saves them with their outputs. A new format version gets a new
folder under tests/models, and the old folders never change.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp
from sklearn.model_selection import KFold

import fastkernel as fk

METHODS = ("predict", "decision_function", "predict_proba", "score_samples", "transform")

_angles = np.arange(24)[:, None] * [1, 2.3, 3.7]
DENSE, CLASSES = np.round(np.sin(_angles), 3), np.arange(24) % 3
DENSE[np.arange(24), CLASSES] += 1.5
TARGETS = DENSE[:, 0] * DENSE[:, 1]
WORDS = np.array(["ash", "béech", 'c"dar'], object)[CLASSES]
WIDE = csr_matrix((DENSE.ravel(), (np.arange(72) // 3, np.arange(72) % 9 * 400)), (24, 4000))
FRAME, GRAM = pd.DataFrame(DENSE, columns=["a", "b", "ç"]), np.round(DENSE @ DENSE.T, 9)
BOTH = np.c_[TARGETS, DENSE[:, 2]]

ZOO = {
    "SVC": (fk.SVC(probability=True, class_weight={"ash": 2}), FRAME, WORDS),
    "SVC-sparse": (fk.SVC(kernel=fk.RBF(0.5) + 2 * fk.Laplacian()), WIDE, CLASSES > 0),
    "SVC-linear": (fk.SVC(kernel="linear", decision_function_shape="ovo"), DENSE + 90, CLASSES),
    "SVC-precomputed": (fk.SVC(kernel="precomputed", max_time=np.inf), GRAM, CLASSES),
    "NuSVC": (fk.NuSVC(kernel="poly", break_ties=True), DENSE, WORDS.astype(str)),
    "SVR": (fk.SVR(kernel=fk.Matern()), DENSE, TARGETS),
    "SVR-empty": (fk.SVR(epsilon=99), DENSE, TARGETS),
    "NuSVR": (fk.NuSVR(kernel="sigmoid", gamma=0.01), DENSE, TARGETS),
    "OneClassSVM": (fk.OneClassSVM(), DENSE.astype(np.float32), None),
    "SVCCV": (fk.SVCCV([1, 2], np.array([0.5]), cv=KFold(2)), DENSE, CLASSES),
    "SVRCV": (fk.SVRCV((1,), [0.5], cv=2), DENSE, TARGETS),
    "LinearSVC": (fk.LinearSVC(), DENSE, WORDS),
    "LinearSVR": (fk.LinearSVR(), DENSE, TARGETS),
    "SGDClassifier": (fk.SGDClassifier("log_loss", penalty="l1", average=True), DENSE, CLASSES),
    "Perceptron": (fk.Perceptron(), csr_matrix(DENSE), CLASSES > 0),
    "KernelPerceptron": (fk.KernelPerceptron(budget=4), DENSE, CLASSES),
    "KernelRidge": (fk.KernelRidge(kernel="rbf", fit_intercept=True), DENSE, BOTH),
    "KernelRidge-centres": (fk.KernelRidge(kernel="rbf", n_centers=6), WIDE, TARGETS),
    "KernelRidgeCV": (fk.KernelRidgeCV([0.1, 1]), DENSE, TARGETS),
    "GaussianProcessRegressor": (
        fk.GaussianProcessRegressor(
            gp.Matern([1, 2, 3]) * 2 + gp.DotProduct() ** 2 + gp.WhiteKernel(), optimizer=None
        ),
        DENSE,
        BOTH,
    ),
    "GaussianProcessRegressor-own": (
        fk.GaussianProcessRegressor(fk.RBF(), noise=1),
        DENSE,
        TARGETS,
    ),
    "KernelPCA": (fk.KernelPCA(2, kernel="rbf", fit_inverse_transform=True), DENSE, None),
    "KernelCCA": (fk.KernelCCA(kernel_y="linear"), DENSE, BOTH),
    "SpectralClustering": (fk.SpectralClustering(3, random_state=0), DENSE, None),
    "KernelLMS": (fk.KernelLMS(), DENSE, TARGETS),
    "KernelRLS": (fk.KernelRLS(budget=8), DENSE, TARGETS),
    "Nystroem": (fk.Nystroem(n_components=5, random_state=np.random.RandomState(0)), DENSE, None),
    "RandomFourierFeatures": (fk.RandomFourierFeatures(n_components=5), DENSE, None),
}


def fitted(name):
    model, X, y = ZOO[name]
    with warnings.catch_warnings(action="ignore"):
        return clone(model).fit(X, y)


def outputs(name, model):
    """Everything that the model computes, as arrays of numbers or text. It may learn more."""
    _, X, y = ZOO[name]
    found = {key: getattr(model, key)(X) for key in METHODS if hasattr(model, key)}
    if isinstance(model, fk.GaussianProcessRegressor):
        found["std"] = model.predict(X, return_std=True)[1]
    elif isinstance(model, fk.KernelPCA):
        found["inverse"] = model.inverse_transform(found["transform"])
    elif isinstance(model, fk.KernelCCA):
        found["y"] = model.transform(X, y)[1]
    elif isinstance(model, fk.SpectralClustering):
        found = {"labels": model.labels_, "affinity": model.affinity_matrix_}
    elif hasattr(model, "partial_fit"):
        model.set_params(**{"shuffle": False} if hasattr(model, "shuffle") else {})
        more = getattr(model.partial_fit(X * 0.9, y), "decision_function", model.predict)
        found["more"] = more(X)
    return {key: np.array(value.tolist()) for key, value in found.items()}


if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    folder.mkdir(parents=True)
    for name in ZOO:
        fk.save(model := fitted(name), folder / f"{name}.fkm")
        expected |= {f"{name} {key}": value for key, value in outputs(name, model).items()}
    np.savez_compressed(folder / "outputs.npz", **expected)
