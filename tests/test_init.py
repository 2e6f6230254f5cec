"""The lazy exports of the package."""

import ast
import inspect
import shutil
import zipfile

import pytest

import fastclust as fc
from tests.support import ROOT, run_python


def test_exports_match_type_checking_imports():
    block = next(node for node in ast.parse(inspect.getsource(fc)).body if type(node) is ast.If)
    expected = {
        alias.name: node.module or alias.name for node in block.body for alias in node.names
    }
    assert expected == fc._EXPORTS
    assert all(hasattr(fc, name) for name in dir(fc))


def test_import_does_not_import_numba():
    run_python("-c", "import sys, fastclust; assert 'numba' not in sys.modules")


def test_import_works_without_docstrings():
    run_python("-B", "-OO", "-c", "import fastclust; assert fastclust.standardize.__doc__ is None")


@pytest.mark.parametrize("is_zipped", [True, False])
def test_exports_work_in_bytecode_only_installation(tmp_path, is_zipped):
    source = shutil.copytree(
        ROOT / "fastclust", tmp_path / "source/fastclust", ignore=lambda *_: ["__pycache__"]
    )
    with zipfile.PyZipFile(tmp_path / "site.zip", "w") as archive:
        archive.writepy(source)
        archive.extractall(tmp_path / "site")
    path = str(tmp_path / ("site.zip" if is_zipped else "site"))
    command = "import fastclust as fc; print(fc.ConvergenceWarning.__name__, fc.__file__)"
    output = run_python("-P", "-c", command, PYTHONPATH=path)
    assert output.startswith(f"ConvergenceWarning {path}")
