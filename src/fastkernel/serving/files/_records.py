"""The package's own objects that a file may hold. Each is checked before the engine can see it."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ... import kernels
from ..._core import Array, Function, Metric, Step, Weights
from ..._core.online import Field, Learners
from ...kernels._computed import ComputedOperator, bind_steps
from ...kernels._data import check_finite, is_sparse, to_matrix
from ...kernels._operator import Operator
from ...kernels._supplied import CallableOperator, StoredColumns, StoredOperator
from .._expansion import Expansion
from .._one_against_one import OneAgainstOne

# Records that are saved as their fields, and their modules. Some would be slow to import.
PLAIN = {
    **{name: "kernels" for name in kernels.__all__ if isinstance(getattr(kernels, name), type)},
    **dict.fromkeys(
        ("Constant", "Computed", "Added", "Multiplied", "Raised"), "solvers.covariance"
    ),
    **dict.fromkeys(("Expansion", "OneAgainstOne", "Sigmoids"), "serving"),
    "Step": "_core",
    "Weights": "_core",
    "Learners": "_core.online",
    "Perceptrons": "solvers.perceptron",
    "LeastSquares": "solvers.filters",
}
MAX_STEPS = 10_000


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _require_array(value: Any, dtype: Any, ndim: int, name: str) -> None:
    sound = isinstance(value, np.ndarray) and value.dtype == dtype and value.ndim == ndim
    require(sound, f"{name} is not a {ndim}-D array of {np.dtype(dtype)}")
    check_finite(value, name)


def require_runs(starts: Array, places: Array, size: int, width: int, name: str) -> None:
    """The structure of a CSR matrix with `size` values."""
    whole = all(part.ndim == 1 and part.dtype.kind == "i" for part in (starts, places))
    whole = whole and len(starts) > 0 and starts[0] == 0 and starts[-1] == len(places) == size
    require(
        whole and (starts[1:] >= starts[:-1]).all(), f"the rows of {name} do not fit its values"
    )
    require(
        not size or 0 <= places.min() <= places.max() < width, f"{name} has an index out of range"
    )


def _check_step(step: Step) -> None:
    function, metric, a, b, c = Function(step.function), Metric(step.metric), *step[2:]
    sound = all(map(math.isfinite, (a, b, c)))
    if function >= Function.EXP:
        sound &= metric >= Metric.SQUARED and (a <= 0 if function == Function.EXP else a >= 0)
    sound &= metric != Metric.EXPANDED_SQUARED and 0 <= c <= 1e9
    require(sound, f"the kernel has an impossible step, {step}")


def _check_expansion(model: Expansion) -> None:
    require(isinstance(model.basis, Operator) and not model.basis.stored, "the basis is missing")
    require(isinstance(model.weights, Weights), "the weights are missing")
    (values, outputs, starts, k), n = model.weights, model.basis.shape[0]
    _require_array(model.intercept, np.float64, 1, "the intercept")
    _require_array(values, np.float64, 1, "the weights")
    require(type(k) is int and k == len(model.intercept), "weights and intercepts differ in number")
    if outputs is None and starts is None:
        require(len(values) == n * k, f"there are {len(values)} weights for {n} vectors")
        return
    _require_array(outputs, np.int32, 1, "the weights' outputs")
    _require_array(starts, np.int64, 1, "the weights' starts")
    assert outputs is not None
    assert starts is not None
    require(len(starts) == n + 1, f"there are {len(starts) - 1} rows of weights for {n} vectors")
    require_runs(starts, outputs, len(values), k, "the weights")


def _check_classifier(model: OneAgainstOne) -> None:
    require(isinstance(model.expansion, Expansion), "the classifier has no expansion")
    require(isinstance(model.classes, np.ndarray) and model.classes.ndim == 1, "no classes")
    k, pairs = len(model.classes), len(model.expansion.intercept)
    require(0 < pairs == k * (k - 1) // 2, f"there are {pairs} pairs for {k} classes")
    require(len(set(model.classes.tolist())) == k, "a class is repeated")
    require(model.sigmoids is not None or not model.by_probability, "probabilities are missing")
    for part in (model.sigmoids.slopes, model.sigmoids.offsets) if model.sigmoids else ():
        _require_array(part, np.float64, 1, "a sigmoid")
        require(len(part) == pairs, f"there are {len(part)} sigmoids for {pairs} pairs")
    if model.order is not None:
        _require_array(model.order, np.int64, 1, "the classes' order")
        require(np.array_equal(np.sort(model.order), np.arange(k)), "the classes' order is wrong")


def _check_learners(learners: Learners) -> None:
    _require_array(learners.weights, np.float64, 2, "the weights")
    pending = learners.table[:, [Field.SCALE, Field.SCALE_SUM]] != [1, 0]
    require(not pending.any(), "the learners were saved in the middle of a step")


def is_covariance(value: Any) -> bool:
    return PLAIN.get(type(value).__name__) == "solvers.covariance"


def _check_covariance(node: Any) -> None:
    for name, value in vars(node).items():
        if name in ("first", "second", "base"):
            require(is_covariance(value), "the covariance has a part missing")
        elif name == "step":
            require(isinstance(value, Step) and value.function >= Function.POWER, "no kernel step")
        elif name == "scales" and value is not None:
            _require_array(value, np.float64, 1, "the length scales")
        elif name != "scales":
            require(math.isfinite(value), f"the covariance's {name} is not finite")


def _checked_rows(rows: Any) -> Any:
    matrix = (isinstance(rows, np.ndarray) or is_sparse(rows)) and rows.ndim == 2
    require(matrix and rows.shape[1] and rows.dtype.kind in "biuf", "the vectors are no matrix")
    check_finite(rows.data if is_sparse(rows) else rows, "a vector")
    return rows


def _kernel_rows(steps: list[Step], rows: Any) -> Operator:
    require(len(steps) <= MAX_STEPS and all(isinstance(s, Step) for s in steps), "no kernel steps")
    depths = np.cumsum([0] + [(-1, -1, 0, 1)[min(step.function, 3)] for step in steps])
    require(depths[-1] == 1 and depths[1:].min() > 0, "the kernel's steps do not make one kernel")
    require(_checked_rows(rows).dtype == np.float64, "the vectors are not float64")
    operator = bind_steps(steps, rows)
    if operator.shape[0]:
        operator.check("a vector")
    return operator


def _covariance_rows(covariance: Any, rows: Any) -> Operator:
    nodes, rows = [covariance], _checked_rows(rows)
    require(is_covariance(covariance), "the covariance is missing")
    for node in nodes:
        nodes += filter(is_covariance, vars(node).values())
        scales = getattr(node, "scales", None)
        require(scales is None or len(scales) == rows.shape[1], "length scales do not fit the rows")
    return CallableOperator(covariance, rows)


def _columns(kept: Array, n_training: int) -> Operator:
    sound = type(n_training) is int and 0 < n_training < 2**31
    require(sound, "the number of training rows is impossible")
    require_runs(np.array([0, len(kept)]), kept, len(kept), n_training, "the list of columns")
    return StoredColumns(kept.astype(np.intp), n_training)


def _matrix(values: Array) -> Operator:
    _require_array(values, np.float64, 2, "the kernel matrix")
    require(values.shape[0] == values.shape[1], "the kernel matrix is not square")
    return StoredOperator(np.ascontiguousarray(values), 1)


OPERATORS: dict[str, Callable[..., Operator]] = {
    "KernelRows": _kernel_rows,
    "CovarianceRows": _covariance_rows,
    "Columns": _columns,
    "Matrix": _matrix,
}
CHECKS: dict[str, Callable[[Any], None]] = {
    "Step": _check_step,
    "Expansion": _check_expansion,
    "OneAgainstOne": _check_classifier,
    "Learners": _check_learners,
}


def _class_of(name: str) -> Any:
    return getattr(import_module("..." + PLAIN[name], __package__), name)


def build(name: str, parts: dict[str, Any]) -> Any:
    if name in OPERATORS:
        return OPERATORS[name](**parts)
    require(name in PLAIN, f"it holds a {name}, which is not part of the format")
    record = _class_of(name)(**parts)
    if check := _check_covariance if is_covariance(record) else CHECKS.get(name):
        check(record)
    return record


def take_apart(value: Any) -> tuple[str, dict[str, Any]] | None:
    """The arguments of `build`, if the value is a record."""
    if isinstance(value, ComputedOperator):
        return "KernelRows", {"steps": value.steps, "rows": to_matrix(value.left)}
    if isinstance(value, CallableOperator):
        return "CovarianceRows", {"covariance": value.function, "rows": value.left}
    if isinstance(value, StoredColumns):
        return "Columns", {"kept": value.kept, "n_training": int(value.n_training)}
    if isinstance(value, StoredOperator):
        return "Matrix", {"values": value.matrix}
    if (name := type(value).__name__) not in PLAIN or type(value) is not _class_of(name):
        return None
    names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
    return name, {field: getattr(value, field) for field in names}


def extent(operator: Operator) -> tuple[int, int]:
    """Its number of rows, and the number of columns that X must have."""
    if isinstance(operator, ComputedOperator):
        return operator.shape[0], operator.left.n_features
    if isinstance(operator, CallableOperator):
        return operator.left.shape
    return operator.shape[0], getattr(operator, "n_training", operator.shape[0])
