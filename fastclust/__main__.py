"""Compile the kernels ahead of time, print versions, or run a script under the patch."""

import argparse
import platform
import runpy
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

from . import __version__
from ._compat.call_log import collect_calls
from ._compat.patch import patch
from ._core.cpus import get_default_thread_count
from ._kernels import host
from ._warmup import FAMILIES, compile_kernels


def run_program(program: str, arguments: list[str], is_module: bool, report: bool) -> None:
    """Run a Python script or module, with its clustering calls routed to fastclust."""
    patch()
    sys.argv = [program, *arguments]
    with ExitStack() as stack:
        if report:  # also if the program exits or raises
            stack.callback(
                print, "", stack.enter_context(collect_calls()), sep="\n", file=sys.stderr
            )
        if is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            sys.path[0] = str(Path(program).resolve().parent)
            runpy.run_path(program, run_name="__main__")


def print_info() -> None:
    """Print the versions, processor, vector width and default thread count."""
    fields = {
        "fastclust": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in ("numpy", "scipy", "numba", "llvmlite")},
        "processor": f"{host.CPU_NAME} ({host.TRIPLE})",
        "vectors": f"{host.VECTOR_BITS} bits ({host.INSTRUCTION_SET})",
        "threads": get_default_thread_count(),
    }
    for name, value in fields.items():
        print(f"{name:<10} {value}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m fastclust", description=__doc__)
    subparsers = parser.add_subparsers(required=True)
    commands = {"warmup": compile_kernels, "info": print_info, "run": run_program}
    for name, command in commands.items():
        subparsers.add_parser(name, help=command.__doc__).set_defaults(command=command)
    warmup = subparsers.choices["warmup"]
    warmup.add_argument("families", nargs="*", choices=FAMILIES, help="by default all of them")
    warmup.add_argument(
        "--target",
        dest="targets",
        action="append",
        default=[],
        choices=host.TARGETS,
        help="also compile for hosts with these instruction sets; may be repeated",
    )
    run = subparsers.choices["run"]
    run.add_argument("--report", action="store_true", help="end with a table of the calls")
    run.add_argument("-m", dest="is_module", action="store_true", help="program is a module name")
    run.add_argument("program")
    run.add_argument("arguments", nargs=argparse.REMAINDER)
    options = vars(parser.parse_args(arguments))
    options.pop("command")(**options)


if __name__ == "__main__":
    main()
