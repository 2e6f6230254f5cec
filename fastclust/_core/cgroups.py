"""The CPU and memory limits of this process's Linux control groups (cgroup v1 or v2).

The limits of all ancestor groups apply too. joblib reads only the root group, and Dask only the
process's own.
"""

import os
from collections.abc import Iterator
from pathlib import Path

# The names in v2, then in v1.
_QUOTA_FILES = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
_LIMIT_FILES = ("memory.max", "memory.limit_in_bytes")
_USAGE_FILES = ("memory.current", "memory.usage_in_bytes")


def _read_fields(root: Path, controller: str, *filenames: str) -> Iterator[list[str]]:
    """Yield the fields of the concatenated files, for each group whose first field is a limit."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group_name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / (controller if controllers else "")
        group = Path(group_name.lstrip("/"))
        for directory in (group, *group.parents):
            paths = [mount / directory / filename for filename in filenames]
            fields = " ".join(
                path.read_text() for path in paths if os.access(path, os.R_OK)
            ).split()
            if fields and fields[0].isdigit():  # "max" or "-1" means unlimited
                yield fields


def read_cpu_quotas(root: Path = Path("/")) -> list[float]:
    """Return each group's quota, in CPUs."""
    return [int(fields[0]) / int(fields[1]) for fields in _read_fields(root, "cpu", *_QUOTA_FILES)]


def read_memory_limits(root: Path = Path("/")) -> list[int]:
    """Return each group's limit, in bytes."""
    return [int(fields[0]) for fields in _read_fields(root, "memory", *_LIMIT_FILES)]


def read_available_memory(root: Path = Path("/")) -> list[int]:
    """Return each group's limit minus its usage, in bytes. The page cache counts as available."""
    available = []
    for fields in _read_fields(root, "memory", *_LIMIT_FILES, *_USAGE_FILES, "memory.stat"):
        if len(fields) > 1:
            stats = dict(zip(fields[2::2], fields[3::2], strict=False))
            keys = "active_file", "inactive_file"  # in v1, only "total_*" includes child groups
            cached = sum(int(stats.get(f"total_{key}", stats.get(key, 0))) for key in keys)
            available.append(int(fields[0]) - max(0, int(fields[1]) - cached))
    return available
