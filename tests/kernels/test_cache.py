"""The disk cache, tested on a copy of the kernel package with one tiny kernel added."""

import ast
import compileall
import shutil
import sys
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest
from numba import core

from fastclust._kernels import host, sources
from tests.support import ROOT, call_in_subprocess, run_python, start_python, wait_for_process

CALLEE = "from .jit import inline\n@inline\ndef step(): return {}\n"
CALLER = "from .jit import kernel\nfrom .callee import step\n@kernel\ndef add(x): return x + step()"
# Prints the result and the number of cache hits.
COMMAND = "from kernels.caller import add; print(add(1), len(add.stats.cache_hits))"


@pytest.fixture
def root(tmp_path):
    package = tmp_path / "kernels"
    shutil.copytree(ROOT / "fastclust/_kernels", package, ignore=lambda *_: ["__pycache__"])
    (package / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)
    return tmp_path


def start_kernel(root, **variables):
    variables = {"NUMBA_CACHE_DIR": "", **variables}
    return start_python("-B", "-c", COMMAND, cwd=root, **variables)


def test_cache_hits_until_a_callee_is_edited(root):
    assert [wait_for_process(start_kernel(root)) for _ in range(2)] == ["2 0", "2 1"]
    (root / "kernels/callee.py").write_text(CALLEE.format(5))
    assert wait_for_process(start_kernel(root)) == "6 0"
    assert len(list(root.rglob("*.kernel"))) == 1


def test_cache_hits_after_an_unrelated_module_is_edited(root):
    wait_for_process(start_kernel(root))
    with (root / "kernels/simd.py").open("a") as file:
        file.write("UNRELATED = 1")
    assert wait_for_process(start_kernel(root)) == "2 1"


def test_cache_misses_after_the_fields_of_an_argument_are_reordered(root):
    (root / "kernels/caller.py").write_text(
        "from .jit import kernel\n@kernel\ndef subtract(pair): return pair.a - pair.b"
    )
    script = "from kernels import caller, pair; print(caller.subtract(pair.Pair(a=5, b=2)))"
    for fields in ("a b", "b a"):
        (root / "kernels/pair.py").write_text(
            f"import collections\nPair = collections.namedtuple('Pair', '{fields}')"
        )
        assert run_python("-B", "-c", script, cwd=root, NUMBA_CACHE_DIR="") == "3"


@pytest.mark.skipif(host.INSTRUCTION_SET not in ("AVX2", "AVX-512"), reason="requires AVX2")
def test_cache_is_shared_only_by_hosts_with_the_same_instruction_sets(root):
    def run_kernel(cpu_name, *extra_flags):
        flags = [host.describe_target("avx2")["NUMBA_CPU_FEATURES"], *extra_flags]
        variables = {"NUMBA_CPU_NAME": cpu_name, "NUMBA_CPU_FEATURES": ",".join(flags)}
        return wait_for_process(start_kernel(root, **variables))

    assert run_kernel("znver3", "+sse4a") == "2 0"
    assert run_kernel("haswell", "-sse4a") == "2 1"
    assert run_kernel("haswell", "-bmi2") == "2 0"
    # Without a list of features, the name implies them.
    variables = {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": ""}
    assert wait_for_process(start_kernel(root, **variables)) == "2 0"


def print_assembly():
    fill = import_module("kernels.caller").fill
    fill.compile("int64(int64)")
    print(*fill.inspect_asm().values())


@pytest.mark.skipif(not host.TRIPLE.startswith("x86_64"), reason="requires x86-64")
def test_kernels_use_no_instruction_set_outside_the_key(root):
    (root / "kernels/caller.py").write_text(
        "from .jit import kernel\n@kernel\ndef fill(x): return x | (x - 1)"
    )
    # This processor's name implies TBM, which has `blsfill` for the expression.
    variables = {"NUMBA_CPU_NAME": "bdver4", "NUMBA_CACHE_DIR": ""}
    for features, is_used in [
        ("", True),
        (host.describe_target("avx2")["NUMBA_CPU_FEATURES"], False),
    ]:
        options = {"cwd": root, "NUMBA_CPU_FEATURES": features, **variables}
        assert ("blsfill" in call_in_subprocess(print_assembly, **options)) == is_used


def test_precompiled_entries_are_loaded_and_others_compiled(root):
    wait_for_process(start_kernel(root))
    (root / "kernels/__pycache__").rename(root / "kernels/precompiled")
    variables = {"NUMBA_CACHE_DIR": str(root / "cache")}
    assert wait_for_process(start_kernel(root, **variables)) == "2 1"
    assert wait_for_process(start_kernel(root, NUMBA_OPT="1", **variables)) == "2 0"


def test_find_imports_agrees_with_the_syntax_tree():
    for module, source in sources.MODULES.items():
        expected = set()
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                expected |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                name = "." * node.level + (node.module or "")
                parent = resolve_name(name, module.rpartition(".")[0])
                expected |= {parent, *(f"{parent}.{alias.name}" for alias in node.names)}
        assert sources.find_imports(module) == expected & sources.MODULES.keys(), module


def test_cache_replaces_corrupt_entries(root):
    wait_for_process(start_kernel(root))
    (entry,) = root.rglob("*.kernel")
    original = entry.read_bytes()
    for corrupt in (b"", original[:-100], original[:500] + b"damage" + original[506:]):
        entry.write_bytes(corrupt)
        assert wait_for_process(start_kernel(root)) == "2 0"
    assert wait_for_process(start_kernel(root)) == "2 1"


def test_kernel_runs_without_a_writable_directory(root):
    # A file at the directory's path blocks even the superuser.
    blocked = root / "kernels/__pycache__"
    blocked.touch()
    assert (
        wait_for_process(start_kernel(root, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)))
        == "2 0"
    )
    assert not list(root.rglob("*.kernel"))


