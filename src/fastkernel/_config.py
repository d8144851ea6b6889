"""What fastkernel is running on."""

import platform
from importlib.metadata import version

from . import __version__
from ._core import backend, thread_count


def show_config() -> None:
    """Print the backend, the instruction set and the default number of threads."""
    facts = {
        "fastkernel": __version__,
        "backend": backend.active.name,
        "instruction set": backend.active.instruction_set or "none",
        "threads": thread_count(),
        "platform": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    } | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    for name, fact in facts.items():
        print(f"{name}: {fact}")
