"""Writes api.md from the docstrings: `make docs`."""

import inspect
import re
from importlib import import_module
from pathlib import Path

MODULES = "svm linear perceptron ridge gaussian_process decomposition cluster filters"
MODULES += " approximation kernels io serving dask plot"
HEAD = """# API reference

`make docs` writes this page from the docstrings. Every name but those of `serving`, `dask` and
`plot` can also be imported from `fastkernel` itself. Methods that come unchanged from
scikit-learn's base classes, such as `score` and `get_params`, are not listed.
"""


def signature(subject):
    own = inspect.signature(subject)
    parameters = [p.replace(annotation=p.empty) for p in own.parameters.values()]
    parameters = [p for p in parameters if p.name != "self"]
    return str(own.replace(parameters=parameters, return_annotation=own.empty))


def markdown(doc):
    """NumPy's sections become lists."""
    lines, listing = [], False
    for line in re.sub(r"(\w+)\n-{3,}\n", r"**\1**\n", doc).splitlines():
        if line.startswith("**") and line.endswith("**"):
            lines, listing = [*lines, line, ""], True
        elif listing and line.startswith(" "):
            lines[-1] += " " + line.strip()
        elif listing and lines[-1].endswith(",`:"):
            lines[-1] = f"{lines[-1][:-2]} {line}`:"
        elif listing and line:
            names, _, kind = line.partition(" : ")
            lines.append(f"- `{names}`" + f" ({kind})" * bool(kind) + ":")
        else:
            lines, listing = [*lines, line], False
    return re.sub(r":$(?=\n- |\n\n|\Z)", "", "\n".join(lines), flags=re.M)


def members(kind):
    """The public methods and properties that fastkernel's own classes define and describe."""
    found = {}
    for base in reversed(kind.__mro__):
        for name, member in vars(base).items() if base.__module__.startswith("fastkernel") else ():
            member = getattr(member, "fn", member)  # inside scikit-learn's available_if
            described = isinstance(member, property) or inspect.isfunction(member)
            if described and not name.startswith("_") and member.__doc__ and name != "steps":
                call = "" if isinstance(member, property) else signature(member)
                found[name] = f"- `{name}{call}`: {' '.join(member.__doc__.split())}"
    return [found[name] for name in sorted(found)]


def entry(name, subject):
    parts = [f"### {name}", f"`{name}{signature(subject)}`", markdown(inspect.getdoc(subject))]
    if inspect.isclass(subject) and (listed := members(subject)):
        parts += ["**Methods**", "\n".join(listed)]
    return parts


def page():
    parts = [HEAD.rstrip()]
    for module in (import_module(f"fastkernel.{name}") for name in MODULES.split()):
        parts += [f"## {module.__name__}", inspect.getdoc(module)]
        for name in ["load"] if module.__name__.endswith("serving") else module.__all__:
            parts += entry(name, getattr(module, name))
    parts += ["## fastkernel", *entry("show_config", import_module("fastkernel").show_config)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
