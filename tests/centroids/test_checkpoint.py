"""A fit that is killed at any moment resumes to the same result."""

import contextlib
import errno
import json
import os
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import fastclust as fc
from fastclust.centroids import checkpoint as checkpoints
from tests.support import assert_same_fit, call_in_subprocess, make_blobs, start_python

X = make_blobs(0, 400, 3)


def fit_with_checkpoint(path, rows=X, **changes):
    return fc.kmeans(rows, **{"n_clusters": 6, "n_init": 2, "rng": 0, **changes}, checkpoint=path)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tol": 1e-3, "history": True, "sample_weight": np.arange(400) % 3},
        {"max_iter": 3, "refine": True, "metric": "cosine"},
        {"init": lambda X, k, rng: X[rng.integers(len(X), size=k)] * 3},
        {"rows": sparse.csr_array(X), "init": "random"},
    ],
)
def test_checkpoint_resumes_after_any_write(changes, tmp_path, monkeypatch):
    expected, write, stops = fit_with_checkpoint(None, **changes), checkpoints.Checkpoint._write, []

    def write_and_stop(checkpoint):
        before = checkpoint._path.exists() and checkpoint._path.read_bytes()
        write(checkpoint)
        state = checkpoint.n_runs, checkpoint.step and checkpoint.step.n_iter, bool(before)
        if state not in stops:
            stops.append(state)
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "_WORK_PER_WRITE", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "_write", write_and_stop)
    result = None
    while result is None:
        with contextlib.suppress(KeyboardInterrupt):
            result = fit_with_checkpoint(tmp_path / "fit", **changes)
    assert len(stops) > 8
    assert_same_fit(result, expected)
    np.testing.assert_equal(vars(result), vars(expected))


def fit_until_killed(path):
    checkpoints._WORK_PER_WRITE, writes = 0, iter(range(99))

    def truncate_and_kill(descriptor):
        if next(writes) == 5:
            os.ftruncate(descriptor, 99)
            signal.raise_signal(signal.SIGKILL)

    os.fsync = truncate_and_kill
    fit_with_checkpoint(path)


def test_checkpoint_survives_kill_during_write(tmp_path):
    command = f"from {__name__} import fit_until_killed as f; f({str(tmp_path / 'fit')!r})"
    with start_python("-c", command) as process:
        process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert json.loads(np.load(tmp_path / "fit")["header"].tobytes())["current"]["n_iter"] == 3
    assert_same_fit(fit_with_checkpoint(tmp_path / "fit"), fit_with_checkpoint(None))
    assert [path.name for path in tmp_path.iterdir()] == ["fit"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rows": X[::-1]}, "other data"),
        ({"rows": np.where(np.arange(400)[:, None] == 77, np.nextafter(X, 0), X)}, "other data"),
        ({"sample_weight": np.arange(400)}, "other data or weights"),
        ({"n_clusters": 5}, "other settings: n_clusters"),
        ({"rng": 1, "tol": 0.1}, "other settings: rng, tol"),
    ],
)
def test_checkpoint_of_other_fit_is_rejected_and_unchanged(changes, cause, tmp_path):
    fit_with_checkpoint(path := tmp_path / "fit")
    saved = path.read_bytes()
    with pytest.raises(ValueError, match=cause):
        fit_with_checkpoint(path, **changes)
    assert path.read_bytes() == saved


def test_checkpoint_corruption_raises_or_has_no_effect(tmp_path):
    expected = fit_with_checkpoint(path := tmp_path / "fit")
    saved, errors = path.read_bytes(), []
    flipped = (saved[:i] + bytes([saved[i] ^ 5]) + saved[i + 1 :] for i in range(0, len(saved), 3))
    for content in (b"", b"notes", saved[:-30], *flipped):
        path.write_bytes(content)
        try:
            assert_same_fit(fit_with_checkpoint(path), expected)
        except ValueError as error:
            errors.append(str(error))
    assert len(errors) > len(saved) / 4
    assert all("is damaged" in message for message in errors)


def test_checkpoint_rejects_newer_format(tmp_path):
    np.savez(tmp_path / "fit", header=np.frombuffer(b'{"format": 2}', np.uint8))
    with pytest.raises(ValueError, match="has format 2"):
        fit_with_checkpoint(tmp_path / "fit.npz")


