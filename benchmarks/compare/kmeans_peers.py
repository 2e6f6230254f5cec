"""The peers' k-means for embeddings. Each function trains, labels `X`, and returns the centers."""

import faiss
import numpy as np
from faiss.contrib.e_means import NumpyEmeans
from rabitqlib import QGEMeans

import fastclust as fc

from .timing import TimedResult
from .worker import run_in_worker
from .worker_peers import fit_superkmeans


def train_faiss(
    X: np.ndarray, k: int, n_iter: int, init: np.ndarray | None = None, **options: bool
) -> faiss.Kmeans:
    """Return faiss's model after `n_iter` iterations on every row, without the final labeling."""
    no_sampling = {"max_points_per_centroid": len(X), "min_points_per_centroid": 1}
    model = faiss.Kmeans(X.shape[1], k, niter=n_iter, **no_sampling, **options)
    model.train(X, init_centroids=init)
    return model


def run_faiss(X: np.ndarray, k: int, n_iter: int, **options: bool) -> np.ndarray:
    model = train_faiss(X, k, n_iter, **options)
    model.index.search(X, 1)
    return model.centroids


def run_e_means(X: np.ndarray, k: int, **options: int) -> np.ndarray:
    model = NumpyEmeans(X.shape[1], k, **options)
    model.train(X)
    model.assign(X)
    return model.centroids


def run_rabitqlib(X: np.ndarray, k: int, **options: int) -> np.ndarray:
    # The default rebuilds the graph for every batch, which is slower at about the same inertia.
    model = QGEMeans(X.shape[1], k, max_rebuild_gap=4, **options)
    model.train(X)  # which also labels the rows, approximately
    return model.centroids


def run_superkmeans(X: np.ndarray, k: int, n_iter: int, **options: bool) -> TimedResult:
    """Run exactly `n_iter` iterations on every row."""
    no_sampling = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    options |= {"hierarchical": False, "early_termination": False, **no_sampling}
    return run_in_worker(fit_superkmeans, X, k=k, iters=n_iter, **options)


def run_hierarchical_superkmeans(X: np.ndarray, k: int) -> TimedResult:
    return run_in_worker(fit_superkmeans, X, k=k, hierarchical=True)


def compute_exact_inertia(X: np.ndarray, centers: np.ndarray) -> float:
    """Return the inertia with exact labels, which is at most that with a peer's own labels."""
    residuals = X - centers[fc.KMeansResult.from_centers(centers).predict(X)]
    return float(np.einsum("rf,rf->r", residuals, residuals).sum(dtype=float))
