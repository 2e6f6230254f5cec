"""`kmeans_many` against faiss's product quantizer and its optimal 1-D k-means."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import faiss
import numpy as np

import fastclust as fc

from ..realdata import load
from .checks import check_cost, compare_by, compute_inertia
from .timing import FAISS, Benchmark, Case, Peer


def _run_fastclust(datasets: np.ndarray, k: int, **options: Any) -> list[np.ndarray]:
    return [result.centers for result in fc.kmeans_many(datasets, k, rng=0, **options)]


def _train_product_quantizer(X: np.ndarray, n_subspaces: int) -> np.ndarray:
    quantizer = faiss.ProductQuantizer(X.shape[1], n_subspaces, 8)
    quantizer.train(X)
    return faiss.vector_to_array(quantizer.centroids).reshape(n_subspaces, 256, -1)


def _run_kmeans1d(rows: np.ndarray, k: int) -> np.ndarray:
    codebooks = np.empty((len(rows), k), np.float32)
    for row, codebook in zip(rows, codebooks, strict=True):
        faiss.kmeans1d(faiss.swig_ptr(row), len(row), k, faiss.swig_ptr(codebook))
    return codebooks[..., None]


def _sum_inertias(datasets: np.ndarray, codebooks: Any) -> float:
    pairs = zip(datasets, codebooks, strict=True)
    return sum(compute_inertia(X.astype(float), codebook) for X, codebook in pairs)


def _sum_1d_inertias(rows: np.ndarray, codebooks: Any) -> float:
    return sum(
        float(np.square(row.astype(float) - codebook).min(axis=0).sum())
        for row, codebook in zip(rows, codebooks, strict=True)
    )


def generate_cases(
    n_rows: int = 65_000, n_subspaces: int = 48, n_1d_problems: int = 3000
) -> Iterator[Case]:
    X = np.ascontiguousarray(load("multilingual", n_rows)[:, : 8 * n_subspaces], np.float32)
    datasets = X.reshape(len(X), n_subspaces, 8).transpose(1, 0, 2)
    yield Case(
        f"{n_subspaces} problems of {len(X):,} × 8, k = 256",
        partial(_run_fastclust, datasets, 256),
        {FAISS: partial(_train_product_quantizer, X, n_subspaces)},
        compare_by(partial(_sum_inertias, datasets), check_cost),
    )
    rows = np.ascontiguousarray(load("mbert", n_1d_problems), np.float32)
    yield Case(
        f"{len(rows):,} problems of {rows.shape[1]} values, k = 16, optimal",
        partial(_run_fastclust, rows, 16, algorithm="optimal"),
        {Peer("faiss", is_serial=True): partial(_run_kmeans1d, rows, 16)},
        compare_by(partial(_sum_1d_inertias, rows), check_cost),
    )


BENCHMARKS = {
    "many": Benchmark(
        generate_cases,
        "`kmeans_many` against `faiss.ProductQuantizer`, both with their defaults, on subvectors "
        "of token embeddings; and against a loop over `faiss.kmeans1d`, on the rows of a weight "
        "matrix. Every inertia is recomputed.",
    )
}
