from types import SimpleNamespace

import psutil
import pytest

from fastclust._core import cgroups, memory

GB = 10**9


@pytest.fixture(autouse=True)
def mock_machine(monkeypatch):
    """Mock a machine with 25 GB, of which 10 GB are available, and no other limit."""
    virtual_memory = SimpleNamespace(total=25 * GB, available=10 * GB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: virtual_memory)
    monkeypatch.setattr(memory, "_get_rlimit_headroom", list)
    monkeypatch.setattr(cgroups, "read_memory_limits", list)
    monkeypatch.setattr(cgroups, "read_available_memory", list)


def test_check_available_excludes_memory_in_use():
    assert (memory.get_total_memory(), memory.get_available_memory()) == (25 * GB, 10 * GB)
    memory.check_available(8 * GB, None, "The operation", "Use fewer rows.")
    with pytest.raises(MemoryError, match=r"needs 21\.6 GB of memory, and 10\.0 GB is free"):
        memory.check_available(21.6 * GB, None, "The operation", "Use fewer rows.")


def test_memory_is_capped_by_cgroups(monkeypatch):
    monkeypatch.setattr(cgroups, "read_memory_limits", lambda: [2**63, 8 * GB])
    monkeypatch.setattr(cgroups, "read_available_memory", lambda: [3 * GB])
    assert (memory.get_total_memory(), memory.get_available_memory()) == (8 * GB, 3 * GB)
