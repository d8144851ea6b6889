"""LIBSVM's model files."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import IO, Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.validation import check_is_fitted

from .. import svm
from .._checks import check_number
from .._core import Array, Function, Metric
from .._validation import MAX_CLASSES
from ..kernels._computed import ComputedOperator
from ..kernels._data import dense
from ..kernels._supplied import StoredColumns
from ..serving import Sigmoids
from ..serving.files import FilePath
from ._dual import Dual
from ._svmlight import parse_rows, reading, with_width, write_lines

# In the order of svm-train's -s and -t.
TYPES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}
KERNELS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
KEYS = "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB nr_sv"
N_MARKS = 10
CANCELLED = 1e10  # terms this large leave a score with an error of a millionth


class Header:
    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self.words: dict[str, list[str]] = {}
        for number, line in lines:
            key, *words = line.split() or [""]
            if key == "SV":
                return
            if key in self.words or key not in ("", "prob_density_marks", *KEYS.split()):
                raise ValueError(f"line {number} is not part of a LIBSVM model: {line[:50]!r}")
            self.words |= {key: words} if key else {}
        raise ValueError("it ends before its support vectors")

    def values(self, key: str, count: int) -> list[str]:
        if len(words := self.words.get(key, [])) != count:
            raise ValueError(f"{key} should have {count} value(s), but has {len(words)}")
        return words

    def choice(self, key: str, options: dict[str, Any]) -> str:
        if (word := self.values(key, 1)[0]) not in options:
            raise ValueError(f"{key} is {word!r}, and not one of {', '.join(options)}")
        return word

    def numbers(self, key: str, count: int) -> Array:
        return _numbers(self.values(key, count), key)

    def whole(self, key: str, count: int, least: int, most: int = 2**31 - 1) -> Array:
        numbers = self.numbers(key, count)
        if (numbers % 1).any() or numbers.min() < least or numbers.max() > most:
            raise ValueError(f"{key} must be whole, from {least} to {most}")
        return numbers.astype(np.int64)


def _numbers(words: list[str], name: str) -> Array:
    try:
        if np.isfinite(numbers := np.array(words, np.float64)).all():
            return numbers
    except ValueError:
        pass
    raise ValueError(f"{name} should hold finite numbers, but has {' '.join(words)[:50]!r}")


def _read_vectors(lines: Iterator[tuple[int, str]], n: int, height: int) -> tuple[Any, Array]:
    coef, rest = [], []
    for number, line in lines:
        if words := line.split(maxsplit=height):
            if not line.endswith("\n") or len(words) < height:
                raise ValueError(
                    f"it seems cut off in line {number}. If not, end that line with a newline"
                )
            coef.append(_numbers(words[:height], f"line {number}"))
            rest.append((number, "0 " + "".join(words[height:])))
    if len(coef) != n:
        raise ValueError(f"total_sv is {n}, but there are {len(coef)} support vectors")
    vectors = parse_rows(rest)[0] if n else csr_array((0, 1))
    return vectors, np.reshape(coef, (n, height)).T


def _read_dual(header: Header, lines: Iterator[tuple[int, str]], classifies: bool) -> Dual:
    k = int(header.whole("nr_class", 1, 2, MAX_CLASSES if classifies else 2)[0])
    n, pairs = int(header.whole("total_sv", 1, 0)[0]), k * (k - 1) // 2
    intercept, (vectors, coef) = -header.numbers("rho", pairs), _read_vectors(lines, n, k - 1)
    dual = Dual(vectors, np.arange(n), coef, intercept, np.array([n]))
    if classifies:
        dual.labels, dual.counts = header.whole("label", k, -(2**31)), header.whole("nr_sv", k, 0)
        if len(set(dual.labels)) < k:
            raise ValueError("a label is repeated")
        if dual.counts.sum() != n:
            raise ValueError(f"nr_sv adds up to {dual.counts.sum()}, but total_sv is {n}")
        if header.words.keys() & {"probA", "probB"}:
            dual.sigmoids = Sigmoids(*(-header.numbers(key, pairs) for key in ("probA", "probB")))
    return dual


def _read(file: IO[str], n_features: int | None, zero_based: bool) -> Any:
    header = Header(lines := enumerate(file, 1))
    name, kernel = TYPES[header.choice("svm_type", TYPES)], header.choice("kernel_type", KERNELS)
    parameters: dict[str, Any] = {key: float(header.numbers(key, 1)[0]) for key in KERNELS[kernel]}
    parameters["kernel"] = "poly" if kernel == "polynomial" else kernel
    if "degree" in parameters:
        parameters["degree"] = int(header.whole("degree", 1, 0)[0])
    dual, first = _read_dual(header, lines, "SVC" in name), 1
    if kernel == "precomputed":
        serials = dual.vectors[:, [0]].toarray()[:, 0]
        if (
            dual.vectors.shape[1] > 1
            or ((serials % 1 != 0) | (serials < 1) | (serials >= 2**31)).any()
        ):
            raise ValueError("each vector of a precomputed kernel must be 0:serial number")
        dual.vectors, dual.support = None, serials.astype(np.intp) - 1
        width = int(serials.max(initial=1))
    else:
        first = int(dual.vectors.indices.min(initial=not zero_based))
        dual.vectors = with_width(dual.vectors[:, first:], n_features or 1)
        width = dual.vectors.shape[1]
    if width > (n_features or width):
        raise ValueError(f"its vectors have {width} features, more than n_features={n_features}")
    parameters |= {"probability": True} if dual.sigmoids else {}
    model = dual.estimator(name, parameters, parameters.get("gamma", 0.0), n_features or width)
    model.first_index_ = first
    if "SVR" in name and "probA" in header.words:
        model.noise_scale_ = float(header.numbers("probA", 1)[0])
    if name == "OneClassSVM" and "prob_density_marks" in header.words:
        model.density_marks_ = header.numbers("prob_density_marks", N_MARKS)
    return model


def read_libsvm(path: FilePath, n_features: int | None = None, *, zero_based: bool = False) -> Any:
    """The estimator in a LIBSVM model file, which predicts as `svm-predict` does.

    The file does not say how many features the data has, so pass `n_features` if the last of them
    may be zero in every support vector. For a precomputed kernel, it is the training rows.
    The first column is index 1, unless `zero_based` is set or a vector uses index 0.
    """
    check_number(
        "n_features", n_features, at_least=1, at_most=2**31 - 1, integer=True, optional=True
    )
    with reading(path) as file:
        return _read(file, n_features, zero_based)


def _kernel_lines(basis: Any) -> dict[str, Any]:
    if isinstance(basis, StoredColumns):
        return {"kernel_type": "precomputed"}
    match basis.steps if isinstance(basis, ComputedOperator) else None:
        case [(Function.POWER, Metric.DOT, 1, 0, 1)]:
            return {"kernel_type": "linear"}
        case [(Function.POWER, Metric.DOT, a, b, c)] if c % 1 == 0:
            return {"kernel_type": "polynomial", "degree": c, "gamma": a, "coef0": b}
        case [(Function.TANH, Metric.DOT, a, b, _)]:
            return {"kernel_type": "sigmoid", "gamma": a, "coef0": b}
        case [(Function.EXP, Metric.SQUARED, a, _, _)]:
            return {"kernel_type": "rbf", "gamma": -a}
    raise ValueError(f"LIBSVM has only these kernels: {', '.join(KERNELS)}. Use fastkernel.save.")


def _without_cancellation(model: Any) -> Dual:
    """Far from the origin, the sum over a linear model's vectors cancels, so each w stands in."""
    dual = Dual.of(model)
    if _kernel_lines(model._expansion.basis)["kernel_type"] != "linear" or not len(dual.support):
        return dual
    if np.abs(dual.coef).sum() * abs(dual.vectors).max() ** 2 < CANCELLED:
        return dual
    w, k = model._sign * dense(model.coef_), len(dual.coef) + 1
    first, second = np.triu_indices(k, 1)
    coef = 1.0 * (np.arange(k - 1)[:, None] == second - 1)
    counts = np.bincount(first, minlength=len(dual.counts))
    return replace(dual, vectors=w, support=np.arange(len(w)), coef=coef, counts=counts)


