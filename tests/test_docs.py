"""The manual is complete and up to date. Its examples run as doctests."""

import dataclasses
import doctest
import inspect
import pydoc
import re
import runpy

import numpy as np
import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import fastclust as fc
from fastclust.selection import Curve
from tests.support import ROOT


def is_defined_in_fastclust(item):
    is_definition = inspect.isclass(item) or inspect.isfunction(item)
    return is_definition and item.__module__.startswith("fastclust")


def is_result_class(item):
    """Return True for a result class, which users read but do not construct."""
    return isinstance(item, type) and (issubclass(item, tuple) or dataclasses.is_dataclass(item))


def get_public_items(module):
    """Return a module's functions and classes, except those that `fastclust` re-exports."""
    names = sorted(fc._EXPORTS if module is fc else module.__all__, key=str.lower)
    items = {name: getattr(module, name) for name in names}
    return {
        name: item
        for name, item in items.items()
        if is_defined_in_fastclust(item) and (module is fc or getattr(fc, name, None) is not item)
    }


def get_public_members(item):
    """Return a class's methods and properties, except those inherited from other libraries."""
    return {
        name: member
        for name, member in (inspect.getmembers(item) if isinstance(item, type) else [])
        if name[0] != "_" and is_defined_in_fastclust(getattr(member, "fget", member))
    }


PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")]
MODULES = [fc, *(getattr(fc, name) for name, module in fc._EXPORTS.items() if name == module)]
ITEMS = {
    f"{module.__name__}.{name}": item
    for module in MODULES
    for name, item in get_public_items(module).items()
}
MEMBERS = {
    f"{owner}.{name}": member
    for owner, item in ITEMS.items()
    for name, member in get_public_members(item).items()
}
IGNORED_CODES = {"ES01", "SA01"}  # an extended summary, and See Also


def find_docstring_errors(name, ignored=()):
    return [
        error for error in validate(name)["errors"] if error[0] not in {*IGNORED_CODES, *ignored}
    ]


@pytest.mark.parametrize("name", ITEMS)
def test_public_docstring_is_valid_numpydoc(name):
    item = ITEMS[name]
    if is_result_class(item):  # its fields are described as attributes, and not as parameters
        described = {field.name for field in NumpyDocString(inspect.getdoc(item))["Attributes"]}
        assert described >= {name for name in inspect.signature(item).parameters if name[0] != "_"}
    assert not find_docstring_errors(name, ["PR01"] if is_result_class(item) else [])


@pytest.mark.parametrize("name", MEMBERS)
def test_member_docstring_is_valid_numpydoc(name):
    # A property needs only a summary, which may share a line with the closing quotes.
    is_property = isinstance(MEMBERS[name], property)
    assert not find_docstring_errors(name, ["GL02", "RT01", "EX01"] if is_property else [])


@pytest.mark.parametrize("name", ITEMS | MEMBERS)
def test_help_has_no_placeholders_or_expanded_aliases(name):
    text = pydoc.render_doc((ITEMS | MEMBERS)[name], renderer=pydoc.plaintext)
    assert "_SupportsArray" not in text  # which is part of what ArrayLike expands to
    assert not re.search(r"^[ |]*\{\w+\}$", text, re.MULTILINE)


def test_api_reference_lists_every_public_name():
    listed = re.findall(r"^   ([\w.]+)$", (ROOT / "docs/api/index.md").read_text("utf-8"), re.M)
    assert sorted(f"fastclust.{name}" for name in listed) == sorted(ITEMS)


def test_api_filenames_are_unique_ignoring_case():
    renamed = runpy.run_path(str(ROOT / "docs/conf.py"))["autosummary_filename_map"]
    assert len({renamed.get(name, name).lower() for name in ITEMS}) == len(ITEMS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


NAMESPACE = {"np": np, "Curve": Curve, **get_public_items(fc)}


@pytest.mark.parametrize("name", [name for name, x in NAMESPACE.items() if isinstance(x, type)])
def test_class_doctests_pass(name):
    """These classes have `__module__ == "fastclust"`, so pytest misses them in their files."""
    runner = doctest.DocTestRunner()
    for examples in doctest.DocTestFinder().find(NAMESPACE[name], module=False, globs=NAMESPACE):
        assert not runner.run(examples).failed
