"""Text files in LIBSVM's sparse format, through scikit-learn's reader."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.datasets import load_svmlight_file

from .._core import Array
from ..serving.files import FilePath, replacing

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def _opener(path: FilePath) -> Any:
    return OPENERS.get(os.path.splitext(path)[1].lower())


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    """Compressed, if the name says so."""
    opener = _opener(path)
    with replacing(path) as raw, opener(raw, "wb") if opener else nullcontext(raw) as file:
        file.writelines(f"{line}\n".encode() for line in lines)


@contextmanager
def reading(path: FilePath) -> Iterator[IO[str]]:
    """The file's text. A fault in it becomes a ValueError that names the file."""
    with (_opener(path) or open)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            yield file
        except (ValueError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(f"Cannot read {os.fspath(path)}: {error}") from None


class _Counted(io.BufferedIOBase):
    """A file as scikit-learn's reader takes it, which remembers the line that it is at."""

    def __init__(self, lines: Iterable[tuple[int, str]]) -> None:
        self.lines, self.number, self.line = lines, 0, ""

    def __iter__(self) -> Iterator[bytes]:
        for number, line in self.lines:
            self.number, self.line = number, line
            yield line.encode()


def parse_rows(lines: Iterable[tuple[int, str]]) -> tuple[Any, Array]:
    """From numbered lines to X, whose column j holds the values of index j, and the labels."""
    source = _Counted(lines)
    try:
        X, y = load_svmlight_file(source, zero_based=True)
    except (ValueError, OverflowError) as error:
        if not source.number:
            raise
        wanted = "'label index:value ...'" + " with rising indices" * ("sorted" in str(error))
        start = source.line.strip()[:50]
        raise ValueError(
            f"line {source.number} is not in LIBSVM's format, {wanted}: {start!r}"
        ) from None
    return csr_array(X), y


def read_data(path: FilePath) -> tuple[Any, Array]:
    with reading(path) as file:
        X, y = parse_rows(enumerate(file, 1))
        if not len(y):
            raise ValueError("it has no rows")
        rows = [*np.flatnonzero(~np.isfinite(y))[:1]]
        rows += [*X.indptr.searchsorted(np.flatnonzero(~np.isfinite(X.data))[:1], "right") - 1]
        if rows:
            raise ValueError(f"row {min(rows) + 1} holds NaN or infinity")
    return X, y


def with_width(X: Any, width: int) -> Any:
    """Sparse rows with at least this many columns."""
    X = csr_array(X)
    return csr_array((X.data, X.indices, X.indptr), (X.shape[0], max(width, X.shape[1])))
