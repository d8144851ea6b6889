"""Imports point down the table in docs/architecture.md."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fastkernel

pytestmark = pytest.mark.native

PACKAGE = Path(fastkernel.__file__).parent
LAYERS = [
    "_core",
    "_checks _config _progress",
    "kernels",
    "solvers",
    "serving",
    "_validation _binding",
    "svm linear perceptron ridge gaussian_process decomposition cluster filters approximation",
    "io plot dask",
    "cli __main__",
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names.split()}
# The lowest layer, or the only part, that may use each.
LIBRARIES = {"sklearn": HEIGHT["_validation"], "joblib": HEIGHT["svm"]}
EXTRAS = {"dask": "dask", "distributed": "dask", "matplotlib": "plot"}


def imports():
    """Pairs of a part of the package, and the pieces of a name that it imports."""
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        package = ".".join(["fastkernel", *parts[:-1]])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))) if parts != ("__init__",) else ():
            if isinstance(node, ast.Import):
                yield from ((parts[0], alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((parts[0], [*module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down_and_make_no_cycle():
    needs = {}
    for part, (top, *rest) in imports():
        target = rest[0] if top == "fastkernel" and rest else None
        if top == "fastkernel" and target not in HEIGHT:  # the package's front page
            assert target == "__version__" or HEIGHT[part] >= HEIGHT["io"], (part, rest)
        elif target and target != part:
            assert HEIGHT[target] <= HEIGHT[part], f"{part} imports {target}"
            needs.setdefault(part, set()).add(target)
    assert set(TopologicalSorter(needs).static_order()) == set(HEIGHT)


def test_heavy_libraries_stay_in_their_layers():
    for part, (top, *_) in imports():
        assert HEIGHT[part] >= LIBRARIES.get(top, 0), f"{part} imports {top}"
        assert EXTRAS.get(top, part) == part, f"{part} imports {top}"
