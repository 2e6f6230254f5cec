"""Compilation ahead of time, in processes, since Numba compiles under one lock.

A worker must set its target before it imports Numba, so the kernels are imported in functions.
"""

import multiprocessing
import os
import pickle
import pkgutil
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

from .._core.cpus import get_default_thread_count
from .jobs import FAMILIES as FAMILIES

type _Signatures = dict[str, set[bytes]]  # the pickled argument types of each kernel, by its name


def _set_environment(variables: dict[str, str]) -> None:
    os.environ.update(variables)


def _start_pool(variables: dict[str, str]) -> ProcessPoolExecutor:
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(get_default_thread_count(), context, _set_environment, (variables,))


def _run_family(family: str) -> _Signatures:
    from .._kernels.jit import KERNELS

    FAMILIES[family]()
    return {
        f"{kernel.__module__}:{kernel.__name__}": set(map(pickle.dumps, kernel.signatures))
        for kernel in KERNELS
    }


def _compile_signatures(kernels: _Signatures) -> None:
    for name, signatures in kernels.items():
        for signature in signatures:
            pkgutil.resolve_name(name).compile(pickle.loads(signature))


def compile_kernels(families: list[str], targets: list[str]) -> None:
    """Compile the kernels into the disk cache."""
    from .._kernels.host import describe_target

    environments = {target: describe_target(target) for target in targets}
    # This host may not be able to run a target's code, so only its own run can find the types.
    # A package's kernels share helpers, which each process must compile for itself.
    packages = defaultdict[str, _Signatures](lambda: defaultdict(set))
    with _start_pool({}) as pool:
        for kernels in pool.map(
            _run_family, [f for f in FAMILIES if f in families or not families]
        ):
            for name, signatures in kernels.items():
                packages[name.rpartition(".")[0]][name] |= signatures
    jobs = sorted(packages.values(), key=lambda kernels: -sum(map(len, kernels.values())))
    for target, variables in environments.items():
        print(f"target {target}", flush=True)
        with _start_pool(variables) as pool:
            list(pool.map(_compile_signatures, jobs))
