"""k-means on files: time relative to an in-memory array, and a large file under a memory limit."""

import argparse
import hashlib
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import zarr

import fastclust as fc

from .compare.timing import measure_best_times
from .realdata import load

N_CLUSTERS = 32


def _write_npy(path: Path, X: np.ndarray, n_bytes: float) -> np.memmap:
    """Write `n_bytes` of noisy copies of `X` to `path`, and return the memory map."""
    shape, rng = (int(n_bytes / X[0].nbytes), X.shape[1]), np.random.default_rng(0)
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": X.dtype.str, "fortran_order": False, "shape": shape}
        )
        for start in range(0, shape[0], len(X)):
            block = X[: shape[0] - start]
            noise = rng.random(block.shape, np.float32) * (X.std() / 10)
            (block + noise).astype(X.dtype).tofile(file)
    return np.load(path, mmap_mode="r")


def _fit_predict(X: np.ndarray, **options: float) -> np.ndarray:
    return fc.kmeans(X, N_CLUSTERS, "k-means++", max_iter=30, rng=0, **options).labels


def _describe_match(actual: object, expected: object) -> str:
    return "equal labels" if np.array_equal(actual, expected) else "LABELS DIFFER"


def time_cached_files(directory: Path) -> None:
    """Time fits on 400 MB files in the page cache."""
    for name in ("pixels", "flights", "fashion50", "tokens"):
        memmap = _write_npy(directory / f"{name}.npy", load(name), 4e8)
        X, chunks = np.array(memmap), (2**20 // memmap.shape[1], memmap.shape[1])
        with h5py.File(directory / f"{name}.h5", "w") as file:
            hdf5_array = file.create_dataset("X", data=X)
            zarr_array = zarr.create_array(
                directory / name, data=X, chunks=chunks, compressors=None
            )
            calls = {
                "memmap": partial(_fit_predict, memmap),
                "memmap, 2 GB budget": partial(_fit_predict, memmap, memory_budget=2e9),
                "HDF5": partial(_fit_predict, hdf5_array),
                "Zarr": partial(_fit_predict, zarr_array),
            }
            baseline, *timings = measure_best_times([partial(_fit_predict, X), *calls.values()], 0)
            for storage, (seconds, labels) in zip(calls, timings, strict=True):
                print(
                    f"{name}, {storage}: {seconds / baseline.seconds:.2f}× of "
                    f"{baseline.seconds:.2f} s, {_describe_match(labels, baseline.result)}",
                    flush=True,
                )


def _time_file_fit(path: Path, memory_limit: int | None) -> tuple[float, str]:
    """Return the seconds that the fit takes, and a digest of its labels."""
    if memory_limit:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
    X, start = np.load(path, mmap_mode="r" if memory_limit else None), time.perf_counter()
    digest = hashlib.sha256(_fit_predict(X)).hexdigest()
    return time.perf_counter() - start, digest


def time_capped_fit(directory: Path) -> None:
    """Time a fit on an 8 GB file with RLIMIT_DATA at 1 GB, and then with the file in memory."""
    path = directory / "large.npy"
    n_rows, n_features = _write_npy(path, load("fashion50", dtype=np.float32), 8e9).shape
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as executor:
        results = executor.map(_time_file_fit, [path] * 2, [10**9, None])
        (capped_seconds, actual), (uncapped_seconds, expected) = results
    print(
        f"{n_rows:,} × {n_features}: {capped_seconds:.0f} s under the cap, "
        f"{uncapped_seconds:.0f} s in memory, {_describe_match(actual, expected)}"
    )


if __name__ == "__main__":
    commands = {"cached": time_cached_files, "capped": time_capped_fit}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.storage", description=__doc__)
    parser.add_argument("command", choices=commands)
    with tempfile.TemporaryDirectory() as directory:
        commands[parser.parse_args().command](Path(directory))