def test_concurrent_cold_starts_write_one_valid_entry(root):
    processes = [start_kernel(root) for _ in range(2)]
    assert [wait_for_process(process).split()[0] for process in processes] == ["2", "2"]
    assert wait_for_process(start_kernel(root)) == "2 1"
    assert len(list(root.rglob("*.kernel"))) == 1


def run_kernel_on_disk(disk_state):
    # Permissions do not restrict the superuser, so make each write fail instead.
    if disk_state == "read_only":
        Path.mkdir = Path.write_bytes = None
    elif disk_state == "full":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))
    add = import_module("kernels.caller").add
    print(add(1), len(add.stats.cache_hits))


def test_cache_tolerates_full_and_read_only_directories(root):
    variables = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(root / "home")}
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    steps = [("full", "2 0", 0), ("writable", "2 0", 1), ("read_only", "2 1", 1)]
    for disk_state, expected, n_entries in steps:
        assert call_in_subprocess(run_kernel_on_disk, disk_state, cwd=root, **variables) == expected
        assert len(list(root.rglob("*.kernel"))) == n_entries


@pytest.mark.parametrize("layout", ["zip", "zip of bytecode", "bytecode"])
def test_cache_tracks_zipped_and_bytecode_only_packages(root, layout):
    def install(step):
        (root / "kernels/callee.py").write_text(CALLEE.format(step))
        shutil.copytree(root / "kernels", root / "site/kernels", dirs_exist_ok=True)
        if "bytecode" in layout:
            compileall.compile_dir(root / "site", quiet=1, legacy=True, force=True)
            for source in (root / "site").rglob("*.py"):
                source.unlink()
        return (
            shutil.make_archive(root / "app", "zip", root / "site") if "zip" in layout else "site"
        )

    def run_kernel(path):
        variables = {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(root / "cache")}
        return run_python("-P", "-c", COMMAND, cwd=root, **variables)

    path = install(1)
    assert [run_kernel(path), run_kernel(path), run_kernel(install(5))] == ["2 0", "2 1", "6 0"]


NUMBA_CHANGES = {
    "removed_method": lambda: delattr(core.compiler.CompileResult, "_rebuild"),
    "removed_module": lambda: sys.modules.update({"numba.misc.appdirs": None}),
    "removed_global": lambda: delattr(core.registry, "cpu_target"),
    "changed_signature": lambda: setattr(
        core.compiler.CompileResult, "_reduce", lambda self, protocol: None
    ),
    "renamed_attribute": lambda: setattr(
        core.dispatcher.Dispatcher, "_cache", property(None, lambda *_: None)
    ),
}


def run_kernel_with_changed_numba(change):
    NUMBA_CHANGES[change]()
    with pytest.raises(RuntimeError, match=r"cannot work with Numba .* Upgrade fastclust"):
        import_module("kernels.caller").add(1)


@pytest.mark.parametrize("change", NUMBA_CHANGES)
def test_changed_numba_internals_raise_runtime_error(root, change):
    call_in_subprocess(run_kernel_with_changed_numba, change, cwd=root, NUMBA_CACHE_DIR="")
