import json
import tarfile
from functools import cache
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def extract_fixture(tmp_path_factory):
    """A function from a fixture's name, such as 1, to its directory and its recorded outputs."""

    @cache
    def extract(name):
        directory = tmp_path_factory.mktemp("stored")
        with tarfile.open(Path(__file__).with_name(f"format-{name}.tar.xz")) as archive:
            archive.extractall(directory, filter="data")
        return directory, json.loads((directory / "answers.json").read_text())

    return extract
