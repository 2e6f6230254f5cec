"""Clustering metrics: those of scikit-learn, the cross-sum distance, and cluster profiles."""

from ._profile import Profile, profile
from .cross_sum import (
    NearestPartition,
    cross_sums,
    medoid_partition,
    move_cost,
    nearest_partition,
    object_distances,
    pairwise_partition_distances,
    partition_distance,
    table_distance,
)
from .distances import pdist
from .information import (
    adjusted_mutual_info_score,
    completeness_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    v_measure_score,
    variation_of_information,
)
from .matching import best_match_accuracy, match_labels
from .pairs import adjusted_rand_score, fowlkes_mallows_score, pair_confusion_matrix, rand_score
from .scatter import Criteria
from .scorer import silhouette_scorer
from .scores import calinski_harabasz_score, criteria, davies_bouldin_score
from .silhouette import silhouette_samples, silhouette_score
from .table import contingency_matrix
from .terms import TermProfile

# isort: split
# The rest of fastclust imports these from here. They are not public, so `__all__` leaves them out.
from .cross_sum import compute_partition_distances as compute_partition_distances
from .labeled import list_label_names as list_label_names
from .labeled import read_labels as read_labels
from .scatter import Scatter as Scatter
from .scatter import as_float64_dataset as as_float64_dataset
from .scatter import read_float64_dataset as read_float64_dataset
from .silhouette import SilhouetteScorer as SilhouetteScorer
from .silhouette import check_cluster_count as check_cluster_count
from .silhouette_blocks import compute_silhouettes as compute_silhouettes
from .table import compute_contingency as compute_contingency
from .table import read_label_pair as read_label_pair

__all__ = [
    "Criteria",
    "NearestPartition",
    "Profile",
    "TermProfile",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "best_match_accuracy",
    "calinski_harabasz_score",
    "completeness_score",
    "contingency_matrix",
    "criteria",
    "cross_sums",
    "davies_bouldin_score",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "match_labels",
    "medoid_partition",
    "move_cost",
    "mutual_info_score",
    "nearest_partition",
    "normalized_mutual_info_score",
    "object_distances",
    "pair_confusion_matrix",
    "pairwise_partition_distances",
    "partition_distance",
    "pdist",
    "profile",
    "rand_score",
    "silhouette_samples",
    "silhouette_score",
    "silhouette_scorer",
    "table_distance",
    "v_measure_score",
    "variation_of_information",
]
