"""Neighbor searches, density methods and communities, which are quadratic with many features."""

from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster, neighbors

import fastclust as fc

from ...suites.communities import build_adjacency
from ...suites.density import estimate_radius
from ..checks import check_close, check_equal, check_labels
from ..density import check_hdbscan
from ..timing import SERIAL_SKLEARN
from .jobs import Job

_check_distances = partial(check_close, atol=1e-5)  # the peer expands the squared distance


def make_jobs(X: Any) -> dict[str, Job]:
    """The peers get float64 rows, since they would otherwise round in float32."""
    rows = np.asarray(X, float)
    radius = 1.001 * estimate_radius(np.unique(rows, axis=0), 4)  # the factor avoids a tie
    index, peer_index = fc.NeighborIndex(X), neighbors.NearestNeighbors(n_jobs=-1).fit(rows)
    dbscan, hdbscan = fc.dbscan(X, radius), fc.hdbscan(X)
    communities, adjacency = fc.leiden(X, rng=0), build_adjacency(X, 5)
    return {
        "build_knn_graph": Job(
            lambda: fc.build_knn_graph(X, 5).data,
            lambda: neighbors.kneighbors_graph(rows, 5, mode="distance", n_jobs=-1).data,
            _check_distances,
        ),
        "query": Job(
            lambda: index.query(X, 5)[1], lambda: peer_index.kneighbors(rows)[0], _check_distances
        ),
        "query_radius": Job(
            lambda: index.query_radius(X, radius).indptr,
            lambda: peer_index.radius_neighbors_graph(rows, radius, "distance").indptr,
            check_equal,
        ),
        "dbscan": Job(
            lambda: fc.dbscan(X, radius).labels,
            lambda: cluster.DBSCAN(radius, n_jobs=-1).fit_predict(rows),
            check_labels,
        ),
        "hdbscan": Job(
            lambda: fc.hdbscan(X, 15, 5).labels,
            lambda: cluster.HDBSCAN(15, 5, copy=True).fit_predict(rows),
            check_hdbscan,
            SERIAL_SKLEARN,
        ),
        "DBSCANResult.predict": Job(lambda: dbscan.predict(X), None),
        "DBSCANResult.score_outliers": Job(lambda: dbscan.score_outliers(X), None),
        "HDBSCANResult.predict": Job(lambda: hdbscan.predict(X), None),
        "predict_proba": Job(lambda: hdbscan.predict_proba(X), None),
        "score_outliers": Job(lambda: hdbscan.score_outliers(X), None),
        "extract_clusters": Job(lambda: hdbscan.extract_clusters(10), None),
        "HDBSCANResult.cut": Job(lambda: hdbscan.cut(radius), None),
        "build_knn_graph with recall": Job(lambda: fc.build_knn_graph(X, 5, recall=0.9), None),
        "leiden": Job(lambda: fc.leiden(X, rng=0), None),
        "leiden with n_clusters": Job(lambda: fc.leiden(X, n_clusters=4, rng=0), None),
        "leiden on a graph": Job(lambda: fc.leiden(adjacency=adjacency, rng=0), None),
        "Leiden": Job(lambda: fc.Leiden(random_state=0).fit(X), None),
        "LeidenResult.predict": Job(lambda: communities.predict(X), None),
        "LeidenResult.score_outliers": Job(lambda: communities.score_outliers(X), None),
    }
