"""The disk cache of compiled kernels.

Numba's own cache ignores edits to a callee in another file, keeps an index that concurrent
writers race on, and raises on a corrupt file. Here each entry is one checksummed file, replaced
atomically and keyed by every input to its compilation, and any failure is a cache miss.
"""

import contextlib
import hashlib
import os
import pickle
import sysconfig
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba import types
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys
from numba.misc.appdirs import AppDirs

from .compiler import CONTEXT
from .host import FEATURE_KEY, TRIPLE, VECTOR_BITS
from .internals import guard_internals
from .sources import MODULES, PRECOMPILED_NAME, compute_hash, compute_module_hash

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_PYTHON_ABI = sysconfig.get_config_var("EXT_SUFFIX")
_TOOLCHAIN = (_PYTHON_ABI, numba.__version__, llvmlite.__version__, config.USING_SVML)
_TARGET = (TRIPLE, FEATURE_KEY, VECTOR_BITS)
_PRECOMPILED_DIRECTORY = Path(__file__).with_name(PRECOMPILED_NAME)  # filled in a platform wheel


def _list_directories(source: Path) -> list[Path]:
    """Return Numba's cache directories for a source file, in order of preference."""
    name = f"fastclust-{compute_hash(str(source.parent))}"
    if config.CACHE_DIR:
        return [Path(config.CACHE_DIR, name)]
    return [source.parent / "__pycache__", Path(AppDirs("numba", False).user_cache_dir, name)]


def _write_entry(path: Path, payload: bytes) -> None:
    """Write one entry atomically, and delete its directory's entries from other sources."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(f".{uuid.uuid4().hex}.kernel")
    try:
        temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
        os.replace(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)
    current_hashes = tuple(map(compute_module_hash, MODULES))
    for entry in path.parent.glob("*.kernel"):
        if not entry.name.startswith(current_hashes):
            entry.unlink(missing_ok=True)


def _describe_records(argument_types: Iterable[Any]) -> Iterator[object]:
    """Yield the layout of each named tuple, whose module the kernel may not import."""
    for argument_type in argument_types:
        if isinstance(argument_type, types.BaseNamedTuple):
            yield argument_type.instance_class, argument_type.fields
        if isinstance(argument_type, types.BaseTuple):
            yield from _describe_records(argument_type.types)


class KernelCache(caching.NullCache):
    """The entries of one function. All directories are read; the first writable one is written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _list_paths(self, signature: Any) -> list[Path]:
        function = self._function
        options = (config.BOUNDSCHECK, repr(config.OPT), config.DEBUGINFO_DEFAULT)
        records = list(_describe_records(signature))
        variant = compute_hash(str(signature), records, _TARGET, _TOOLCHAIN, options)
        name = f"{compute_module_hash(function.__module__)}-{function.__name__}-{variant}.kernel"
        source = Path(function.__code__.co_filename)
        return [directory / name for directory in _list_directories(source)]

    @guard_internals()
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        paths = self._list_paths(sig)
        for path in (_PRECOMPILED_DIRECTORY / paths[0].name, *paths):
            try:
                entry = path.read_bytes()
            except OSError:
                continue
            checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                rtsys.initialize(target_context)
                return compiler.CompileResult._rebuild(CONTEXT, *pickle.loads(payload))
        return None

    @guard_internals()
    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = serialize.dumps(cres._reduce())
        for path in self._list_paths(sig):
            with contextlib.suppress(OSError):
                return _write_entry(path, payload)
