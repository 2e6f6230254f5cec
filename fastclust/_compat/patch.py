"""Monkeypatching of SciPy, scikit-learn, fastcluster and hdbscan with fastclust's code."""

import functools
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from importlib import import_module
from importlib.util import find_spec
from itertools import groupby
from typing import Any, NamedTuple

from .call_log import log
from .dispatch import make_dispatcher

_LINKAGES = "linkage single complete average weighted ward centroid median"
# (module to patch, fastclust module, names)
_TARGETS = [
    (
        "scipy.cluster.hierarchy",
        "hierarchy",
        f"{_LINKAGES} fcluster fclusterdata cut_tree cophenet inconsistent maxdists leaves_list "
        "optimal_leaf_ordering dendrogram set_link_color_palette leaders maxRstat maxinconsts "
        "to_tree from_mlab_linkage",
    ),
    ("scipy.cluster.vq", "vq", "kmeans kmeans2 vq whiten"),
    ("fastcluster", "_compat.fastcluster", f"{_LINKAGES} linkage_vector"),
    ("hdbscan.hdbscan_", "_compat.hdbscan_package", "hdbscan PredictionData"),
    (
        "sklearn.cluster",
        "_compat.sklearn",
        "AgglomerativeClustering BisectingKMeans DBSCAN HDBSCAN KMeans MiniBatchKMeans dbscan "
        "k_means kmeans_plusplus",
    ),
    ("sklearn.mixture", "_compat.sklearn", "GaussianMixture"),
    (
        "sklearn.metrics.cluster",
        "metrics",
        "adjusted_mutual_info_score adjusted_rand_score calinski_harabasz_score completeness_score "
        "contingency_matrix davies_bouldin_score fowlkes_mallows_score homogeneity_score "
        "homogeneity_completeness_v_measure mutual_info_score normalized_mutual_info_score "
        "pair_confusion_matrix rand_score silhouette_samples silhouette_score v_measure_score",
    ),
]
# Packages whose modules may have imported those names. No other module is modified.
_IMPORTERS = (
    "scipy sklearn fastcluster hdbscan bertopic imblearn pypfopt scanpy seaborn skfolio yellowbrick"
)
# `PredictionData` is replaced by a function, but pickle and `isinstance` need the class in these.
_EXCLUDED_MODULES = ("hdbscan.flat", "hdbscan.prediction")
_ALIAS_PREFIX = "displaced__"  # appears in pickles


class _Replacement(NamedTuple):
    original: Any
    replacement: Any
    defining_module: str  # where pickle looks up the original
    public_module: str
    name: str


_lock = threading.RLock()
_tokens: set[object] = set()  # one for each active call of `patch`
_replacements: list[_Replacement] = []
_aliases: dict[str, Any] = {}


def _find_targets() -> Iterator[tuple[str, Any, Any]]:
    """Yield (public module name, original, fastclust implementation) for installed packages."""
    for package, targets in groupby(_TARGETS, lambda target: target[0].partition(".")[0]):
        if not find_spec(package):
            continue
        entries = []
        try:
            for target, source, names in targets:
                modules = import_module(target), import_module(f"fastclust.{source}")
                for name in names.split():
                    entries.append((target, getattr(modules[0], name), getattr(modules[1], name)))
        except (ImportError, AttributeError) as error:
            log.warning("%s is left unpatched: %s", package, error)
        else:
            yield from entries


def find_counterparts() -> Iterator[tuple[Any, Any]]:
    """Yield (original, fastclust implementation) for each object that `patch` replaces."""
    return ((original, implementation) for _, original, implementation in _find_targets())


def rebind_names(pairs: list[tuple[Any, Any]]) -> None:
    """Replace old with new, for each (old, new) pair, in the loaded modules of `_IMPORTERS`."""
    importers = set(_IMPORTERS.split())
    replacements = {id(old): new for old, new in pairs}
    for module_name, module in list(sys.modules.items()):
        is_importer = module_name.partition(".")[0] in importers and module is not None
        if is_importer and module_name not in _EXCLUDED_MODULES:
            for name, value in list(vars(module).items()):
                if id(value) not in replacements:
                    continue
                # The private module that defines an object keeps it, since pickle looks there.
                if not ("._" in module_name and value.__module__ == module_name):
                    setattr(module, name, replacements[id(value)])


@functools.cache
def _make_replacement(public_module: str, original: Any, implementation: Any) -> _Replacement:
    is_class = isinstance(implementation, type)
    replacement = implementation if is_class else make_dispatcher(original, implementation)
    return _Replacement(
        original, replacement, original.__module__, public_module, original.__name__
    )


def _register_alias(function: Any, entry: _Replacement) -> None:
    """Register a replaced function under an alias in this module, where pickle can find it."""
    alias = _ALIAS_PREFIX + f"{entry.public_module}.{entry.name}".replace(".", "__")
    function.__module__, function.__qualname__ = __name__, alias
    _aliases[alias] = function


def __getattr__(alias: str) -> Any:
    """Resolve a pickled alias to its function, or in another process to the public function."""
    if not alias.startswith(_ALIAS_PREFIX):
        raise AttributeError(f"module {__name__!r} has no attribute {alias!r}")
    # From the right, since the name of a module may end in an underscore.
    public_name = ".".join(alias.removeprefix(_ALIAS_PREFIX).rsplit("__"))
    return _aliases.get(alias) or pkgutil.resolve_name(public_name)


def _release_token(token: object) -> None:
    with _lock:
        _tokens.discard(token)
        if not _tokens:
            unpatch()


def patch() -> AbstractContextManager[Any]:
    """Make the clustering names of SciPy, scikit-learn, fastcluster and hdbscan call fastclust.

    The patch applies to the whole process, until `unpatch` or the end of the last open ``with``
    block.

    Returns
    -------
    context manager
        Use it in a ``with`` statement to undo the patch at the end, or ignore it.

    Notes
    -----
    Names that your own code imported earlier keep the original. If fastclust rejects a call, the
    original runs, unless it would silently return a wrong result. The logger "fastclust" reports
    at debug level which one ran. Spawned processes are not patched.

    Examples
    --------
    >>> from scipy.cluster import hierarchy
    >>> with patch():
    ...     hierarchy.linkage([[0.0], [1.0], [5.0]])[:, 2].tolist()
    [1.0, 4.0]
    """
    token, undo = object(), ExitStack()
    with _lock:
        if not _replacements:
            _replacements[:] = [_make_replacement(*target) for target in _find_targets()]
        for entry in _replacements:
            if not isinstance(entry.original, type):
                entry.replacement.__module__ = entry.public_module
                entry.replacement.__qualname__ = entry.name
                if entry.defining_module == entry.public_module:
                    _register_alias(entry.original, entry)
        rebind_names([(entry.original, entry.replacement) for entry in _replacements])
        _tokens.add(token)
    undo.callback(_release_token, token)
    return undo


def unpatch() -> None:
    """Restore everything that any number of `patch` calls replaced, or do nothing if unpatched.

    Examples
    --------
    >>> from scipy.cluster import vq
    >>> original, _ = vq.whiten, patch()
    >>> unpatch()
    >>> vq.whiten is original
    True
    """
    with _lock:
        rebind_names([(entry.replacement, entry.original) for entry in _replacements])
        for entry in _replacements:
            if not isinstance(entry.original, type):
                entry.original.__module__ = entry.defining_module
                entry.original.__qualname__ = entry.name
                _register_alias(entry.replacement, entry)
        _replacements.clear()
        _tokens.clear()
