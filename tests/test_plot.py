"""What the pictures show, read back from their artists."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastkernel as fk
from fastkernel import plot

from .helpers import blobs, curve

pytestmark = pytest.mark.native


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO(), dpi=30)


def searched_pipeline():
    grid = {"svc__C": [10, 1], "svc__gamma": ["scale", 1, 0.1]}
    return GridSearchCV(make_pipeline(StandardScaler(), fk.SVC()), grid, cv=2)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("scaled", [False, True])
def test_the_boundary_and_margins_are_where_the_scores_say(ax, scaled):
    X, y = blobs(n_features=2)
    svc = fk.SVC()
    model = (make_pipeline(StandardScaler(), svc) if scaled else svc).fit(X, y)
    assert plot.decision_boundary(model, X, y, ax=ax) is ax
    contours = [artist for artist in ax.collections if isinstance(artist, ContourSet)]
    assert [list(lines.levels) for lines in contours] == [[0], [-1, 1]]
    for lines in contours:
        for level, path in zip(lines.levels, lines.get_paths(), strict=True):
            assert_allclose(model.decision_function(path.vertices), level, atol=2e-3)
    assert_array_equal(ax.collections[2].get_offsets(), X[svc.support_])


@pytest.mark.parametrize(
    ("model", "n_classes", "extras"),
    [
        (fk.SVC(), 3, ["support vector"]),
        (fk.SVCCV(), 2, ["support vector", "boundary", "margin"]),
        (searched_pipeline(), 2, ["support vector", "boundary", "margin"]),
        (fk.SVC(kernel="chi2"), 2, ["support vector", "boundary", "margin"]),
        (fk.LinearSVC(), 2, ["boundary", "margin"]),
        (fk.Perceptron(), 2, ["boundary"]),
        (fk.KernelPerceptron(), 2, ["support vector", "boundary"]),
        (fk.OneClassSVM(), 2, ["support vector", "boundary"]),
    ],
)
def test_each_model_shows_what_it_has(ax, model, n_classes, extras):
    X, y = blobs(n_features=2, n_classes=n_classes)
    plot.decision_boundary(model.fit(abs(X), y), abs(X), ax=ax, resolution=40)
    assert legend_of(ax)[n_classes:] == extras


def test_users_text_stays_text(ax):
    X, y = blobs(n_features=2)
    names = np.array(["$5^ to $10", "_other"])
    frame = pd.DataFrame(X, columns=[r"$\frac$", "US$ a_b_c US$"])
    plot.decision_boundary(fk.SVC().fit(frame, names[y]), frame, names[y], ax=ax, resolution=20)
    assert legend_of(ax)[:2] == list(names)
    assert ax.get_xlabel() == frame.columns[0]
    other = plot.gram_matrix("rbf", frame, names[y], ax=ax.figure.add_subplot())
    assert [label.get_text() for label in other.get_yticklabels()] == list(names)


@pytest.mark.parametrize(
    "model", [fk.SVC(C=10), fk.LinearSVC(loss="hinge"), fk.KernelRidge(kernel="rbf", solver="cg")]
)
def test_convergence_ends_within_tol(ax, model):
    X, y = blobs(300, shift=1)
    steps, gaps = plot.convergence(model, X, y, ax=ax).lines[0].get_data()
    assert gaps[0] > model.tol >= gaps[-1]
    assert not hasattr(model, "n_iter_")
    assert steps[-1] == np.max(model.fit(X, y).n_iter_)


def test_mistakes(ax):
    model = fk.KernelPerceptron().fit(*blobs(shift=1))
    assert_array_equal(plot.mistakes(model, ax=ax).lines[0].get_ydata(), model.mistakes_)


def test_the_heat_map_sorts_its_axes_and_frames_the_best(ax):
    X = blobs()[0]
    search = fk.SVRCV([10, 0.1, 1], [1, 0.1], [0.1, 0.5], cv=3).fit(X, curve(X))
    table = plot.search_scores(search, ax=ax).images[0].get_array()
    expected = search.cv_results_["mean_test_score"].reshape(3, 2, 2).max(axis=1)
    assert_array_equal(table, expected[[1, 2, 0], ::-1])
    column, row = np.add(ax.patches[0].get_xy(), 0.5).astype(int)
    assert table[row, column] == search.best_score_


def test_the_heat_map_takes_scikit_learns_search(ax):
    plot.search_scores(searched_pipeline().fit(*blobs()), ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0.1", "1", "scale"]


def test_the_gram_matrix_is_grouped_by_class(ax):
    X, y = blobs(30)[0], np.arange(30) % 2
    shown = plot.gram_matrix("rbf", X, y, ax=ax, gamma=0.3).images[0].get_array()
    assert_allclose(shown[:15, 15:], fk.rbf_kernel(X[::2], X[1::2], 0.3))


def test_the_spectrum_shows_rank_and_negative_values(ax):
    X = blobs()[0]
    assert_allclose(
        plot.spectrum("linear", X, ax=ax).lines[0].get_ydata(), np.linalg.svd(X)[1] ** 2
    )
    assert len(ax.lines) == 1
    assert plot.spectrum("sigmoid", X, ax=ax).lines[-1].get_label() == "negative"


def test_bad_input_is_named(ax):
    X, y = blobs()
    flat = X[:, :2]
    for call, message in [
        (lambda: plot.decision_boundary(fk.SVC().fit(X, y), X), "two features"),
        (lambda: plot.decision_boundary(fk.SVR().fit(flat, y), flat), "draws classifiers"),
        (lambda: plot.decision_boundary(fk.SVC().fit(flat, y), flat, y + 1), "does not know"),
        (lambda: plot.convergence(fk.Perceptron(), X, y), "no certificate"),
        (lambda: plot.mistakes(fk.SVC().fit(X, y)), "draws perceptrons"),
        (lambda: plot.search_scores(fk.SVC().fit(X, y)), "draws searches"),
        (lambda: plot.spectrum("rbf", np.zeros((10**6, 1))), "pass a sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotFittedError):
        plot.mistakes(fk.Perceptron(), ax=ax)
