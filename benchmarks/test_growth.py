"""Time and memory at ten times the rows, against what each job needs."""

import time
import tracemalloc
import warnings

import pytest

import fastkernel

from .survey_cells import Data

RBF, EPOCHS = {"kernel": "rbf"}, {"max_iter": 5, "tol": None}
# name: parameters, classes, the smaller size, and the powers of n that time and memory need
JOBS = {
    "SVC": ({}, 2, 4000, 2, 1),
    "SVC, 26 classes": ({}, 26, 2000, 2, 1),
    "NuSVC": ({}, 2, 4000, 2, 1),
    "SVR": ({}, 0, 4000, 2, 1),
    "NuSVR": ({}, 0, 4000, 2, 1),
    "OneClassSVM": ({}, 0, 4000, 2, 1),
    "SVCCV": ({"Cs": [1, 10], "gammas": [0.1], "cv": 3}, 2, 2000, 2, 1),
    "SVRCV": ({"Cs": [1, 10], "gammas": [0.1], "cv": 3}, 0, 2000, 2, 1),
    "LinearSVC": ({}, 2, 4000, 1, 1),
    "LinearSVR": ({}, 0, 4000, 1, 1),
    "Perceptron": (EPOCHS, 2, 4000, 1, 1),
    "SGDClassifier": (EPOCHS, 2, 4000, 1, 1),
    "KernelPerceptron": ({}, 2, 4000, 2, 1),
    "KernelRidge": (RBF, 0, 3000, 2, 1.5),  # the preconditioner's rank grows too
    "KernelRidge, centres": (RBF | {"n_centers": 300}, 0, 4000, 1, 1),
    "KernelRidgeCV": (RBF, 0, 300, 3, 2),
    "GaussianProcessRegressor": ({"alpha": 0.1, "optimizer": None}, 0, 500, 3, 2),
    "KernelPCA": (RBF | {"n_components": 5}, 0, 3000, 2, 1.5),
    "SpectralClustering": ({"gamma": 0.1}, 0, 2000, 2, 1.5),
    "KernelCCA": ({"n_components": 1}, 0, 4000, 1, 1),
    "KernelLMS": ({}, 0, 4000, 2, 1),
    "KernelRLS": ({}, 0, 4000, 1, 1),
    "Nystroem": ({}, 0, 4000, 1, 1),
    "RandomFourierFeatures": ({}, 0, 4000, 1, 1),
}
SLACK = 2.5  # caches serve the smaller size better


def cost(name, rows):
    params, classes = JOBS[name][:2]
    X, y = Data("kin40k", rows, classes).arrays()
    model = getattr(fastkernel, name.split(",")[0])(**params)
    fit = getattr(model, "fit_transform", model.fit)
    y = y[:, None] if name == "KernelCCA" else y
    tracemalloc.start()
    fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    started = time.perf_counter()
    fit(X, y)
    return time.perf_counter() - started, peak


@pytest.mark.parametrize("name", JOBS)
def test_growth(name, capsys):
    rows, time_power, memory_power = JOBS[name][2:]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (short, small), (long, large) = cost(name, rows), cost(name, 10 * rows)
    with capsys.disabled():
        print(
            f"\n| {name} | {rows} | {long / short:.0f} of {10**time_power} | "
            f"{large / small:.1f} of {10**memory_power:.0f} | {long:.2f} s, {large / 1e6:.0f} MB |"
        )
    assert long / short < SLACK * 10**time_power
    assert large / small < SLACK * 10**memory_power
