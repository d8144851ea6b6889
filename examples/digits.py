"""Train an SVM on the handwritten digits that ship with scikit-learn, and score it."""

from time import perf_counter

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastkernel

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
model = fastkernel.SVC(C=10)

started = perf_counter()
model.fit(X_train, y_train)
seconds = perf_counter() - started

fastkernel.show_config()
print(f"\nfitted {len(y_train)} rows of {len(model.classes_)} classes in {seconds * 1e3:.0f} ms")
print(f"support vectors: {len(model.support_)}")
print(f"largest KKT gap: {model.kkt_gap_.max():.1e} (tol is {model.tol:g})")
print(f"test accuracy: {model.score(X_test, y_test):.1%}")
