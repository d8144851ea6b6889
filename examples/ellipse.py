"""No line separates the inside of an ellipse from the outside. A plane does, on x², xy and y²."""

import numpy as np

from fastkernel import SVC, LinearSVC, Polynomial

X = np.random.default_rng(0).uniform(-2, 2, (1000, 2))
y = (X[:, 0] / 1.8) ** 2 + (X[:, 1] / 1.2) ** 2 < 1
train, test = slice(500), slice(500, None)

line = LinearSVC().fit(X[train], y[train])
print(f"a line gets {line.score(X[test], y[test]):.1%}")

kernel = Polynomial(degree=2, coef0=0)
features = kernel.feature_map(X)
explicit = SVC(kernel="linear", C=100).fit(features[train], y[train])
implicit = SVC(kernel=kernel, C=100).fit(X[train], y[train])
apart = explicit.decision_function(features[test]) - implicit.decision_function(X[test])
print(f"the kernel's scores are within {np.abs(apart).max():.0e} of those on explicit features")
print(f"accuracy: {implicit.score(X[test], y[test]):.1%}")
