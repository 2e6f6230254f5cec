"""An uncompressed `.npz` with no pickle: arrays, and a header that gives their format and names."""

import contextlib
import json
import math
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .files import atomic_write
from .serializable import check_format

Arrays = dict[str, NDArray[Any]]


def _check_members(archive: zipfile.ZipFile, file_size: int) -> None:
    """Check that the members are intact, and that they need no more memory than `file_size`."""
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it is compressed, but the format is an uncompressed .npz")
    if (total_size := sum(member.file_size for member in members)) > file_size:
        raise ValueError(f"its members declare {total_size:,} bytes, but it has {file_size:,}")
    # Before any array header is parsed, because NumPy would reach the checksum only afterward.
    if archive.testzip():
        raise ValueError("a checksum is wrong")
    for member in members:
        with archive.open(member) as stream:
            if np.lib.format.read_magic(stream) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            else:
                shape, _, dtype = np.lib.format.read_array_header_2_0(stream)
            # NumPy allocates the whole array before it reads the data.
            if math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
                raise ValueError(f"the size of {member.filename} does not match its shape {shape}")


@dataclass(frozen=True)
class Archive:
    """A versioned file. Its errors name `kind`, such as "checkpoint", and end with `hint`."""

    path: str | os.PathLike[str]
    kind: str
    format: int
    hint: str
    foreign_key: str  # a header key of the other archive kind, which has its own format numbers

    def write(self, header: dict[str, Any], arrays: Arrays) -> None:
        text = json.dumps({"format": self.format, **header, "arrays": sorted(arrays)})
        members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
        with atomic_write(self.path) as file:
            np.savez(file, **members)

    def read(self) -> tuple[dict[str, Any], Arrays]:
        with open(os.fspath(self.path), "rb") as file:
            with self.translate_errors():
                with zipfile.ZipFile(file) as archive:
                    _check_members(archive, os.fstat(file.fileno()).st_size)
                members = np.lib.npyio.NpzFile(file, allow_pickle=False)
                header = json.loads(members["header"].tobytes())
                if self.foreign_key in header:
                    raise ValueError(f"its header has the key {self.foreign_key!r}")
                if not (isinstance(header["format"], int) and header["format"] >= 1):
                    raise ValueError(f"its format is {header['format']!r}")
            check_format(header["format"], self.format, f"{self.kind} {self.path}")
            with self.translate_errors():
                if sorted(members) != sorted(["header", *header["arrays"]]):
                    raise ValueError("its arrays do not match its header")
                return header, {name: members[name] for name in header["arrays"]}

    @contextlib.contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert an exception from decoding the contents to a ValueError that names the file."""
        try:
            yield
        except ImportError, MemoryError:
            raise
        except Exception as error:  # corrupt data can raise almost any exception type
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{self.kind} {self.path} is damaged, or is not a {self.kind} ({cause}). "
                f"{self.hint}"
            ) from error
