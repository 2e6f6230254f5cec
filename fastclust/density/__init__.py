"""Density-based clustering, which finds the number of clusters and labels noise as -1."""

from ._dbscan import DBSCANResult, dbscan
from ._hdbscan import hdbscan
from .common import number_clusters as number_clusters
from .hdbscan_result import HDBSCANResult
from .k_distances import sample_k_distances as sample_k_distances

__all__ = ["DBSCANResult", "HDBSCANResult", "dbscan", "hdbscan"]
