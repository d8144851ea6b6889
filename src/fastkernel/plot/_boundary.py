"""A classifier in the plane."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.lines import Line2D
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from .._checks import check_number
from .._core import Array
from .._validation import check_lengths
from ..kernels._data import as_matrix, check_finite, dense
from ._axes import LITERAL, axes_for, innermost, legend

MOST_IN_LEGEND = 12
PADDING = 0.08  # of each feature's range


def _colours(n: int) -> Array:
    if n <= 10:
        return colormaps["tab10"](np.arange(n))
    return colormaps["turbo"](np.linspace(0.05, 0.95, n))


def _grid(points: Array, floor: float, resolution: int) -> tuple[Array, ...]:
    low, high = points.min(axis=0), points.max(axis=0)
    pad = np.where(high > low, PADDING * (high - low), 1)
    return np.meshgrid(*np.linspace(np.maximum(low - pad, floor), high + pad, resolution).T)


def _support_vectors(estimator: Any, direct: bool, points: Array) -> Array | None:
    """In the plane. Inside a pipeline they are known only as rows of the training data."""
    vectors = getattr(estimator, "support_vectors_", None)
    if vectors is not None and vectors.shape[1] == 2 and direct:
        return dense(vectors)
    trained_on_these = getattr(estimator, "shape_fit_", (None,))[0] == len(points)
    return points[estimator.support_] if trained_on_these else None


def decision_boundary(
    model: Any, X: Any, y: Any = None, *, ax: Axes | None = None, resolution: int = 300
) -> Axes:
    """The regions of a fitted classifier or `OneClassSVM`, with its margins and support vectors.

    Parameters
    ----------
    model : an estimator, a search, or a pipeline that ends in one
        Margins are drawn for an SVM on two classes.
    X : rows with two features
        For a pipeline, support vectors are marked only if these are its training rows.
    y : their labels, optional
        The default is the model's predictions.
    resolution : int, default=300
        Points along each side of the grid.
    """
    check_number("resolution", resolution, at_least=2, at_most=5000, integer=True)
    check_is_fitted(model)
    if is_regressor(model) or not hasattr(model, "decision_function"):
        raise ValueError(f"decision_boundary draws classifiers, not a {type(model).__name__}")
    matrix = as_matrix(X)
    if matrix.shape[1] != 2:
        raise ValueError(f"X must have two features to be drawn, got {matrix.shape[1]}")
    points = dense(matrix).astype(np.float64)
    check_finite(points, "X")
    y = np.ravel(model.predict(X) if y is None else y)
    check_lengths(len(points), len(y))
    estimator, direct = innermost(model)
    floor = 0 if direct and "chi2" in repr(getattr(estimator, "kernel", "")).lower() else -np.inf
    classes = getattr(model, "classes_", np.array([-1, 1]))
    if len(unknown := [label for label in dict.fromkeys(y.tolist()) if label not in list(classes)]):
        raise ValueError(f"y has labels that the model does not know: {unknown[:5]}")

    ax, colours, (across, up) = (
        axes_for(ax),
        _colours(len(classes)),
        _grid(points, floor, resolution),
    )
    grid = np.column_stack([across.ravel(), up.ravel()])
    if hasattr(X, "columns"):
        grid = type(X)(dict(zip(X.columns, grid.T, strict=True)))
        ax.set_xlabel(str(X.columns[0]), **LITERAL)
        ax.set_ylabel(str(X.columns[1]), **LITERAL)
    ax.imshow(
        np.searchsorted(classes, model.predict(grid)).reshape(across.shape),
        ListedColormap(colours), vmin=-0.5, vmax=len(classes) - 0.5, alpha=0.18, origin="lower",
        extent=(across.min(), across.max(), up.min(), up.max()), aspect="auto",
        interpolation_stage="rgba",
    )  # fmt: skip
    size = float(np.clip(4000 / len(points), 2, 24))

    def dots(rows: Array, **style: Any) -> Any:
        return ax.scatter(rows[:, 0], rows[:, 1], **style)

    entries = [
        (dots(points[y == label], s=size, color=colour, linewidths=0), label)
        for label, colour in zip(classes, colours, strict=True)
    ][: len(classes) * (len(classes) <= MOST_IN_LEGEND)]
    if (vectors := _support_vectors(estimator, direct, points)) is not None:
        rings = dots(vectors, s=3 * size, facecolors="none", edgecolors="k", linewidths=0.6)
        entries.append((rings, "support vector"))
    if len(classes) == 2:
        scores = model.decision_function(grid).reshape(across.shape)
        lines = {"boundary": ([0], "-")}
        if hasattr(estimator, "duality_gap_") and hasattr(estimator, "classes_"):
            lines["margin"] = [-1, 1], "--"
        for name, (levels, style) in lines.items():
            if shown := [level for level in levels if scores.min() < level < scores.max()]:
                ax.contour(across, up, scores, shown, colors="k", linestyles=style, linewidths=1)
                entries.append((Line2D([], [], color="k", linestyle=style, linewidth=1), name))
    ax.set(xlim=(across.min(), across.max()), ylim=(up.min(), up.max()))
    if entries:
        legend(ax, entries, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax
