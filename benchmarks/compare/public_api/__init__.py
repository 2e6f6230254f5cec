"""Every public function and interface, on many input shapes, dtypes and memory layouts."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ..timing import FASTCLUSTER, SCIPY, SERIAL_SKLEARN, SKLEARN, Benchmark, Call, Case, Peer
from . import density, labels, mixtures, pairwise, rows, selection, trees
from .jobs import Job


def _call_without_warnings(call: Call) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return call()


class Sweep(NamedTuple):
    make_inputs: Callable[[int], dict[str, Any]]  # from a size to the named input variants
    make_jobs: Callable[[Any], dict[str, Job]]
    description: str
    default_peer: Peer
    sizes: tuple[int, int, int] = (40, 2000, 20_000)  # tiny, medium, and 10 * medium
    expected_exponent: int = 1  # the jobs need O(size ** expected_exponent) time

    def generate_jobs(self, size: int) -> Iterator[tuple[str, Job]]:
        for input_name, data in self.make_inputs(size).items():
            for name, job in _call_without_warnings(partial(self.make_jobs, data)).items():
                call = partial(_call_without_warnings, job.call)
                yield f"{name}, {input_name}", job._replace(call=call)

    def generate_cases(self) -> Iterator[Case]:
        for size in self.sizes:
            for title, job in self.generate_jobs(size):
                if job.peer_call and size <= job.max_size:
                    peer_calls = {job.peer or self.default_peer: job.peer_call}
                    yield Case(f"{title}, n = {size:,}", job.call, peer_calls, job.check)


SWEEPS = {
    "fits": Sweep(rows.make_inputs, rows.make_fit_jobs, "fit", SKLEARN),
    "rows": Sweep(rows.make_inputs, rows.make_single_pass_jobs, "single-pass function", SKLEARN),
    "studies": Sweep(
        rows.make_inputs,
        selection.make_jobs,
        "model selection function",
        SKLEARN,
        (40, 100, 1000),
        2,
    ),
    "pairs": Sweep(
        rows.make_inputs, pairwise.make_jobs, "all-pairs function", FASTCLUSTER, (40, 200, 2000), 2
    ),
    "density": Sweep(
        rows.make_inputs,
        density.make_jobs,
        "neighbor or density method",
        SKLEARN,
        (40, 200, 2000),
        2,
    ),
    "mixtures": Sweep(
        rows.make_inputs, mixtures.make_jobs, "mixture function", SKLEARN, (40, 500, 5000)
    ),
    "trees": Sweep(
        trees.make_inputs, trees.make_jobs, "function of a tree", SCIPY, (40, 500, 5000)
    ),
    "labels": Sweep(labels.make_inputs, labels.make_jobs, "function of labels", SERIAL_SKLEARN),
}
BENCHMARKS = {
    f"everything-{name}": Benchmark(
        sweep.generate_cases,
        f"Every {sweep.description} that has a peer, on several input types.",
        0.004,
    )
    for name, sweep in SWEEPS.items()
}
