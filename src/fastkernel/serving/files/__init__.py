"""The `.fkm` model file. docs/model-files.md describes the format."""

from ._archive import FilePath, replacing
from ._codec import damaged, read, write
from ._schema import Saved

__all__ = ["FilePath", "Saved", "damaged", "read", "replacing", "write"]
