import contextlib
import io
import itertools

import numpy as np
import pytest

import fastclust as fc
from fastclust._kernels import host
from tests.support import call_in_subprocess, run_python


def test_info_prints_version_threads_and_vector_width():
    output = run_python("-m", "fastclust", "info", OMP_NUM_THREADS="1")
    fields = dict(line.split(maxsplit=1) for line in output.splitlines())
    assert (fields["fastclust"], fields["threads"]) == (fc.__version__, "1")
    assert "bits" in fields["vectors"]


def fit_without_compiler_after_warmup():
    from numba.core.dispatcher import _FunctionCompiler

    _FunctionCompiler.compile = None
    for dtype, n_features, init in itertools.product("fdB", (1, 3, 40), ("random", "k-means++")):
        X = np.random.default_rng(0).integers(200, size=(n_features, 9000)).astype(dtype).T
        for weights in (None, np.arange(len(X))):
            result = fc.kmeans(X, 40, init, tol=1e-4, sample_weight=weights, rng=0)
        result.predict(X.astype(np.float32))
        result.predict(X.astype(float) * 1e100)


@pytest.mark.slow
def test_warmup_compiles_all_kmeans_kernels(tmp_path):
    output = run_python("-m", "fastclust", "warmup", "kmeans", NUMBA_CACHE_DIR=str(tmp_path))
    assert "linkage" not in output
    call_in_subprocess(fit_without_compiler_after_warmup, NUMBA_CACHE_DIR=str(tmp_path))


@pytest.mark.slow
def test_warmup_runs_every_family():
    output = run_python("-m", "fastclust", "warmup")
    for title in ("k-means", "linkage", "density", "mixtures", "metrics", "mixed tables"):
        assert title in output


def fit_mixture_without_compiler():
    from numba.core.dispatcher import _FunctionCompiler

    _FunctionCompiler.compile = None
    result = fc.gaussian_mixture([[0.0, 1.0], [1.0, 0.0], [8.0, 9.0], [9.0, 8.0]], 2, rng=0)
    assert sorted(result.means[:, 0]) == pytest.approx([0.5, 8.5])


@pytest.mark.slow
@pytest.mark.skipif(host.INSTRUCTION_SET not in ("AVX2", "AVX-512"), reason="requires AVX2")
def test_warmup_compiles_for_other_targets(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    baseline = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    targets = ["--target=avx2", "--target=avx512-vnni"]
    run_python("-m", "fastclust", "warmup", "mixtures", *targets, **cache, **baseline)
    entries = list(tmp_path.rglob("*-accumulate_statistics-*.kernel"))
    assert len(entries) == 3
    call_in_subprocess(fit_mixture_without_compiler, **cache, **host.describe_target("avx2"))


def print_notice_count(is_terminal):
    with contextlib.redirect_stderr(io.StringIO()) as stream:
        stream.isatty = lambda: is_terminal
        fc.partition_distance([0, 0, 1], [0, 1, 1])
    print(stream.getvalue().count("is compiling"))


def test_only_a_terminal_is_told_of_compilation(tmp_path):
    counts = [
        call_in_subprocess(print_notice_count, is_terminal, NUMBA_CACHE_DIR=str(tmp_path / name))
        for name, is_terminal in [("first", False), ("second", True), ("second", True)]
    ]
    assert counts == ["0", "1", "0"]
