"""Checkpoint files, from which a fit resumes to the same result.

Format 1 is an uncompressed `.npz` without pickles. `header` holds JSON as bytes, with the version
under "format". `current` and `best`, if present, hold centers as float64, in scaled units.

A callable `init` is identified by its results. The header's "starts" has, for each run that has
begun, the generator's state before the call and a digest of the start. Older files lack it.
"""

import hashlib
import json
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .._core.archives import Archive
from .._data.containers import is_sparse
from .._data.dataset import LocalDataset
from .._data.labels import Partition
from .._data.sparse import normalize_sparse_entries
from .._kernels.jit import Array
from .init import Init
from .lloyd import Fit, Step, assign_final_labels
from .policy import Policy
from .problem import KMeansProblem

FORMAT = 1
_STEP_KEYS = ("n_iter", "moved", "history")  # the format's names for the fields of `Step`
_WORK_PER_WRITE = 20  # so writing takes at most about 5% of the time
_REPLAY_COUNT = 2  # further calls, to find out if a callable `init` is deterministic
_HINT = "Delete it to start again, or give another path."


def _to_json_types(value: Any) -> Any:
    """Return `value` after a JSON round trip."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def describe_init(init: Any) -> str:
    if isinstance(init, str) or callable(init):
        return init if isinstance(init, str) else "a function"
    values = np.asarray(init.toarray() if is_sparse(init) else init)
    return hashlib.sha256(repr(values.tolist()).encode()).hexdigest()


def _hash_start(start: Init) -> str:
    """Return a digest of a checked start: a name, centers, row indices or a partition."""
    if isinstance(start, str):
        return start
    values = start.codes if isinstance(start, Partition) else start
    return hashlib.sha256(np.asarray(values, "<f8").tobytes()).hexdigest()


def _hash_code(function: Any) -> str:
    """Return a digest of a callable's name and bytecode, which is the same in another process."""
    function = getattr(function, "func", function)  # of a `functools.partial`
    parts = [getattr(function, "__qualname__", type(function).__qualname__)]
    if code := getattr(function, "__code__", None):
        constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
        parts += [code.co_code, code.co_names, constants]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _mix_bits(values: Array) -> Array:
    """Apply the finalizer of SplitMix64."""
    values = (values ^ values >> 30) * 0xBF58476D1CE4E5B9
    values = (values ^ values >> 27) * 0x94D049BB133111EB
    return values ^ values >> 31


def _hash_rows(block: LocalDataset, first_row: int) -> int:
    """Return a sum of row hashes, which does not depend on the block boundaries."""
    total, step = 0, 1 + 2**16 // block.n_features
    for start in range(0, block.n, step):
        rows = np.arange(start, min(start + step, block.n))
        words = block.get_rows(rows).astype("<f8").view("<u4")
        hashes = words @ (_mix_bits(np.arange(1, words.shape[1] + 1, dtype=np.uint64)) | 1)
        if block.weights is not None:
            hashes += _mix_bits(block.weights[rows].view(np.uint64))
        total += int(_mix_bits(hashes + _mix_bits((rows + first_row).astype(np.uint64))).sum())
    return total


def _hash_entries(problem: KMeansProblem) -> int:
    """Return a digest of sparse rows. Format 1 fixes their normalization."""
    data = problem.data
    X, weights = data.X, np.zeros(0) if data.weights is None else data.weights
    entries = normalize_sparse_entries(problem.matrix.values) if data.units.normalized else X.data
    return sum(
        zlib.crc32(part.astype("<f8").tobytes()) << 16 * i
        for i, part in enumerate((entries, X.indices, X.indptr, weights))
    )


