"""The script that `worker.py` runs on an older Python. It must not import fastclust.

Each peer's function takes an array and keyword options, imports the peer, and returns an array.
"""

import json
import platform
import sys
import time
from importlib.metadata import distributions
from pathlib import Path

import numpy as np

PACKAGES = ("hdbscan-rs", "superkmeans")
_MAX_REPEATED_SECONDS = 1.0  # in a longer run, the import and the thread start-up are negligible


def fit_superkmeans(
    X: np.ndarray, k: int, should_assign: bool = True, **options: object
) -> np.ndarray:
    """Return the centers of `SuperKMeans(**options)`. With `should_assign`, also label `X`."""
    from superkmeans import SuperKMeans

    if options.get("angular"):
        X = X / np.sqrt(np.einsum("rf,rf->r", X, X))[:, None]
    model = SuperKMeans(k, X.shape[1], **options)
    centers = model.train(X)
    if should_assign:
        model.assign_training_points(X, centers)
    return centers


def fit_hdbscan_rs(X: np.ndarray, **options: object) -> np.ndarray:
    from hdbscan_rs import HDBSCAN

    return HDBSCAN(**options).fit_predict(X)


def _time_function(name: str, directory: str, options_json: str) -> None:
    function, options = globals()[name], json.loads(options_json)
    X, durations = np.load(Path(directory, "input.npy")), []
    for _ in range(2):  # the first run is a warm-up, unless it is long
        start = time.perf_counter()
        result = function(X, **options)
        durations.append(time.perf_counter() - start)
        if durations[0] > _MAX_REPEATED_SECONDS:
            break
    np.savez(Path(directory, "output.npz"), seconds=min(durations), result=result)


def _format_versions() -> str:
    peers = (f"{peer.name} {peer.version}" for peer in distributions() if peer.name in PACKAGES)
    return ", ".join([f"Python {platform.python_version()}", *sorted(peers)])


if __name__ == "__main__":
    if sys.argv[1] == "--version":
        print(_format_versions())
    else:
        _time_function(*sys.argv[1:])
