"""Permissions and names of the files that `save` and checkpoints write."""

import os
import stat
import struct

import pytest
from numpy.testing import assert_array_equal

import fastclust as fc
from fastclust._core.archives import Archive
from fastclust._core.files import atomic_write, lock_file
from tests.serialization.models import ROWS

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
LONG_NAMES = ["m" * 234, "m" * 235, "m" * 240, "m" * 255, "[" * 255, "\N{GRINNING FACE}" * 63]


@pytest.fixture
def path(tmp_path):
    previous_umask = os.umask(0o022)
    yield tmp_path / "model"
    os.umask(previous_umask)


def get_mode(path_or_descriptor):
    return stat.S_IMODE(os.stat(path_or_descriptor).st_mode)


def create_file(path, mode):
    path.touch()
    path.chmod(mode)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
def test_save_keeps_the_mode_through_a_symbolic_link(path, mode):
    create_file(path, mode)
    link = path.with_name("link")
    link.symlink_to(path)
    fc.save(fc.scaling(ROWS), link)
    assert (get_mode(path), link.is_symlink()) == (mode, True)
    assert isinstance(fc.load(path), fc.Scaling)


def test_save_applies_the_umask_to_a_new_file(path):
    fc.save(fc.scaling(ROWS), path)
    assert get_mode(path) == 0o644


def test_checkpoint_keeps_its_mode(path):
    archive = Archive(path, "checkpoint", 1, hint="", foreign_key="class")
    create_file(path, 0o600)
    archive.write({"step": 2}, {})
    assert (archive.read()[0]["step"], get_mode(path)) == (2, 0o600)


def test_atomic_write_creates_a_private_temporary_file(path, monkeypatch):
    create_file(path, 0o640)
    modes, set_mode = [], os.fchmod

    def record_mode(descriptor, mode):
        modes.append(get_mode(descriptor))
        set_mode(descriptor, mode)

    monkeypatch.setattr(os, "fchmod", record_mode)
    with atomic_write(path) as file:
        assert [*modes, get_mode(file.fileno())] == [0o600, 0o640]


@pytest.mark.parametrize(
    ("can_change_group", "mode", "expected"),
    [(True, 0o640, 0o640), (False, 0o640, 0o600), (False, 0o664, 0o644), (False, 0o604, 0o600)],
)
def test_save_keeps_the_group_or_narrows_the_mode(
    path, monkeypatch, can_change_group, mode, expected
):
    create_file(path, mode)
    group = max(set(os.getgroups()) - {path.stat().st_gid}, default=12345)
    try:
        os.chown(path, -1, group)
    except OSError:
        pytest.skip("needs a second group")
    if not can_change_group:
        monkeypatch.delattr(os, "fchown")
    fc.save(fc.scaling(ROWS), path)
    assert (path.stat().st_gid == group, get_mode(path)) == (can_change_group, expected)


def test_save_keeps_the_access_control_list(path):
    # Tag, permissions and ID: the owner and one named user can read, but the group cannot.
    entries = [(1, 6, -1), (2, 4, os.getuid()), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    path.touch()
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except OSError, AttributeError:
        pytest.skip("needs POSIX ACLs")
    fc.save(fc.scaling(ROWS), path)
    assert os.getxattr(path, "system.posix_acl_access") == acl


@pytest.mark.parametrize("name", LONG_NAMES, ids=range(len(LONG_NAMES)))
def test_save_and_checkpoint_accept_long_names(tmp_path, name):
    path = tmp_path / name
    result = fc.kmeans(ROWS, 2, rng=0, checkpoint=path)
    fc.save(result, path)
    assert_array_equal(fc.load(path).labels, result.labels)
    assert list(tmp_path.iterdir()) == [path]


def test_lock_file_distinguishes_long_names_with_one_prefix(tmp_path):
    first, second = (tmp_path / ("m" * 254 + suffix) for suffix in "ab")
    with atomic_write(first), lock_file(second, "checkpoint"):
        with pytest.raises(ValueError, match="is in use"), lock_file(second, "checkpoint"):
            pass
        with lock_file(tmp_path / ("m" * 255), "checkpoint"):
            pass
    assert list(tmp_path.iterdir()) == [first]
