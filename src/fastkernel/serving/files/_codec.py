"""Between a model and its file. Every JSON object is {tag: contents}, and no tag runs any code."""

import math
import os
import zipfile
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import __version__
from ..._core import Array
from ...kernels._data import MAX_FEATURES, is_sparse
from ._archive import KINDS, Archive, FilePath, write_archive
from ._records import OPERATORS, build, require, require_runs, take_apart
from ._schema import Saved, check

FORMAT, VERSION = "fastkernel model", 1
MOST_MATRICES = 12


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.numbers: dict[int, int] = {}  # by id, so that a shared array is written once

    def _array(self, array: Array) -> int:
        if id(array) not in self.numbers:
            self.numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return self.numbers[id(array)]

    def _named(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value, name) for name, value in values.items()}

    def encode(self, value: Any, name: str) -> Any:
        def each(items: Any) -> list[Any]:
            return [self.encode(item, name) for item in items]

        if isinstance(value, (np.ndarray, np.generic)) and value.dtype.kind in KINDS:
            tag = "array" if isinstance(value, np.ndarray) else "scalar"
            return {tag: self._array(np.asarray(value))}
        if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
            return {"objects": each(value)}
        if value is None or isinstance(value, (int, str)):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"float": repr(value)}
        if isinstance(value, Saved):
            parts = [named and self._named(named) for named in (value.parameters, value.attributes)]
            return {"object": [value.name, *parts]}
        if record := take_apart(value):
            return {"record": [record[0], self._named(record[1])]}
        if isinstance(value, (list, tuple, range)):
            return {"tuple": each(value)} if isinstance(value, tuple) else each(value)
        if isinstance(value, dict):
            return {"dict": [each(item) for item in value.items()]}
        if isinstance(value, np.random.RandomState):
            return {"random_state": each(value.get_state())}
        if is_sparse(value):
            rows = value.tocsr(copy=not getattr(value, "has_canonical_format", True))
            rows.sum_duplicates()
            tag = "csr_matrix" if type(value).__name__.endswith("matrix") else "csr_array"
            return {tag: each([rows.data, rows.indices, rows.indptr, int(rows.shape[1])])}
        if hasattr(value, "to_numpy"):  # a Series, as a parameter
            return self.encode(value.to_numpy(), name)
        raise ValueError(
            f"A model file cannot hold {name}={value!r:.80}, only plain data. If prediction does "
            "not need it, reset it with set_params; otherwise use pickle or joblib."
        )


def _sparse(tag: str, values: Array, indices: Array, starts: Array, width: int) -> Any:
    from scipy import sparse

    sound = values.ndim == 1 and values.dtype.kind in "biuf" and type(width) is int
    require(sound and 0 <= width <= MAX_FEATURES, "a sparse matrix has an impossible form")
    require_runs(starts, indices, len(values), width, "a sparse matrix")
    matrix = getattr(sparse, tag)((values, indices, starts), (len(starts) - 1, width))
    require(matrix.has_canonical_format, "a sparse matrix has its indices out of order")
    return matrix


class Source:
    """A document's arrays. Many references to one of them must not make many copies."""

    def __init__(self, array: Callable[[int], Array]) -> None:
        self.array, self.matrices = array, 0

    def count_matrix(self) -> None:
        self.matrices += 1
        require(self.matrices <= MOST_MATRICES, "it holds more matrices than any model does")


def _decode(value: Any, source: Source) -> Any:
    def each(items: list[Any]) -> list[Any]:
        return [_decode(item, source) for item in items]

    def named(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each([*values.values()]), strict=True))

    match value:
        case list():
            return each(value)
        case None | int() | float() | str():
            return value
        case {"array": int(number)}:
            return source.array(number)
        case {"scalar": int(number)}:
            return source.array(number).reshape(())[()]
        case {"objects": list(items)}:
            return np.fromiter(each(items), object, len(items))
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(each(items))
        case {"dict": list(items)}:
            return dict(each(items))
        case {"random_state": ["MT19937", keys, int(place), int(cached), float(normal)]}:
            require(0 <= place <= 624, "a random state is out of range")
            generator = np.random.RandomState()
            generator.set_state(("MT19937", _decode(keys, source), place, cached, normal))
            return generator
        case {"csr_array": list(parts)} | {"csr_matrix": list(parts)}:
            source.count_matrix()
            return _sparse("csr_array" if "csr_array" in value else "csr_matrix", *each(parts))
        case {"record": [str(name), dict(parts)]}:
            if name in OPERATORS:
                source.count_matrix()
            return build(name, named(parts))
        case {"object": [str(name), dict(parameters), None]}:
            return Saved(name, named(parameters), None)
        case {"object": [str(name), dict(parameters), dict(attributes)]}:
            check(name, attributes := named(attributes))
            return Saved(name, named(parameters), attributes)
    raise ValueError(f"it holds {str(value)[:60]}, which is not part of the format")


def write(path: FilePath, model: Saved) -> None:
    encoder = Encoder()
    document = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    document["model"] = encoder.encode(model, "model")
    _decode(document["model"], Source(encoder.arrays.__getitem__))  # what is saved must load
    write_archive(path, document, encoder.arrays)


def _read(archive: Archive) -> Saved:
    match archive.document:
        case {"format": str(name), "version": int(version), "model": model} if name == FORMAT:
            newer = f"its format is version {version}, and fastkernel {__version__} reads up to "
            require(1 <= version <= VERSION, f"{newer}{VERSION}. Upgrade fastkernel")
            model = _decode(model, Source(archive.array))
            require(isinstance(model, Saved) and model.attributes, "it holds no estimator")
            return model
    raise ValueError("it is not a fastkernel model")


def damaged(path: FilePath, error: Exception) -> ValueError:
    cause = str(error) if type(error) is ValueError else f"it is damaged ({error!r:.200})"
    if isinstance(error, zipfile.BadZipFile):
        cause = f"it is cut short, corrupt or not a .fkm file ({error})"
    return ValueError(f"Cannot load {os.fspath(path)}: {cause}")


def read(path: FilePath) -> Saved:
    with open(path, "rb") as file:
        try:
            with np.errstate(all="ignore"):
                return _read(Archive(file))
        except MemoryError:
            raise
        except Exception as error:  # whatever a parser makes of the damage
            raise damaged(path, error) from error
