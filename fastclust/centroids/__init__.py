"""Center-based clustering, and the components that `metrics`, `selection` and `_compat` use."""

from .approximate import partition_rows
from .assign import NO_BOUNDS
from .batched import kmeans_many
from .bisecting import BisectionTree, bisecting_kmeans, predict_from_tree
from .breathing import run_breathing
from .distributed_state import should_read_in_blocks
from .init import Start, choose_start, run_greedy_kmeans_plusplus, run_kmeans_plusplus
from .kmeans import kmeans, kmeans_seeds, kmedians
from .lloyd import (
    Fit,
    Step,
    assign_final_labels,
    assign_labels,
    create_state,
    fill_empty_clusters,
    iterate_lloyd,
)
from .means import CenterUpdate, compute_cluster_means
from .minibatch import minibatch_kmeans
from .moving_averages import sample_rows
from .objectives import MEANS, MEDIANS, OBJECTIVES, Objective, read_dataset
from .optimal_1d import can_solve_1d, solve_1d_path
from .policy import Policy, Sampler
from .predict import Predictor, PredictorCache
from .restarts import fit_from_centers, fit_kmeans, select_best_fit
from .result import KMeansResult
from .state import ClusteringState
from .stream import KMeansStream

__all__ = [
    "MEANS",
    "MEDIANS",
    "NO_BOUNDS",
    "OBJECTIVES",
    "BisectionTree",
    "CenterUpdate",
    "ClusteringState",
    "Fit",
    "KMeansResult",
    "KMeansStream",
    "Objective",
    "Policy",
    "Predictor",
    "PredictorCache",
    "Sampler",
    "Start",
    "Step",
    "assign_final_labels",
    "assign_labels",
    "bisecting_kmeans",
    "can_solve_1d",
    "choose_start",
    "compute_cluster_means",
    "create_state",
    "fill_empty_clusters",
    "fit_from_centers",
    "fit_kmeans",
    "iterate_lloyd",
    "kmeans",
    "kmeans_many",
    "kmeans_seeds",
    "kmedians",
    "minibatch_kmeans",
    "partition_rows",
    "predict_from_tree",
    "read_dataset",
    "run_breathing",
    "run_greedy_kmeans_plusplus",
    "run_kmeans_plusplus",
    "sample_rows",
    "select_best_fit",
    "should_read_in_blocks",
    "solve_1d_path",
]
