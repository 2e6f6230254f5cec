"""A pytest plugin that replaces upstream objects with fastclust's before tests are collected.

`known_failures.toml` lists the expected failures and their reasons.
"""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from scipy._lib import _array_api

from fastclust._compat.patch import find_counterparts, rebind_names

KNOWN_FAILURES = tomllib.loads(Path(__file__).with_name("known_failures.toml").read_text())


def pytest_configure(config):
    replacements = list(find_counterparts())
    # SciPy's test decorators look each function up here.
    capabilities = getattr(_array_api, "xp_capabilities_table", {})
    capabilities.update(
        {new: capabilities[old] for old, new in replacements if old in capabilities}
    )
    rebind_names(replacements)


def pytest_collection_modifyitems(items):
    for item in items:
        for pattern, reason in KNOWN_FAILURES.items():
            if fnmatchcase(item.nodeid.rpartition("/")[2].replace("[", "("), pattern):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))
