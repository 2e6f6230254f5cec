import pytest

from fastclust._core import cgroups


def write_cgroup_files(root, membership, files):
    contents = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    if membership:
        contents["proc/self/cgroup"] = membership
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n")


@pytest.mark.parametrize(
    ("membership", "files", "quotas", "limits"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": "max"}, [1.5], []),
        ("0::/a/b", {"a/b/cpu.max": "max 10", "a/cpu.max": "20 10", "c/cpu.max": "1 1"}, [2], []),
        ("0::/a/b", {"a/b/cpu.max": "5 10", "cpu.max": "4 1", "a/memory.max": "7"}, [0.5, 4], [7]),
        (
            "3:cpuset:/b\n2:cpu,cpuacct:/a\n1:memory:/m\n0::/",
            {
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "10",
                "cpu/a/cpu.cfs_quota_us": "30",
                "cpu/a/cpu.cfs_period_us": "10",
                "cpu/b/cpu.cfs_quota_us": "10",
                "cpu/b/cpu.cfs_period_us": "10",
                "memory/m/memory.limit_in_bytes": "9",
            },
            [3],
            [9],
        ),
        # A container has its own group mounted as the root, but listed under the host's name.
        ("1:cpu:/docker/f00", {"cpu/cpu.cfs_quota_us": "2", "cpu/cpu.cfs_period_us": "1"}, [2], []),
        (None, {}, [], []),
    ],
)
def test_limits_include_ancestor_groups(tmp_path, membership, files, quotas, limits):
    write_cgroup_files(tmp_path, membership, files)
    assert cgroups.read_cpu_quotas(tmp_path) == quotas
    assert cgroups.read_memory_limits(tmp_path) == limits


V2_FILES = {
    "a/b/memory.max": "max",
    "a/memory.max": 80,
    "a/memory.current": 70,
    "a/memory.stat": "shmem 5\nactive_file 10\ninactive_file 10",
}
V1_FILES = {
    "memory/a/b/memory.limit_in_bytes": 2**63,
    "memory/a/memory.limit_in_bytes": 80,
    "memory/a/memory.usage_in_bytes": 70,
    "memory/a/memory.stat": "active_file 1\ntotal_active_file 10\ntotal_inactive_file 10",
}


@pytest.mark.parametrize(
    ("membership", "files"), [("0::/a/b", V2_FILES), ("5:cpu:/c\n4:memory:/a/b", V1_FILES)]
)
def test_available_memory_includes_page_cache(tmp_path, membership, files):
    write_cgroup_files(tmp_path, membership, files)
    assert min(cgroups.read_memory_limits(tmp_path)) == 80
    assert cgroups.read_available_memory(tmp_path) == [30]
