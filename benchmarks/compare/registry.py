"""All benchmarks by page name, in run order."""

from importlib import import_module

_MODULE_NAMES = (
    "kmeans embeddings e_means many_centers outliers linkage linkage_embeddings metrics "
    "hierarchy kmeans_variants constrained optimal_1d batched missing gower kmedoids "
    "neighbors approximate_neighbors density communities mixtures trees estimators public_api"
)
BENCHMARKS = {
    name: benchmark
    for module_name in _MODULE_NAMES.split()
    for name, benchmark in import_module(f".{module_name}", __package__).BENCHMARKS.items()
}
