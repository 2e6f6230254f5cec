"""Independent runs. Each has its own seed, so results do not depend on the executor."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.matrix import as_read_only
from .._input import InputSpec
from .._kernels.jit import Array
from .observations import Observations

type Run[Job, Result] = Callable[[Observations, Job, np.random.Generator], Result]

_MAX_TASKS = 256  # each task is sent the rows, unless the executor has `scatter`


def _run_batch[Job, Result](
    X: Array,
    spec: InputSpec,
    is_mostly_missing: Array | None,
    n_threads: int,
    run: Run[Job, Result],
    jobs: list[tuple[Job, int]],
) -> list[Result]:
    data = Observations(as_read_only(X), spec, is_mostly_missing, ThreadExecutor(n_threads))
    return [run(data, job, np.random.default_rng(seed)) for job, seed in jobs]


def run_all[Job, Result](
    run: Run[Job, Result],
    jobs: Sequence[Job],
    data: Observations,
    rng: np.random.Generator,
    executor: Any,
    n_threads: int | None,
    progress: Progress,
) -> Iterator[Result]:
    """Yield `run(data, job, generator)` for each of the `jobs`, in order."""
    seeded = list(zip(jobs, rng.integers(2**63, size=len(jobs)).tolist(), strict=True))
    if executor is None:
        for job, seed in seeded:
            yield run(data, job, np.random.default_rng(seed))
            progress.advance()
        return
    if not hasattr(executor, "submit"):
        raise ValueError(
            f"executor is {executor!r:.60}. Give a concurrent.futures executor or a Dask client."
        )
    X, options = data.values, (data.spec, data.is_mostly_missing, n_threads or 1)
    rows = executor.scatter(X, broadcast=True, hash=False) if hasattr(executor, "scatter") else X
    batch_size = -(-len(jobs) // _MAX_TASKS)
    futures = [
        executor.submit(_run_batch, rows, *options, run, seeded[start : start + batch_size])
        for start in range(0, len(jobs), batch_size)
    ]
    try:
        for future in futures:
            yield from (results := future.result())
            progress.advance(len(results))
    except BaseException:
        for future in futures:
            future.cancel()
        raise
