"""What the pictures share."""

from typing import Any

from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline

# Users' labels and column names are text, even with dollar signs in them.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes_for(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def legend(ax: Axes, entries: list[tuple[Any, Any]], **options: Any) -> None:
    """From pairs of an artist and its label. Matplotlib would drop one that starts with "_"."""
    box = ax.legend([artist for artist, _ in entries], ["x"] * len(entries), **options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=str(label), **LITERAL)


def last_step(model: Any) -> Any:
    """The estimator at the end of any pipeline."""
    return last_step(model[-1]) if isinstance(model, Pipeline) else model


def innermost(model: Any) -> tuple[Any, bool]:
    """The estimator inside any pipelines and searches, and whether it sees the rows as they are."""
    if isinstance(model, Pipeline):
        return innermost(model[-1])[0], False
    return innermost(model.best_estimator_) if hasattr(model, "best_estimator_") else (model, True)
