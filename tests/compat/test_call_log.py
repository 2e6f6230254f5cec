import itertools
import re
import sys

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn import cluster, metrics

import fastclust as fc
from fastclust.__main__ import main
from fastclust._compat import call_log

X = np.random.default_rng(0).normal(size=(60, 3))


def parse_report(report):
    return [re.split(r" {2,}", line) for line in str(report).strip().splitlines()[1:]]


@pytest.mark.parametrize(
    ("call", "name", "reason"),
    [
        (lambda: hierarchy.linkage(X), "scipy.cluster.hierarchy.linkage", None),
        (lambda: cluster.KMeans(2).fit_predict(X), "KMeans", None),
        (lambda: cluster.DBSCAN().fit(X), "DBSCAN", None),
        (lambda: fc.GaussianMixture().fit(X), "GaussianMixture", None),
        (lambda: cluster.DBSCAN(metric="canberra").fit(X), "DBSCAN", "metric='canberra'"),
        (lambda: cluster.HDBSCAN(alpha=2.0, copy=True).fit(X), "HDBSCAN", "alpha is not 1"),
        (lambda: cluster.DBSCAN(metric="cosine").fit(X * (X > 1)), "DBSCAN", "zero"),
        (
            lambda: metrics.silhouette_score(sparse.csr_array(X), X[:, 0] > 0),
            "sklearn.metrics.cluster.silhouette_score",
            "X is sparse",
        ),
    ],
)
def test_report_names_the_library_and_the_reason(call, name, reason):
    with fc.patch(), call_log.collect_calls() as report:
        call(), call()
    (row,) = (row for row in parse_report(report) if row[0] == name)
    assert row[1:3] == ["original" if reason else "fastclust", "2"]
    assert reason in row[4] if reason else len(row) == 4


def test_nested_call_has_its_own_time_and_reason(monkeypatch):
    monkeypatch.setattr(call_log.time, "perf_counter", itertools.count().__next__)
    with call_log.collect_calls() as report, call_log.record_call("outer"):
        with call_log.record_call("inner"):
            pass
        call_log.record_fallback(ValueError("first\nreason"))
        call_log.record_fallback("second reason")
    assert parse_report(report) == [
        ["outer", "original", "1", "2.000", "first reason"],
        ["inner", "fastclust", "1", "1.000"],
    ]


def test_report_is_printed_when_the_program_exits(tmp_path, capsys, monkeypatch):
    script = tmp_path / "script.py"
    script.write_text("from scipy.cluster import vq\nvq.whiten([1.0, 2.0])\nraise SystemExit(3)")
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", sys.path[:])
    with pytest.raises(SystemExit, match="3"):
        main(["run", "--report", str(script)])
    fc.unpatch()
    output = capsys.readouterr()
    assert output.out == ""
    assert parse_report(output.err)[0][:3] == ["scipy.cluster.vq.whiten", "fastclust", "1"]
