"""Lazy exports from a list of imports under `TYPE_CHECKING`, until Python 3.15's `lazy import`.

`lazy_loader.attach_stub` reads that list from a `.pyi` file, so it fails in a zip archive and in a
bytecode-only installation. This reads it from the running code, as `modulefinder` does.
"""

import dis
from types import CodeType


def find_imports(code: CodeType) -> dict[str, str]:
    """Map `name` to `module` for each `from .module import name` in `code`.

    `from . import name` maps `name` to itself.
    """
    modules = {}
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME":
            module = instruction.argval
        elif instruction.opname == "IMPORT_FROM":
            modules[instruction.argval] = module or instruction.argval
    return modules
