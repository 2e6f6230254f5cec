"""A hash for each kernel module, which covers its source and that of every module it imports."""

import functools
import hashlib
import re
import uuid
from collections.abc import Iterator
from importlib import resources
from importlib.resources.abc import Traversable
from importlib.util import resolve_name

PRECOMPILED_NAME = "precompiled"

# Much faster than parsing each module. A test compares the two.
_RELATIVE_IMPORT = re.compile(rb"^from (\.[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def compute_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _read_modules(directory: Traversable, package: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the source or bytecode of each module in a directory or zip archive."""
    for entry in directory.iterdir() if directory.is_dir() else ():
        if entry.name.endswith((".py", ".pyc")):
            yield f"{package}.{entry.name.partition('.')[0]}", entry.read_bytes()
        elif entry.is_dir() and entry.name not in ("__pycache__", PRECOMPILED_NAME):
            yield from _read_modules(entry, f"{package}.{entry.name}")


# Read at import, so that it describes the running code even if the files then change.
MODULES = dict(_read_modules(resources.files(__package__), __package__))


@functools.cache
def find_imports(module: str) -> frozenset[str]:
    """Return the kernel modules that `module` imports directly."""
    source = MODULES[module]
    if b"\0" in source:  # bytecode, whose imports are unknown
        return frozenset(MODULES)
    candidates = set()
    for relative_name, names in _RELATIVE_IMPORT.findall(source):
        parent = resolve_name(relative_name.decode(), module.rpartition(".")[0])
        candidates |= {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names.decode()))}
    return frozenset(candidates & MODULES.keys())


@functools.cache
def compute_module_hash(module: str) -> str:
    """Hash `module` with its transitive imports."""
    if module not in MODULES:  # as in a frozen program: no cache entry can be trusted
        return compute_hash(uuid.uuid4())
    dependencies, pending = set(), {module}
    while pending:
        dependencies |= pending
        pending = {name for parent in pending for name in find_imports(parent)} - dependencies
    digest = hashlib.sha256(module.encode())
    for name in sorted(dependencies):
        digest.update(MODULES[name])
    return digest.hexdigest()[:16]
