"""Run and time a peer in a worker process, because it has no wheel for fastclust's Python.

    python3.13 -m venv build/worker
    build/worker/bin/pip install hdbscan-rs superkmeans
    export FASTCLUST_WORKER_PYTHON=$PWD/build/worker/bin/python

`worker_peers.py` is the worker's script, and has a function for each such peer.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from . import worker_peers
from .timing import TimedResult

_PYTHON_VARIABLE = "FASTCLUST_WORKER_PYTHON"


def _run_script(*arguments: str) -> str:
    if not (python := os.environ.get(_PYTHON_VARIABLE)):
        raise RuntimeError(
            f"{_PYTHON_VARIABLE} is not set. Set it to the interpreter of an environment that has "
            f"{', '.join(worker_peers.PACKAGES)}, as the docstring of {__name__} describes."
        )
    return subprocess.check_output([python, "-I", worker_peers.__file__, *arguments], text=True)


def run_in_worker(
    function: Callable[..., np.ndarray], X: np.ndarray, **options: object
) -> TimedResult:
    """Time `function(X, **options)` in a new worker, excluding its start-up and file transfers.

    `function` must be defined in `worker_peers`, and `options` must be JSON serializable.
    """
    with tempfile.TemporaryDirectory() as directory:
        np.save(Path(directory, "input.npy"), X)
        _run_script(function.__name__, directory, json.dumps(options))
        with np.load(Path(directory, "output.npz")) as output:
            return TimedResult(float(output["seconds"]), output["result"])


def get_worker_versions() -> str | None:
    """Return the versions of the worker's Python and peers, or None if no worker is configured."""
    return _run_script("--version").strip() if os.environ.get(_PYTHON_VARIABLE) else None
