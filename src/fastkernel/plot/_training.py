"""How a fit went: a solver's gap, a perceptron's mistakes, a search's scores."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from .._checks import check_number
from ._axes import axes_for, last_step

# The certificates, of which the first that a model has is the one that `tol` bounds.
MEASURES = {"kkt_gap_": "KKT gap", "duality_gap_": "duality gap", "residual_": "relative residual"}
MOST_ANNOTATED = 100


def _certificates(model: Any) -> dict[str, float]:
    found = {
        label: getattr(model, name) for name, label in MEASURES.items() if hasattr(model, name)
    }
    if hasattr(model, "objective_"):
        found = {"relative duality gap": model.duality_gap_ / model.objective_}
    return {label: float(np.max(values)) for label, values in found.items()}


def convergence(
    estimator: Any, X: Any, y: Any = None, *, ax: Axes | None = None, points: int = 12
) -> Axes:
    """The certificate of an SVM or of `KernelRidge(solver="cg")`, against the solver's steps.

    Each of the `points` is a fit of a copy with a lower `max_iter`, so each gap is a true one.
    With several classes it is that of the worst problem.
    """
    check_number("points", points, at_least=2, integer=True)
    if "max_iter" not in estimator.get_params(deep=False):
        raise ValueError(f"convergence needs max_iter, which a {type(estimator).__name__} lacks")
    finished = clone(estimator).fit(X, y)
    if not (last := _certificates(finished)):
        raise ValueError(
            f"A {type(estimator).__name__} has no certificate to draw. For a perceptron, use "
            "mistakes."
        )
    most = int(np.max(finished.n_iter_))
    limits = np.unique(np.linspace(0, most, points + 1)[1:].astype(int))
    limits = limits[(limits > 0) & (limits < most)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fits = (clone(estimator).set_params(max_iter=int(limit)).fit(X, y) for limit in limits)
        history = [*map(_certificates, fits), last]
    ax = axes_for(ax)
    for label in last:
        ax.plot([*limits, most], [found[label] for found in history], marker=".", label=label)
    ax.axhline(estimator.tol, color="grey", linestyle=":", label="tol")
    ax.set(yscale="log", xlabel="steps", xlim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto"))
    ax.legend()
    return ax


def mistakes(model: Any, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """The mistakes in each epoch of a fitted `Perceptron` or `KernelPerceptron`."""
    check_is_fitted(model := last_step(model))
    if not hasattr(model, "mistakes_"):
        raise ValueError(f"mistakes draws perceptrons, not a {type(model).__name__}")
    ax, counts = axes_for(ax), model.mistakes_
    ax.plot(np.arange(1, len(counts) + 1), counts, marker=".", label=label, clip_on=False)
    ax.autoscale()
    ax.set(xlabel="epoch", ylabel="mistakes", ylim=(0, None))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, nbins="auto", min_n_ticks=1))
    return ax


def _axis(results: dict[str, Any], name: str) -> tuple[list[str], list[int]]:
    """A parameter's values in order, as text, and each cell's place among them."""
    values = [
        next((x for key, x in cell.items() if key.rpartition("__")[2] == name), "")
        for cell in results.get("params", [{}])
    ]
    ordered = sorted(set(values), key=lambda x: (isinstance(x, str), x))
    labels = [x if isinstance(x, str) else f"{x:.3g}" for x in ordered]
    return labels, [ordered.index(value) for value in values]


def search_scores(search: Any, *, ax: Axes | None = None) -> Axes:
    """The mean held-out score of a fitted search, by C and gamma. The best is framed.

    Where it has other parameters too, such as epsilon, a cell shows the best of them.
    """
    check_is_fitted(search := last_step(search))
    results = getattr(search, "cv_results_", {})
    (Cs, rows), (gammas, columns) = _axis(results, "C"), _axis(results, "gamma")
    if Cs == [""]:
        raise ValueError(f"search_scores draws searches over C, not a {type(search).__name__}")
    scores = results["mean_test_score"]
    table = np.full((len(Cs), len(gammas)), np.nan)
    np.fmax.at(table, (rows, columns), scores)

    ax = axes_for(ax)
    image = ax.imshow(table, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="mean held-out score")
    slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if len(gammas) > 6 else {}
    ax.set_yticks(range(len(Cs)), Cs)
    ax.set_xticks(range(len(gammas)), gammas, **slant)
    ax.set(xlabel="gamma" * (gammas != [""]), ylabel="C")
    for (row, column), score in np.ndenumerate(table) if table.size <= MOST_ANNOTATED else ():
        ink = "w" if np.asarray(image.norm(score)) < 0.6 else "k"
        ax.text(column, row, f"{score:.3g}", color=ink, ha="center", va="center", size="small")
    corner = columns[search.best_index_] - 0.5, rows[search.best_index_] - 0.5
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="r", linewidth=2, clip_on=False))
    return ax
