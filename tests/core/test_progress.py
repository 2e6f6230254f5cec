import io
import sys
from types import SimpleNamespace

import pytest

import fastclust as fc
from fastclust._core import progress


@pytest.mark.parametrize("is_slow", [False, True])
@pytest.mark.parametrize("destination", ["terminal", "notebook", "log"])
def test_progress_bar_requires_tty_and_delay(monkeypatch, destination, is_slow):
    stream = io.StringIO()
    stream.isatty = lambda: destination == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", 0 if is_slow else 1e9)
    if destination == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())

    fc.kmeans([[0.0], [1.0], [5.0]], 2, rng=0)

    output = stream.getvalue()
    if is_slow and destination != "log":
        assert "k-means++" in output
        assert "iterations" in output
    else:
        assert not output


@pytest.mark.parametrize("kind", ["absent", "write_only", "closed"])
def test_progress_bar_is_disabled_without_open_stderr(monkeypatch, kind):
    written, closed = [], io.StringIO()
    closed.close()
    streams = {
        "absent": None,
        "write_only": SimpleNamespace(write=written.append),
        "closed": closed,
    }
    monkeypatch.setattr(sys, "stderr", streams[kind])
    monkeypatch.setattr(progress, "_DISPLAY_DELAY_SECONDS", 0)
    assert fc.kmeans([[0.0], [1.0], [5.0]], 2, rng=0).inertia == 0.5
    assert not written
