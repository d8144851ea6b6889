"""A ZIP archive, which has checksums, of one JSON document and numbered NumPy arrays."""

import json
import math
import os
import secrets
import stat
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.lib import format as npy

from ..._core import Array

FilePath: TypeAlias = str | os.PathLike[str]

DOCUMENT = "model.json"
KINDS = "biufUSMm"  # of dtypes: nothing that needs a pickle
LONGEST_AXIS = 2**31 - 1


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is whole and on disk, or else never."""
    descriptor = {"/dev/stdout": 1, "/dev/stderr": 2}.get(os.fspath(path))  # it may lead to a log
    if descriptor or (os.path.exists(path) and not os.path.isfile(path)):  # a pipe or a device
        with open(descriptor or path, "wb", closefd=not descriptor) as stream:
            yield stream
        return
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".{secrets.token_hex(8)}.partial")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def write_archive(path: FilePath, document: Any, arrays: list[Array]) -> None:
    text = json.dumps(document, allow_nan=False)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DOCUMENT), text)
        for number, array in enumerate(arrays):
            name = zipfile.ZipInfo(f"{number}.npy")
            with archive.open(name, "w", force_zip64=array.nbytes > 2**30) as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


class Archive:
    """Nothing that it allocates is larger than the file."""

    def __init__(self, file: IO[bytes]) -> None:
        file = file if file.seekable() else BytesIO(file.read())
        self.zip, self.arrays = zipfile.ZipFile(file), dict[int, Array]()
        members = self.zip.infolist()
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise ValueError("it has been compressed")
        claimed = sum(max(member.file_size, member.compress_size) for member in members)
        if claimed > file.seek(0, os.SEEK_END):
            raise ValueError(f"it claims to hold {claimed:,} bytes, which is more than its size")
        self.document = json.loads(self.zip.read(DOCUMENT))

    def array(self, number: int) -> Array:
        if number not in self.arrays:
            with self.zip.open(info := self.zip.getinfo(f"{number}.npy")) as member:
                npy.read_magic(member)
                shape, _, dtype = npy.read_array_header_1_0(member)
                if dtype.kind not in KINDS or not dtype.itemsize:
                    raise ValueError(f"array {number} has the type {dtype}, which is not allowed")
                sane = all(0 <= length <= LONGEST_AXIS for length in shape)
                if not sane or math.prod(shape) * dtype.itemsize != info.file_size - member.tell():
                    raise ValueError(f"array {number} claims the shape {shape}, against its size")
            with self.zip.open(info) as member:
                array = npy.read_array(member, allow_pickle=False)
                member.read()  # the checksum is compared at the end
            self.arrays[number] = np.asarray(array, dtype.newbyteorder("="))
        return self.arrays[number]
