"""Hierarchical clustering, with the names and conventions of `scipy.cluster.hierarchy`."""

from typing import TYPE_CHECKING, Any

from .agglomeration import Agglomeration, agglomerate
from .agglomerative import (
    average,
    centroid,
    complete,
    fclusterdata,
    linkage,
    median,
    single,
    ward,
    weighted,
)
from .algorithms.diana import divisive
from .support import branch_support
from .tree.conversion import from_mlab_linkage, import_scipy_hierarchy, to_tree
from .tree.correlation import cophenetic_correlation
from .tree.cuts import cut_tree, fcluster, leaders
from .tree.dendrogram import dendrogram, set_link_color_palette
from .tree.newick import to_newick
from .tree.ordering import leaves_list, optimal_leaf_ordering
from .tree.schedule import Merge, MergeSchedule, merge_schedule
from .tree.statistics import cophenet, inconsistent, maxdists, maxinconsts, maxRstat

# isort: split
# The rest of fastclust imports these from here. They are not public, so `__all__` leaves them out.
from .agglomerative import describe_shortcut as describe_shortcut
from .connectivity import validate_connectivity as validate_connectivity
from .job import LinkageJob as LinkageJob
from .merges import Merges as Merges
from .merges import StopCriterion as StopCriterion
from .merges import find_roots as find_roots
from .merges import to_original_units as to_original_units
from .methods import METHODS as METHODS
from .methods import MethodLike as MethodLike
from .plan import build_tree as build_tree
from .representatives import find_representatives as find_representatives
from .small import link_small_input as link_small_input
from .tree.cuts import resolve_cuts as resolve_cuts
from .tree.dendrogram import get_link_color_palette as get_link_color_palette
from .tree.structure import Tree as Tree
from .tree.structure import as_leaf_labels as as_leaf_labels
from .tree.structure import as_tree as as_tree
from .tree.structure import read_tree as read_tree

if TYPE_CHECKING:
    from scipy.cluster.hierarchy import (
        ClusterNode,
        ClusterWarning,
        DisjointSet,
        correspond,
        is_isomorphic,
        is_monotonic,
        is_valid_im,
        is_valid_linkage,
        num_obs_linkage,
        to_mlab_linkage,
    )

__all__ = [
    "Agglomeration",
    "ClusterNode",
    "ClusterWarning",
    "DisjointSet",
    "Merge",
    "MergeSchedule",
    "agglomerate",
    "average",
    "branch_support",
    "centroid",
    "complete",
    "cophenet",
    "cophenetic_correlation",
    "correspond",
    "cut_tree",
    "dendrogram",
    "divisive",
    "fcluster",
    "fclusterdata",
    "from_mlab_linkage",
    "inconsistent",
    "is_isomorphic",
    "is_monotonic",
    "is_valid_im",
    "is_valid_linkage",
    "leaders",
    "leaves_list",
    "linkage",
    "maxRstat",
    "maxdists",
    "maxinconsts",
    "median",
    "merge_schedule",
    "num_obs_linkage",
    "optimal_leaf_ordering",
    "set_link_color_palette",
    "single",
    "to_mlab_linkage",
    "to_newick",
    "to_tree",
    "ward",
    "weighted",
]


def __getattr__(name: str) -> Any:
    """Return SciPy's object for a public name that is not defined here."""
    if name in __all__:
        return getattr(import_scipy_hierarchy(), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
