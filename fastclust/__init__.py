"""Exact clustering for CPUs, at speed."""

import importlib
import sys
import typing

from ._core import cpus, fork, lazy, pickle_migration

# The public names. Each is imported on first use, so that `import fastclust` does not start Numba.
if typing.TYPE_CHECKING:
    from . import hierarchy as hierarchy
    from . import metrics as metrics
    from . import plot as plot
    from . import vq as vq
    from ._compat.fastcluster import average as average
    from ._compat.fastcluster import centroid as centroid
    from ._compat.fastcluster import complete as complete
    from ._compat.fastcluster import linkage as linkage
    from ._compat.fastcluster import linkage_vector as linkage_vector
    from ._compat.fastcluster import median as median
    from ._compat.fastcluster import single as single
    from ._compat.fastcluster import ward as ward
    from ._compat.fastcluster import weighted as weighted
    from ._compat.patch import patch as patch
    from ._compat.patch import unpatch as unpatch
    from ._compat.sklearn import DBSCAN as DBSCAN
    from ._compat.sklearn import HDBSCAN as HDBSCAN
    from ._compat.sklearn import AgglomerativeClustering as AgglomerativeClustering
    from ._compat.sklearn import BisectingKMeans as BisectingKMeans
    from ._compat.sklearn import GaussianMixture as GaussianMixture
    from ._compat.sklearn import KMeans as KMeans
    from ._compat.sklearn import KMedians as KMedians
    from ._compat.sklearn import KMedoids as KMedoids
    from ._compat.sklearn import KNeighborsTransformer as KNeighborsTransformer
    from ._compat.sklearn import Leiden as Leiden
    from ._compat.sklearn import MiniBatchKMeans as MiniBatchKMeans
    from ._compat.sklearn import TableEncoder as TableEncoder
    from ._compat.sklearn import k_means as k_means
    from ._compat.sklearn import kmeans_plusplus as kmeans_plusplus
    from ._core.exceptions import ConvergenceWarning as ConvergenceWarning
    from ._scaling import Scaling as Scaling
    from ._scaling import scaling as scaling
    from ._scaling import standardize as standardize
    from ._serialization import load as load
    from ._serialization import save as save
    from .centroids import KMeansResult as KMeansResult
    from .centroids import KMeansStream as KMeansStream
    from .centroids import bisecting_kmeans as bisecting_kmeans
    from .centroids import kmeans as kmeans
    from .centroids import kmeans_many as kmeans_many
    from .centroids import kmeans_seeds as kmeans_seeds
    from .centroids import kmedians as kmedians
    from .centroids import minibatch_kmeans as minibatch_kmeans
    from .community import LeidenResult as LeidenResult
    from .community import leiden as leiden
    from .density import DBSCANResult as DBSCANResult
    from .density import HDBSCANResult as HDBSCANResult
    from .density import dbscan as dbscan
    from .density import hdbscan as hdbscan
    from .hierarchy import Agglomeration as Agglomeration
    from .hierarchy import agglomerate as agglomerate
    from .hierarchy import divisive as divisive
    from .knn_graph import build_knn_graph as build_knn_graph
    from .medoids import KMedoidsResult as KMedoidsResult
    from .medoids import kmedoids as kmedoids
    from .metrics import partition_distance as partition_distance
    from .mixture import GaussianMixtureResult as GaussianMixtureResult
    from .mixture import gaussian_mixture as gaussian_mixture
    from .neighbors.graph import NeighborIndex as NeighborIndex
    from .selection import KChoice as KChoice
    from .selection import MeansTest as MeansTest
    from .selection import Stability as Stability
    from .selection import choose_k as choose_k
    from .selection import means_test as means_test
    from .selection import stability as stability

__version__ = "0.2.0"

# These cannot be deferred to the first call, which may already run under a limit or during a fork.
cpus.register_threadpoolctl_controller()
fork.register_fork_hooks()
# Unpickling imports this package just before it looks up a module.
pickle_migration.serve_old_modules()

_EXPORTS = {
    name: module
    for name, module in lazy.find_imports(sys._getframe().f_code).items()
    if module != "_core"
}
# `from fastclust import *` must work without the extras.
__all__ = [name for name, module in _EXPORTS.items() if module not in ("_compat.sklearn", "plot")]


def __getattr__(name: str) -> typing.Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'fastclust' has no attribute {name!r}")
    module = importlib.import_module(f".{_EXPORTS[name]}", __name__)
    value = globals()[name] = module if _EXPORTS[name] == name else getattr(module, name)
    return value


def __dir__() -> list[str]:
    return ["__version__", *_EXPORTS]


def load_ipython_extension(shell: object) -> None:
    """Apply the patch for ``%load_ext fastclust``."""
    __getattr__("patch")()


def unload_ipython_extension(shell: object) -> None:
    """Undo the patch for ``%unload_ext fastclust``."""
    __getattr__("unpatch")()
