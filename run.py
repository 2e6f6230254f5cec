"""Set up .venv if necessary, and run a command in it. Needs only Python 3.14 or later.

python run.py demo                 reduce photographs to 64 colors, and save demo.png
python run.py test [pytest args]   run the tests
python run.py docs                 build the manual, at build/manual/index.html
python run.py wheel [warmup args]  build dist/, with a wheel that carries the compiled kernels
python run.py dev                  only install, with the linters and asv
python run.py lock                 renew requirements-lock.txt to the latest releases
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
VENV_PYTHON = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = VENV / VENV_PYTHON
LOCK_FILE = ROOT / "requirements-lock.txt"
PIP_INSTALL = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
NEWEST_PYTHON = "python3.15"
X86_TARGETS = "avx2", "avx2-vnni", "avx512", "avx512-vnni"
COMMANDS = {  # the extra that each needs, and the arguments for Python
    "demo": ("examples", "examples/colors.py"),
    "test": ("test", "-m pytest -n auto --maxprocesses 4 --dist worksteal"),
    "docs": ("docs", "-m sphinx --fail-on-warning -c docs . build/manual"),
    "dev": ("dev", "-m fastclust info"),
    "lock": (
        "lock",
        "-m uv pip compile pyproject.toml --extra dev --extra lock --group build --universal "
        f"--upgrade --quiet --no-annotate --output-file {LOCK_FILE.name} --no-header",
    ),
}


def run_python(*arguments: str | Path, interpreter: str | Path = PYTHON) -> None:
    if status := subprocess.call([interpreter, *arguments], cwd=ROOT):
        sys.exit(status)


def install_extra(extra: str) -> None:
    """Install the project with an extra, unless that was done for this directory and lock file."""
    stamp = VENV / f"installed-{extra}"
    expected = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes() + LOCK_FILE.read_bytes()
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == expected:
        return
    print(f"Installing fastclust[{extra}] into {VENV}", flush=True)
    if not (PYTHON.exists() and any(PYTHON.parent.glob("pip*"))):
        # Every test dependency has a build for the version in .python-version.
        preferred = shutil.which("python" + (ROOT / ".python-version").read_text().strip())
        run_python("-m", "venv", "--clear", VENV, interpreter=preferred or sys.executable)
    # Renewing the lock file must work when it conflicts with an edited pyproject.toml.
    pins = [] if extra == "lock" else ["--constraint", LOCK_FILE, "--build-constraint", LOCK_FILE]
    run_python(*PIP_INSTALL, *pins, "--editable", f".[{extra}]")
    stamp.write_bytes(expected)


def create_environment(
    interpreter: str, directory: Path, *requirements: str
) -> Callable[..., None]:
    """Create a virtual environment, and return a function that runs one of its modules."""
    run_python("-m", "venv", "--clear", directory, interpreter=interpreter)
    run_module = partial(run_python, "-I", "-m", interpreter=directory / VENV_PYTHON)
    run_module(*PIP_INSTALL[1:], "--constraint", LOCK_FILE, *requirements)
    return run_module


def build_wheels(warmup_arguments: list[str]) -> None:
    """Build the sdist, the pure wheel, and one with kernels for this Python and the newest."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        run_module = create_environment(sys.executable, directory / "tools", "build", "wheel")
        run_module("build", "--outdir", directory / "dist")
        (pure_wheel,) = directory.glob("dist/*.whl")
        os.environ["NUMBA_CACHE_DIR"] = str(directory / "cache")
        is_newest = "python" + sysconfig.get_python_version() == NEWEST_PYTHON
        newest = None if is_newest else shutil.which(NEWEST_PYTHON)
        for interpreter in filter(None, [sys.executable, newest]):
            run = create_environment(interpreter, directory / "venv", f"{pure_wheel}[sklearn]")
            run("fastclust", "warmup", *warmup_arguments)

        run_module("wheel", "unpack", pure_wheel, "--dest", directory / "unpacked")
        (tree,) = directory.glob("unpacked/*")
        (precompiled := tree / "fastclust/_kernels/precompiled").mkdir()
        for entry in directory.glob("cache/*/*.kernel"):
            entry.move_into(precompiled)
        run_module("wheel", "pack", tree, "--dest-dir", directory)
        # The Python tag stays py3, since any other version compiles its own kernels.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        run_module(
            "wheel", "tags", "--remove", "--platform-tag", platform, directory / pure_wheel.name
        )
        (ROOT / "dist").mkdir(exist_ok=True)
        for path in [*directory.glob("*.whl"), *directory.glob("dist/*")]:
            print(path.move_into(ROOT / "dist"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["wheel"]:
        is_x86 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
        build_wheels(sys.argv[2:] or [f"--target={target}" for target in X86_TARGETS if is_x86])
        sys.exit()
    if len(sys.argv) < 2 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    extra, arguments = COMMANDS[sys.argv[1]]
    install_extra(extra)
    run_python(*arguments.split(), *sys.argv[2:])