def in_libsvm_order(model: Any, dual: Dual) -> Dual:
    if dual.labels is None:
        return dual
    dual.sigmoids = model._model.sigmoids
    return dual if model._model.order is None else dual.reordered(model._model.order)


def _text(values: Any) -> str:
    """The shortest digits that give the same float64."""
    words = (repr(float(value) + 0).removesuffix(".0") for value in np.ravel(values).tolist())
    return values if isinstance(values, str) else " ".join(words)


def _vector_lines(dual: Dual, first: int) -> Iterator[str]:
    if dual.vectors is None:
        entries, starts = (
            [f"0:{row + 1} " for row in dual.support],
            np.arange(len(dual.support) + 1),
        )
    else:
        rows = csr_array(dual.vectors, dtype=np.float64).sorted_indices()
        pairs = zip(
            (rows.indices.astype(np.int64) + first).tolist(), rows.data.tolist(), strict=True
        )
        entries, starts = [f"{index}:{value!r} " for index, value in pairs], rows.indptr
    for coef, (start, end) in zip(dual.coef.T.tolist(), pairwise(starts.tolist()), strict=True):
        yield (" ".join(map(repr, coef)) + " " + "".join(entries[start:end])).replace(".0 ", " ")


def write_libsvm(model: Any, path: FilePath, *, zero_based: bool = False) -> None:
    """Write a fitted kernel SVM as a LIBSVM model file. Classes must be whole numbers.

    The first column is index 1, unless `zero_based` is set or the model came from such a file.
    """
    model = getattr(model, "best_estimator_", model)
    kinds = [kind for kind, name in TYPES.items() if isinstance(model, getattr(svm, name))]
    if not kinds:
        raise TypeError(
            f"write_libsvm takes fastkernel's {', '.join(TYPES.values())}, not {model!r}"
        )
    check_is_fitted(model)
    header = {"svm_type": kinds[0], **_kernel_lines(model._expansion.basis)}
    dual = in_libsvm_order(model, _without_cancellation(model))
    header |= {
        "nr_class": len(dual.coef) + 1,
        "total_sv": len(dual.support),
        "rho": -dual.intercept,
    }
    if dual.labels is not None:
        labels = np.array(dual.labels.tolist())
        if labels.dtype.kind not in "biuf" or np.abs(labels * 1.0).max() >= 2**31:
            raise ValueError(f"LIBSVM's labels are 32-bit integers, but the classes are {labels}")
        header["label"] = labels
    header |= {
        "probA": -dual.sigmoids.slopes if dual.sigmoids else getattr(model, "noise_scale_", None),
        "probB": dual.sigmoids and -dual.sigmoids.offsets,
        "prob_density_marks": getattr(model, "density_marks_", None),
        "nr_sv": None if dual.labels is None else dual.counts,
    }
    lines = [f"{key} {_text(value)}" for key, value in header.items() if value is not None]
    first = 0 if zero_based else getattr(model, "first_index_", 1)
    write_lines(path, chain(lines, ["SV"], _vector_lines(dual, first)))
