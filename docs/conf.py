"""Sphinx configuration: `python run.py docs` builds the manual, with no network.

The source directory is the whole checkout, so that a page's links work on the site and in a clone.
"""

from dataclasses import is_dataclass
from pathlib import Path

import fastclust

project = "fastclust"
release = fastclust.__version__
root_doc = "docs/index"
include_patterns = ["docs/**", "CHANGELOG.md", "CONTRIBUTING.md"]
exclude_patterns = [".*", "build", "docs/_templates"]
templates_path = [str(Path(__file__).with_name("_templates"))]
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]

myst_heading_anchors = 3
smartquotes = False  # docstrings quote values that readers copy into code
default_role = "py:obj"
autodoc_typehints = "none"  # the docstrings give the types in a more readable form
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"
# These differ from a function's name only by case, which macOS and Windows ignore in file names.
autosummary_filename_map = {
    f"fastclust.{name}": f"fastclust.{name}-class"
    for name in (
        *("KMeans", "KMedians", "KMedoids", "Scaling", "Stability"),
        *("DBSCAN", "HDBSCAN", "Leiden", "metrics.Criteria", "metrics.Profile"),
    )
}

html_theme = "furo"
html_title = f"fastclust {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_additional_pages = {"index": "redirect.html"}
html_copy_source = False
html_show_copyright = False


def skip_member(app, what, name, member, skip, options):
    """Skip fields, which a class's docstring lists, and methods inherited from other libraries."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return skip or not module.startswith("fastclust")


def hide_constructor(app, what, name, item, options, signature, annotation):
    """Hide the signatures of result classes, which users never construct."""
    return ("", None) if is_dataclass(item) else None


def list_benchmarks(app, name, source):
    """Add the generated pages to their index's toctree, and exclude them from search results."""
    if name == "docs/benchmarks/README":
        source[0] += "\n```{toctree}\n:glob:\n:hidden:\n\n*\n```\n"
    elif name.startswith("docs/benchmarks/"):
        source[0] = "---\nno-search: true\n---\n" + source[0]


def setup(app):
    app.connect("source-read", list_benchmarks)
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-signature", hide_constructor)
