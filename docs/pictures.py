"""Draws the manual's pictures: `make docs`."""

import re
from pathlib import Path

import numpy as np
from matplotlib import rcParams
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_moons

from fastkernel import SVC, SVCCV, KernelPerceptron, Perceptron, plot

HERE = Path(__file__).parent


def gallery():
    figure = Figure((12, 7), layout="constrained")
    axes, (X, y) = figure.subplots(2, 3).ravel(), make_moons(200, noise=0.2, random_state=0)
    plot.decision_boundary(SVC(C=10).fit(X, y), X, y, ax=axes[0])
    plot.convergence(SVC(C=10), X, y, ax=axes[1])
    for model in (Perceptron(tol=None, max_iter=20), KernelPerceptron(gamma=10, max_iter=20)):
        plot.mistakes(model.fit(X, y), ax=axes[2], label=type(model).__name__)
    axes[2].legend()
    plot.search_scores(SVCCV().fit(X, y), ax=axes[3])
    X, y = (part[:300] for part in load_digits(return_X_y=True))
    plot.gram_matrix("rbf", X, y, gamma=5e-4, ax=axes[4])
    for kernel in ("rbf", "linear", "sigmoid"):
        plot.spectrum(kernel, X / 16, ax=axes[5], label=kernel)
    names = "decision_boundary convergence mistakes search_scores gram_matrix spectrum"
    for ax, name in zip(axes, names.split(), strict=True):
        ax.set_title(name)
    return figure


def chart():
    """From the first table of benchmarks.md."""
    table = (HERE / "benchmarks.md").read_text("utf-8").split("Geometric mean")[0]
    cases = sorted(
        (float(ratio), name) for name, ratio in re.findall(r"^\| (.+?) \| ([\d.]+) \|", table, re.M)
    )
    ratios, names = zip(*cases, strict=True)
    figure = Figure((7, 3.8), layout="constrained")
    ax = figure.subplots()
    ax.bar_label(ax.barh(names, ratios), fmt="%.1f", padding=3)
    ax.axvline(1, color="k", linewidth=0.8)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("times faster than the faster of scikit-learn and scikit-learn-intelex")
    ax.set_title(f"SVC.fit on two cores: geometric mean {np.exp(np.log(ratios).mean()):.1f}")
    return figure


if __name__ == "__main__":
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fastkernel"})
    gallery().savefig(HERE / "gallery.png", dpi=80, metadata={"Software": None})
    chart().savefig(HERE / "speed.svg", metadata={"Date": None, "Creator": None})