class Checkpoint:
    def __init__(
        self, path: Any, problem: KMeansProblem, settings: dict[str, Any], init: Any, rng_state: Any
    ) -> None:
        """`rng_state` is the generator's state before `problem` read its first start."""
        self._path, self._rng, self._next_write_time = Path(path), problem.sampler.rng, 0.0
        self._archive = Archive(self._path, "checkpoint", FORMAT, _HINT, "class")
        data, units = problem.data, problem.data.units
        digest = _hash_entries(problem) if data.storage == "sparse" else data.fold(_hash_rows, sum)
        digest %= 2**64
        # `digest` covers imputed rows, so it does not show which values were missing.
        missing = zlib.crc32(np.isnan(data.X).tobytes()) if data.has_missing else None
        settings = settings | {"allow_missing": missing}
        self._problem, self._code = problem, _hash_code(init) if callable(init) else None
        self._first_start = _to_json_types({"rng": rng_state, "digest": _hash_start(problem.init)})
        self._starts = {"0": self._first_start}
        fingerprint = data.X.shape, units.is_float32, units.exponent, units.weight_exponent, digest
        self._identity = _to_json_types({"data": fingerprint, "settings": settings})
        self.n_runs = 0  # completed
        self.step: Step | None = None  # of the current run
        self.shift_limit: float | None = None  # of that run's policy
        self.best: Fit | None = None
        if self._path.exists():
            self._load(problem)
        else:
            self._write()  # raises for an invalid path before the seeding

    def _load(self, problem: KMeansProblem) -> None:
        header, arrays = self._archive.read()
        with self._archive.translate_errors():
            data, stored = header["data"], header["settings"]
        if data != self._identity["data"]:
            raise ValueError(f"checkpoint {self._path} belongs to other data or weights. {_HINT}")
        current = self._identity["settings"]
        if (current["init"], stored.get("init")) == ("auto", "k-means++"):  # the default in 0.1.0
            problem.init = current["init"] = self._first_start["digest"] = "k-means++"
        # Older files lack some of the settings.
        mismatches = [name for name in current if stored.get(name, current[name]) != current[name]]
        if not (mismatches or self._reproduces_starts(header)):
            mismatches = ["init"]
        if mismatches:
            raise ValueError(
                f"checkpoint {self._path} belongs to a fit with other settings: "
                f"{', '.join(mismatches)}. {_HINT}"
            )
        self._starts = header.get("starts", {})
        self._rng.bit_generator.state, self.n_runs = header["rng"], header["n_runs"]
        if "current" in arrays:
            self.shift_limit = header["current"]["shift_limit"]
            fields = (header["current"][key] for key in _STEP_KEYS)
            self.step = Step(arrays["current"], *fields)
        if "best" in arrays:
            best = header["best"]
            ending = arrays["best"], best["n_iter"], best["converged"]
            fit = assign_final_labels(problem.data, problem.objective, *ending)
            self.best = fit._replace(history=best["history"])

    def _reproduces_starts(self, header: dict[str, Any]) -> bool:
        """Return True if `init` gives the recorded starts, from the recorded generator states."""

        def replay_start(state: Any) -> str:
            self._rng.bit_generator.state = state
            return _hash_start(self._problem.read_start())

        first = self._first_start
        for run, start in header.get("starts", {}).items():
            is_known = run == "0" and start["rng"] == first["rng"]
            digest = first["digest"] if is_known else replay_start(start["rng"])
            if digest != start["digest"]:
                # A callable with its own source of randomness can be identified only by its code.
                digests = {digest, *(replay_start(start["rng"]) for _ in range(_REPLAY_COUNT))}
                return len(digests) > 1 and header["init_code"] == self._code
        return True

    def read_start(self, run: int) -> Init:
        """Return the start of a `run`, and record it."""
        state = _to_json_types(self._rng.bit_generator.state)
        start = self._problem.get_start(run)
        if not run:
            self._starts["0"] = self._first_start
        elif self._code:
            self._starts[str(run)] = {"rng": state, "digest": _hash_start(start)}
        return start

    def _write(self) -> None:
        started, arrays = time.monotonic(), {}
        header = {
            **self._identity,
            "rng": self._rng.bit_generator.state,
            "n_runs": self.n_runs,
            "starts": self._starts,
            "init_code": self._code,
        }
        if self.step:
            arrays["current"], *fields = self.step
            header["current"] = dict(zip(_STEP_KEYS, fields, strict=True))
            header["current"]["shift_limit"] = self.shift_limit
        if best := self.best:
            header["best"] = {key: getattr(best, key) for key in ("n_iter", "converged", "history")}
            arrays["best"] = best.centers
        self._archive.write(_to_json_types(header), arrays)
        self._next_write_time = time.monotonic() + _WORK_PER_WRITE * (time.monotonic() - started)

    def record_step(self, step: Step, policy: Policy) -> None:
        self.step, self.shift_limit = step, policy.shift_limit
        if step.n_iter <= 1 or time.monotonic() >= self._next_write_time:
            self._write()

    def record_run(self, best: Fit) -> None:
        self.n_runs, self.best, self.step, self.shift_limit = self.n_runs + 1, best, None, None
        self._write()