def test_checkpoint_reads_format_1(tmp_path):
    """The file is from a fit with `rng=None`, stopped in its second run."""
    (tmp_path / "fit").write_bytes(Path(__file__).with_name("checkpoint-1.npz").read_bytes())
    rows = np.arange(120.0).reshape(60, 2) ** 2 % 37
    result = fc.kmeans(rows, 4, n_init=3, checkpoint=tmp_path / "fit")
    assert_same_fit(result, fc.kmeans(rows, 4, n_init=3, rng=0))


def assert_locked(path):
    with pytest.raises(ValueError, match=r"checkpoint .* is in use"):
        fit_with_checkpoint(path)


def test_checkpoint_lock_rejects_concurrent_fit(tmp_path, monkeypatch):
    path, alias = tmp_path / "fit", tmp_path / ".." / tmp_path.name / "fit"

    def start_concurrent_fits(_):
        monkeypatch.undo()
        for name in (path, alias):
            assert_locked(name)
        outputs.append(call_in_subprocess(assert_locked, str(path)))

    outputs = []
    monkeypatch.setattr(os, "fsync", start_concurrent_fits)  # in the middle of a write
    assert_same_fit(fit_with_checkpoint(path), fit_with_checkpoint(None))
    assert outputs
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("n_good", [0, 2])
@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
def test_checkpoint_failed_write_keeps_previous_file(n_good, failure, tmp_path, monkeypatch):
    writes = iter(range(99))

    def sync(_):
        if next(writes) == n_good:
            raise failure

    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(type(failure)):
        fit_with_checkpoint(tmp_path / "fit")
    assert [path.name for path in tmp_path.iterdir()] == ["fit"] * (n_good > 0)
    monkeypatch.undo()
    assert_same_fit(fit_with_checkpoint(tmp_path / "fit"), fit_with_checkpoint(None))


def test_checkpoint_raises_for_missing_directory(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.+fit'$"):
        fit_with_checkpoint(tmp_path / "absent" / "fit")
    assert not list(tmp_path.iterdir())


def sample_rows(X, k, rng, offset=0):
    return X[rng.integers(len(X), size=k)] + offset


@pytest.mark.parametrize("seed", [0, None])
def test_checkpoint_identifies_callable_init_by_its_starts(seed, tmp_path):
    expected = fit_with_checkpoint(path := tmp_path / "fit", init=sample_rows, rng=seed)
    assert_same_fit(
        fit_with_checkpoint(path, init=partial(sample_rows, offset=0), rng=seed), expected
    )
    for other in (partial(sample_rows, offset=1), lambda X, k, rng: X[:k]):
        with pytest.raises(ValueError, match="other settings: init"):
            fit_with_checkpoint(path, init=other, rng=seed)


def test_checkpoint_checks_the_starts_of_later_runs(tmp_path):
    def make_init(offsets):
        return lambda X, k, rng: X[:k] + offsets.pop() if offsets else X[-k:]

    fit_with_checkpoint(path := tmp_path / "fit", init=lambda X, k, rng: X[:k])
    with pytest.raises(ValueError, match="other settings: init"):
        fit_with_checkpoint(path, init=make_init([0]))


def test_checkpoint_resumes_callable_with_its_own_generator(tmp_path):
    generator = np.random.default_rng(0)

    def sample_independently(X, k, rng):
        return sample_rows(X, k, generator)

    expected = fit_with_checkpoint(path := tmp_path / "fit", init=sample_independently)
    assert_same_fit(fit_with_checkpoint(path, init=sample_independently), expected)
    with pytest.raises(ValueError, match="other settings: init"):
        fit_with_checkpoint(path, init=lambda X, k, rng: sample_rows(X, k, generator, 1))


def test_checkpoint_distinguishes_missing_from_imputed_values(tmp_path):
    rows = np.c_[np.arange(9.0), np.arange(9.0)]
    incomplete = np.where(np.arange(18).reshape(9, 2) == 9, np.nan, rows)  # the column's mean
    fit_with_checkpoint(path := tmp_path / "fit", incomplete, allow_missing=True)
    with pytest.raises(ValueError, match="other settings: allow_missing"):
        fit_with_checkpoint(path, rows, allow_missing=True)


def test_checkpoint_checks_the_scaled_start(tmp_path):
    fit_with_checkpoint(path := tmp_path / "fit", init=X[:6], scale="zscore")
    with pytest.raises(ValueError, match="other settings: init"):
        fit_with_checkpoint(path, 2 * X, init=X[:6], scale="zscore")
