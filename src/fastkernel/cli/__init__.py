"""The `fastkernel` command: `train` and `predict`, in place of LIBSVM's tools."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ._arguments import parse

INTERRUPTED = 130


def _say(kind: str, message: Any) -> None:
    print(f"fastkernel: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. A failure is one line on standard error."""
    try:
        options = parse(sys.argv[1:] if arguments is None else arguments)
        with warnings.catch_warnings(action="default"):
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            import_module(f"._{options.command}", __name__).run(options)
    except KeyboardInterrupt:
        return INTERRUPTED
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except (MemoryError, ValueError) as error:
        _say("error", str(error) or "out of memory")
    else:
        return 0
    return 1
