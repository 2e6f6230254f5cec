"""The state that a model or a result retains when it is pickled, copied or saved."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from .pickle_migration import migrate_state

# The attributes of stored objects are a file format. To rename one or change its meaning, increment
# this number, convert older states in `migrate_state`, and add a fixture to tests/serialization/.
FORMAT = 2
FORMAT_KEY = "_fastclust_format"


def check_format(version: int, newest: int, subject: str) -> None:
    """Raise if a later release wrote `subject`."""
    if version > newest:
        raise ValueError(
            f"{subject} has format {version}, which is newer than the format {newest} that this "
            "fastclust reads. Upgrade fastclust."
        )


def public_in[Class: type](module: str) -> Callable[[Class], Class]:
    """Make pickles name a class by the module that exports it, so that its file can move."""

    def rename(cls: Class) -> Class:
        cls.__module__ = module
        if "__firstlineno__" in vars(cls):  # `inspect` would look for that line in the wrong file
            delattr(cls, "__firstlineno__")
        return cls

    return rename


class Stored:
    """An object whose attributes are plain arrays and values, or else cached properties."""

    def __getstate__(self) -> dict[str, Any]:
        return {FORMAT_KEY: FORMAT} | {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = dict(state)
        version = attributes.pop(FORMAT_KEY, 0)
        check_format(version, FORMAT, f"This pickled {type(self).__name__}")
        vars(self).update(migrate_state(type(self), attributes, version))
