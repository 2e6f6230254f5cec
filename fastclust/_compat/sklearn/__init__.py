"""scikit-learn's clustering estimators, implemented by fastclust."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError(
        "fastclust's estimators need scikit-learn. Install it, or the extra fastclust[sklearn]."
    )

import sklearn
from sklearn.utils.fixes import parse_version

if parse_version(sklearn.__version__).release < (1, 10):
    raise ImportError(
        f"fastclust's estimators need scikit-learn 1.10 or later, not {sklearn.__version__}. "
        "Upgrade it."
    )

from .agglomerative import AgglomerativeClustering
from .bisecting import BisectingKMeans
from .density import DBSCAN, HDBSCAN, dbscan
from .encoder import TableEncoder
from .kmeans import KMeans, KMedians, k_means, kmeans_plusplus
from .kmedoids import KMedoids
from .leiden import Leiden
from .minibatch import MiniBatchKMeans
from .mixture import GaussianMixture
from .neighbors import KNeighborsTransformer

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "AgglomerativeClustering",
    "BisectingKMeans",
    "GaussianMixture",
    "KMeans",
    "KMedians",
    "KMedoids",
    "KNeighborsTransformer",
    "Leiden",
    "MiniBatchKMeans",
    "TableEncoder",
    "dbscan",
    "k_means",
    "kmeans_plusplus",
]
