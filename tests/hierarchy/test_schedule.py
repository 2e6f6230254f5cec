import numpy as np
import pandas as pd
import pytest

from fastclust.hierarchy import merge_schedule
from tests.oracles.trees import generate_trees, list_members, make_chain


def test_schedule_lists_members():
    for Z in generate_trees():
        steps, heights, clusters = zip(*merge_schedule(Z), strict=True)
        assert steps == tuple(range(1, len(Z) + 1))
        assert heights == tuple(Z[:, 2])
        assert [cluster.tolist() for cluster in clusters] == list_members(Z)[len(Z) + 1 :]


def test_schedule_uses_positional_labels():
    schedule = merge_schedule(make_chain(3), pd.Series(["a", "b", "c"], index=[2, 1, 0]))
    for frame in (schedule.to_frame(), pd.DataFrame(schedule)):
        assert list(frame.columns) == ["step", "height", "members"]
        assert [list(cluster) for cluster in frame["members"]] == [["b", "a"], ["c", "b", "a"]]


def test_schedule_members_are_read_only_views():
    first, *_, last = merge_schedule(make_chain(50)).to_frame()["members"]
    assert np.shares_memory(first, last)
    assert not first.flags.writeable


def test_schedule_repr_is_truncated():
    lines = str(merge_schedule(make_chain(5000))).splitlines()
    assert len(lines) == 32
    assert (
        lines[-1] == "4999    4999  4999, 4998, 4997, 4996, 4995, ..., 4, 3, 2, 1, 0 (5,000 in all)"
    )


def test_schedule_rejects_wrong_label_count():
    with pytest.raises(ValueError, match="labels has 2 entries"):
        merge_schedule(make_chain(3), ["a", "b"])
