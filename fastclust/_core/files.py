"""Atomic writes and file locks, so that a failure or a concurrent writer cannot corrupt a file."""

import contextlib
import glob
import hashlib
import os
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

_TAG_LENGTH = 12
# File systems limit a name to 255 bytes, including the suffix of a temporary file.
_MAX_STEM_BYTES = 255 - len("..partial") - _TAG_LENGTH
_ACL_ATTRIBUTE = "system.posix_acl_access"


def _get_stem(target: Path) -> str:
    """Return the name prefix of the temporary files and the lock file of `target`."""
    name = os.fsencode(target.name)
    if len(name) <= _MAX_STEM_BYTES:
        return target.name
    return f"{target.name[:32]}.{hashlib.sha256(name).hexdigest()}"


def _copy_permissions(target: Path, descriptor: int) -> None:
    """Give an open file the owner, group, ACL and mode of `target`, and never wider access."""
    status = target.stat()
    mode = status.st_mode & 0o777
    for owner in (status.st_uid, -1):  # only root can change the owner
        with contextlib.suppress(OSError, AttributeError):  # Windows has no `fchown`
            os.fchown(descriptor, owner, status.st_gid)
    with contextlib.suppress(OSError, AttributeError):  # only Linux has these calls
        os.removexattr(descriptor, _ACL_ATTRIBUTE)  # inherited from the directory
    if os.fstat(descriptor).st_gid == status.st_gid:
        with contextlib.suppress(OSError, AttributeError):
            os.setxattr(descriptor, _ACL_ATTRIBUTE, os.getxattr(target, _ACL_ATTRIBUTE))
    else:  # users move between "group" and "other", so both get only the bits that they share
        mode = mode & 0o700 | (mode >> 3 & mode & 0o7) * 0o11
    with contextlib.suppress(OSError):  # some file systems have no modes
        os.fchmod(descriptor, mode)


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` when the block ends, or is deleted if it fails.

    An existing file keeps its permissions, and a symbolic link is followed.
    """
    target = Path(path).resolve()
    tag = uuid.uuid4().hex[:_TAG_LENGTH]
    temporary_path = target.with_name(f"{_get_stem(target)}.{tag}.partial")
    is_replacing = target.exists()
    # Access is checked on opening, so the file is private until it has the permissions of `target`.
    opener = partial(os.open, mode=0o600 if is_replacing else 0o666)
    try:
        file = open(temporary_path, "xb", opener=opener)  # noqa: SIM115
    except OSError as error:
        error.filename = os.fspath(path)  # the temporary name would mean nothing to the caller
        raise
    try:
        with file:
            if is_replacing:
                _copy_permissions(target, file.fileno())
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextlib.contextmanager
def lock_file(path: str | os.PathLike[str], name: str) -> Iterator[None]:
    """Lock `path`, which errors call `name`. The OS releases the lock if the process is killed."""
    import filelock  # slow to import, and seldom needed

    target = Path(path).resolve()
    if not os.access(target.parent, os.W_OK):  # reads need no lock, and a write will raise
        yield
        return
    lock_path = target.with_name(f"{_get_stem(target)}.lock")
    try:
        lock = filelock.FileLock(lock_path).acquire(timeout=0)
    except filelock.Timeout:
        raise ValueError(
            f"{name} {path} is in use by another call that is still running. "
            "Wait for it to finish, or give each call a different path."
        ) from None
    with lock:
        try:
            pattern = f"{glob.escape(_get_stem(target))}.{'[0-9a-f]' * _TAG_LENGTH}.partial"
            for stale_path in target.parent.glob(pattern):  # left by killed writers
                stale_path.unlink(missing_ok=True)
            yield
        finally:
            with contextlib.suppress(OSError):  # this fails on Windows, where filelock deletes it
                lock_path.unlink()
