"""The perceptrons and SGD, at equal epochs."""

from functools import partial

import numpy as np
import pytest
from sklearn import linear_model

import fastkernel

from .conftest import OURS
from .datasets import CASES, Case, build

EPOCHS = 10
DATA = {
    "binary": {
        "svmguide1": Case("svmguide1", prepare="standardise"),
        "cod_rna": CASES["cod_rna"],
        "a9a": CASES["a9a"],
        "fashion 0 v 6": CASES["fashion 0 v 6"],
        "imdb": Case("imdb", prepare="tfidf"),
    },
    "multiclass": {name: CASES[name] for name in ("letter", "usps", "news20")},
}
KERNEL_CASES = ["cod_rna", "a9a", "letter A-M"]


@pytest.mark.parametrize("learner", ["Perceptron", "SGDClassifier"])
@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in DATA for name in DATA[kind]])
def test_linear(compare, kind, name, learner):
    X, y, X_test, y_test = build(DATA[kind][name])
    models = {
        side: getattr(library, learner)(max_iter=EPOCHS, tol=None, n_jobs=-1, random_state=0)
        for side, library in ((OURS, fastkernel), ("scikit-learn", linear_model))
    }
    calls = {side: partial(model.fit, X, y) for side, model in models.items()}
    checks = compare(f"Online, {kind}: ms (accuracy)", f"{learner}, {name}", calls)
    for side, model in models.items():
        checks[side]["accuracy"] = f"{model.score(X_test, y_test):.1%}"
        assert model.n_iter_ == EPOCHS


def numpy_loop(X, signs, gamma, epochs):
    """The textbook algorithm, with one vectorised kernel evaluation for each row."""
    norms, slots = (X * X).sum(axis=1), {}
    vectors, lengths, coef, bias = np.empty_like(X), np.empty(len(X)), np.zeros(len(X)), 0.0
    for i in list(range(len(X))) * epochs:
        m = len(slots)
        values = np.exp(-gamma * (lengths[:m] + norms[i] - 2 * (vectors[:m] @ X[i])))
        if signs[i] * (coef[:m] @ values + bias) <= 0:
            slot = slots.setdefault(i, m)
            vectors[slot], lengths[slot] = X[i], norms[i]
            coef[slot] += signs[i]
            bias += signs[i]
    return sorted(slots)


@pytest.mark.parametrize("peer", ["a NumPy loop", "gram_matvec"])
@pytest.mark.parametrize("name", KERNEL_CASES)
def test_kernel_perceptron(compare, name, peer):
    X, y, _, _ = build(CASES[name]._replace(rows=20_000))
    gamma, epochs, supports = CASES[name].gamma, 5, []
    model = fastkernel.KernelPerceptron(gamma=gamma, max_iter=epochs, shuffle=False, average=False)
    model.fit(X, y)
    # Each mistake must reach every row's score, except in the last epoch, where half are behind it.
    needed = X[: int(model.mistakes_.sum() - model.mistakes_[-1] / 2)]
    peers = {
        "a NumPy loop": lambda: supports.append(
            numpy_loop(X, np.where(y > 0, 1, -1), gamma, epochs)
        ),
        "gram_matvec": partial(
            fastkernel.gram_matvec, X, needed, np.ones(len(needed)), gamma=gamma
        ),
    }
    calls = {OURS: partial(model.fit, X, y), peer: peers[peer]}
    compare(f"KernelPerceptron against {peer}: ms", name, calls)
    assert all(support == model.support_.tolist() for support in supports)
