"""Accuracy on two moons, as columns of pure noise are added.

Noise swamps the distances on which the RBF kernel rests. In the end it does no better than a line.
"""

import numpy as np
from sklearn.datasets import make_moons
from sklearn.preprocessing import scale

from fastkernel import SVCCV, LinearSVC

moons, y = make_moons(1300, noise=0.15, random_state=0)
for useless in (0, 3, 10, 30, 100, 300):
    X = np.c_[scale(moons), np.random.default_rng(0).normal(size=(len(y), useless))]
    kernel, line = (
        model.fit(X[:300], y[:300]).score(X[300:], y[300:]) for model in (SVCCV(), LinearSVC())
    )
    print(f"{useless:3} useless columns, RBF accuracy: {kernel:.1%}, a line's: {line:.1%}")
