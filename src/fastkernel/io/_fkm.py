"""Between estimators and `.fkm` files."""

import inspect
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

import fastkernel

from ..serving.files import FilePath, Saved, damaged, read, write
from ..serving.files._schema import SCHEMAS

# A warm start's memory changes only the time. Routing requests configure a meta-estimator.
UNSAVED = ("_memory", "_metadata_request")
# scikit-learn's objects that a parameter can be, which are saved as their own parameters.
THEIRS = {
    "sklearn.gaussian_process.kernels": (
        "ConstantKernel DotProduct Exponentiation Matern Product RBF Sum WhiteKernel"
    ),
    "sklearn.model_selection": (
        "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut LeavePOut "
        "PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold "
        "StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
}


def _their_class(name: str) -> Any:
    modules = [module for module, names in THEIRS.items() if name in names.split()]
    return getattr(import_module(modules[0]), name) if modules else None


def _as_saved(value: Any) -> Any:
    kind, name = type(value), type(value).__name__
    # A model fitted on a cluster is saved as the plain one.
    if name in SCHEMAS and vars(kind).get("_plain", kind) is getattr(fastkernel, name):
        given = value.get_params(deep=False)
        own = {key: item for key, item in vars(value).items() if key not in (*given, *UNSAVED)}
        return Saved(name, _each(_as_saved, given), _each(_as_saved, own))
    if kind is _their_class(name):
        known = getattr(value, "cvargs", {}) | vars(value)
        given = {key: known[key] for key in inspect.signature(kind).parameters}
        return Saved(name, _each(_as_saved, given), None)
    return value


def _revived(value: Any) -> Any:
    if not isinstance(value, Saved):
        return value
    kind = _their_class(value.name) if value.attributes is None else getattr(fastkernel, value.name)
    if kind is None:
        raise ValueError(f"it holds a {value.name}, which is not part of the format")
    if unknown := value.parameters.keys() - inspect.signature(kind).parameters.keys():
        raise ValueError(f"{value.name} has no parameter {min(unknown)}. A newer release may have")
    revived, attributes = kind(**_each(_revived, value.parameters)), value.attributes or {}
    for name in attributes:
        if name in vars(revived) or hasattr(kind, name):
            raise ValueError(f"{value.name} cannot have an attribute {name}")
    vars(revived).update(_each(_revived, attributes))
    return revived


def _each(function: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {key: function(value) for key, value in values.items()}


def save(model: BaseEstimator, path: FilePath) -> None:
    """Write a fitted estimator to a `.fkm` file, which replaces any old one only once it is whole.

    Raises ValueError for a model that holds a function, such as a kernel of your own.
    """
    saved = _as_saved(model)
    if not isinstance(saved, Saved) or saved.attributes is None:
        kind = type(model)
        raise TypeError(
            f"save(model, path) takes fastkernel's own estimators, not a {kind.__module__}."
            f"{kind.__name__}. Use pickle or joblib, or from_sklearn for scikit-learn's SVMs."
        )
    if not any(name.endswith("_") for name in saved.attributes):
        raise NotFittedError(f"This {saved.name} is not fitted, so there is nothing to save")
    write(path, saved)


def load(path: FilePath) -> Any:
    """The estimator in a `.fkm` file. No code from the file is run.

    Raises ValueError for a file that is cut, corrupt, inconsistent or of a newer format.
    """
    saved = read(path)
    try:
        return _revived(saved)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from error
