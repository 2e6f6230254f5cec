"""The objects in the fixtures, and the outputs that they must keep producing.

A fixture is written once, by the release that it stands for, and is never written again:

    python tests/serialization/models.py tests/serialization/format-N [PATTERN]

`format-0.tar.xz` comes from commit 6fb2a94, whose pickles have no format number. New kinds of
object need no new format, but get a fixture of their own. `format-1-tables.tar.xz` has the
pattern "table|medoids". `format-1-complete.tar.xz` comes from commit 87c0529, and has every object.
`format-2.tar.xz` is from the release that introduced format 2. `format-2-families.tar.xz` has the
pattern "density|leiden|terms|mixture|encoded|territories".
"""

import copy
import json
import pickle
import re
import shutil
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cityblock, pdist, squareform
from sklearn.pipeline import make_pipeline

import fastclust as fc

ROWS, NEW_ROWS = np.random.RandomState(0).randint(-9, 10, (2, 20, 3)) / 4
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"])
RADIANS = ROWS[:, :2] / 2
LABELS = np.arange(20) % 3
METRICS = "sqeuclidean cityblock chebyshev cosine correlation hamming jaccard seuclidean "
METRICS += "mahalanobis canberra"


def make_mixed_table(rows, kinds):
    """Numbers, text, booleans and ordered categories, with missing values."""
    table = pd.DataFrame(rows, columns=FRAME.columns).assign(
        kind=kinds * 5,
        member=rows[:, 0] > 0,
        grade=pd.Categorical.from_codes(LABELS, ["low", "middle", "high"], ordered=True),
    )
    table.loc[::6, "b"] = np.nan
    return table


TABLE, NEW_TABLE = (
    make_mixed_table(ROWS, ["x", "y", None, "z"]),
    make_mixed_table(NEW_ROWS, ["z", None, "unseen", "x"]),
)


def make_density_models():
    """Every name has "density", which is the pattern of their fixture."""
    inputs = {
        "density {}": (FRAME, {}),
        "density {} sparse": (csr_array(ROWS), {}),
        "radians density {}": (RADIANS, {"metric": "haversine"}),
        "density {} distances": (squareform(pdist(ROWS)), {"metric": "precomputed"}),
        "table density {}": (TABLE, {"scale": "zscore", "allow_missing": True}),
    }
    models = {}
    for name, (X, options) in inputs.items():
        eps = {"radians": 0.35, "table": 2.3}.get(name.split()[0], 1.5)
        models[name.format("dbscan")] = fc.dbscan(X, eps, 3, **options)
        models[name.format("hdbscan")] = fc.hdbscan(X, 2, **options)
        if not name.endswith("distances"):
            models[name.format("NeighborIndex")] = fc.NeighborIndex(X, **options)
        if X is not TABLE:
            models[name.format("DBSCAN estimator")] = fc.DBSCAN(eps, min_samples=3, **options).fit(
                X
            )
            models[name.format("HDBSCAN estimator")] = fc.HDBSCAN(2, **options).fit(X)
            models[name.format("transformer")] = fc.KNeighborsTransformer(**options).fit(X)
    return models | {
        "density dbscan weights": fc.dbscan(ROWS, 1.5, 3, sample_weight=LABELS),
        "density hdbscan weights": fc.hdbscan(ROWS, 3, sample_weight=LABELS),
        "density DBSCAN estimator weights": fc.DBSCAN(1.5).fit(ROWS, sample_weight=LABELS + 1),
        "density HDBSCAN estimator centers": fc.HDBSCAN(2, store_centers="both").fit(ROWS),
    }


def make_leiden_models():
    """Every name has "leiden" or "terms", which is the pattern of their fixture."""
    coarse, fine = fc.leiden(ROWS, 3, [0.5, 2], rng=0)
    adjacency = csr_array(squareform(pdist(ROWS) < 2.5))
    counts, terms = csr_array(ROWS.clip(0)), ["tea", "café", "<b>"]
    return {
        "leiden": fc.leiden(FRAME, 3, rng=0),
        "leiden sparse": fc.leiden(csr_array(ROWS), 3, rng=0),
        "leiden coarse": coarse,
        "leiden fine": fine,
        # Like a result of distances, it cannot predict.
        "leiden adjacency without distances": fc.leiden(adjacency=adjacency, rng=0),
        "table leiden": fc.leiden(TABLE, 3, scale="zscore", allow_missing=True, rng=0),
        "leiden estimator": fc.Leiden(3, random_state=0).fit(FRAME),
        "terms": fc.metrics.profile(counts, LABELS, feature_names=terms),
    }


def make_mixture_models():
    """Every name has "mixture", which is the pattern of their fixture."""
    scaled = {"scale": "zscore", "allow_missing": True, "reg_covar": 0.1, "rng": 0}
    incomplete = np.where(np.arange(60).reshape(20, 3) % 7, ROWS, np.nan)
    models = {
        "table mixture": fc.gaussian_mixture(TABLE, 2, "diag", **scaled),
        "mixture missing": fc.gaussian_mixture(incomplete, 2, **scaled),
    }
    for kind in ("full", "tied", "diag", "spherical"):
        estimator = fc.GaussianMixture(2, covariance_type=kind, random_state=0)
        models[f"mixture estimator {kind}"] = estimator.fit(FRAME)
        models[f"mixture {kind}"] = fc.gaussian_mixture(FRAME, 2, kind, rng=0)
    return models


def make_dated_table(row_count, offset):
    """Skewed numbers, dates, durations, and a category that is pooled from 520 rows on."""
    indices = np.arange(row_count) + offset
    return pd.DataFrame(
        {
            "amount": (indices % 17) ** 3,
            "start": pd.to_datetime(indices * 7 % 365, unit="D", utc=True).tz_convert("Asia/Tokyo"),
            "length": pd.to_timedelta(indices % 11, unit="h"),
            "shop": [f"shop {index if index % 2 else index % 3}" for index in indices],
        }
    )


def make_encoded_models():
    """Every name has "encoded", which is the pattern of their fixture."""
    table, weights = make_dated_table(600, 0), {"feature_weights": {"amount": 2, "length": 0}}
    options = {"scale": "quantile", **weights}
    return {
        "encoded TableEncoder": fc.TableEncoder(**options).fit(table),
        "encoded KMeans": fc.KMeans(3, random_state=0, size_max=250, **options).fit(table),
        "encoded kmeans": fc.kmeans(table, 3, rng=0, **options),
        "encoded kmedoids gower": fc.kmedoids(table[:20], 3, "gower", rng=0, **weights),
    }


def make_models():
    """Return the models that `save` accepts, by name."""
    minibatch = {"n_clusters": 4, "batch_size": 7, "reassignment_ratio": 0.9, "random_state": 0}
    scaled = {"scale": "zscore", "allow_missing": True}
    return {
        "KMeans": fc.KMeans(3, random_state=0).fit(FRAME),
        "KMeans unfitted": fc.KMeans(3, init=ROWS[:3]),
        "KMedians": fc.KMedians(3, random_state=0).fit(ROWS),
        "MiniBatchKMeans": fc.MiniBatchKMeans(**minibatch).fit(ROWS),
        "MiniBatchKMeans midway": fc.MiniBatchKMeans(**minibatch)
        .partial_fit(ROWS)
        .partial_fit(ROWS),
        "BisectingKMeans": fc.BisectingKMeans(4, random_state=0).fit(ROWS),
        "AgglomerativeClustering": fc.AgglomerativeClustering(3).fit(ROWS),
        "kmeans": fc.kmeans(FRAME, 3, rng=0),
        "kmeans cosine": fc.kmeans(ROWS.astype(np.float32), 3, metric="cosine", rng=0),
        "kmedians": fc.kmedians(ROWS, 3, rng=0),
        "bisecting_kmeans": fc.bisecting_kmeans(ROWS, 3, rng=0),
        "stream": fc.KMeansStream(3, rng=0, n_threads=1).partial_fit(FRAME),
        "stream unstarted": fc.KMeansStream(3, rng=0),
        "scaling": fc.scaling(FRAME),
        **{
            f"agglomerate {method}": fc.agglomerate(FRAME, 3, method)
            for method in ("single", "complete", "weighted", "ward", "centroid", "median")
        },
        **{
            f"agglomerate {name}": fc.agglomerate(ROWS, 3, "average", name)
            for name in METRICS.split()
        },
        "agglomerate minkowski": fc.agglomerate(
            ROWS, 3, "average", "minkowski", metric_params={"p": 3}
        ),
        "agglomerate huge": fc.agglomerate(ROWS * 1e200, 3),
        "agglomerate distances": fc.agglomerate(pdist(ROWS), 3),
        "kmedoids": fc.kmedoids(FRAME, 3, rng=0),
        "kmedoids sampled": fc.kmedoids(ROWS, 3, "cosine", sample_size=9, rng=0),
        "kmedoids distances": fc.kmedoids(pdist(ROWS), 3, rng=0),
        "table KMedoids": fc.KMedoids(3, metric="gower", random_state=0).fit(TABLE),
        "table kmedoids": fc.kmedoids(TABLE, 3, rng=0, **scaled),
        "table kmeans": fc.kmeans(TABLE, 3, rng=0, **scaled),
        "table agglomerate": fc.agglomerate(TABLE, 3, "average", **scaled),
        "table agglomerate gower": fc.agglomerate(TABLE, 3, "average", "gower"),
        "table agglomerate ward": fc.agglomerate(TABLE, 3, **scaled),
        "table kmedians": fc.kmedians(TABLE, 3, rng=0, **scaled),
        "table kmedoids gower": fc.kmedoids(TABLE, 3, "gower", rng=0),
        "table minibatch_kmeans": fc.minibatch_kmeans(TABLE, 3, rng=0, **scaled),
        "kmeans limits": fc.kmeans(ROWS, 3, size_max=7, history=True, rng=0),
        "kmeans robust": fc.kmeans(FRAME, 3, scale="robust", rng=0),
        "kmeans sparse": fc.kmeans(csr_array(ROWS), 3, rng=0),
        "kmeans from_centers": fc.KMeansResult.from_centers(ROWS[:3], "cityblock"),
        "kmeans_many": fc.kmeans_many([ROWS], 3, rng=0)[0],
        "scaling robust": fc.scaling(FRAME, "robust"),
        "agglomerate threshold": fc.agglomerate(ROWS, None, "complete", distance_threshold=99),
        "agglomerate weights": fc.agglomerate(ROWS, 3, "average", sample_weight=LABELS + 1),
        "agglomerate missing": fc.agglomerate(ROWS, 3, "complete", "cosine", allow_missing=True),
        "agglomerate spearman": fc.agglomerate(ROWS, 3, "complete", "spearman"),
        "agglomerate float16": fc.agglomerate(ROWS.astype(np.float16), 3, "single", "cosine"),
        "agglomerate sparse": fc.agglomerate(csr_array(ROWS), 3, "average", "cosine"),
        "agglomerate sparse ward": fc.agglomerate(csr_array(ROWS), 3),
        "kmedoids sparse": fc.kmedoids(csr_array(ROWS), 3, rng=0),
        "radians agglomerate": fc.agglomerate(RADIANS, 3, "average", "haversine"),
        "radians kmedoids": fc.kmedoids(RADIANS, 3, "haversine", rng=0),
        "radians territories": fc.kmeans(
            RADIANS,
            3,
            metric="haversine",
            sample_weight=LABELS + 1,
            weight_max=(LABELS + 1).sum() / 2.5,
            rng=0,
        ),
        **make_density_models(),
        **make_leiden_models(),
        **make_encoded_models(),
        **make_mixture_models(),
    }


def fit_estimator(X, n_clusters):
    return fc.KMeans(n_clusters, random_state=0).fit(X)


def choose_k(X, method, **options):
    """Use two separated groups, so that `predict` does not return 0 for every row."""
    X = X.assign(a=X["a"] / 9 + 4 * (np.arange(20) % 2) - 2)
    return fc.choose_k(X, 3, method=method, n_references=2, n_subsamples=1, rng=0, **options)


def make_other_objects():
    schedule = fc.hierarchy.merge_schedule(fc.linkage(ROWS[:5]), list("vwxyz"))
    return {
        "agglomerate function": fc.agglomerate(ROWS, 3, "average", cityblock),
        "pipeline": make_pipeline(fc.KMeans(4, random_state=0), fc.KMedians(2, random_state=0)).fit(
            ROWS
        ),
        "choose_k": fc.choose_k(ROWS, range(1, 4), rng=0),
        **{
            f"choice {method}": choose_k(FRAME, method)
            for method in ("kmeans", "kmedoids", "ward", "single", "divisive")
        },
        "choice estimator": choose_k(FRAME, fit_estimator),
        "choice scaled": choose_k(FRAME, "kmeans", scale="range"),
        "table choice": choose_k(TABLE, "kmeans", scale="zscore", allow_missing=True),
        "table choice gower": choose_k(TABLE, "kmedoids", metric="gower"),
        "table profile": fc.metrics.profile(TABLE, LABELS),
        "stability resamples": fc.stability(ROWS, 2, over="resamples", n_runs=3, rng=0),
        "stability": fc.stability(ROWS[:6], 2, rng=0),
        "means_test": fc.means_test(ROWS, LABELS, n_simulations=9, rng=0),
        "profile": fc.metrics.profile(FRAME, LABELS),
        "criteria": fc.metrics.criteria(ROWS, LABELS),
        "nearest_partition": fc.metrics.nearest_partition(LABELS),
        "schedule": schedule,
        "merge": schedule[2],
        "warning": fc.ConvergenceWarning("words"),
    }


def get_public_functions():
    submodules = [name for name, module in fc._EXPORTS.items() if name == module]
    modules = {"": fc, **{f"{name}.": getattr(fc, name) for name in submodules}}
    return {
        prefix + name: getattr(module, name)
        for prefix, module in modules.items()
        for name in getattr(module, "_EXPORTS", module.__all__)
        if getattr(getattr(module, name), "__module__", "").startswith("fastclust")
    }


def _to_lists(array):
    array = array.toarray() if issparse(array) else array
    return [array.dtype.str, array.tolist()]


def _to_json(value):
    """Serialize `value` exactly, and identically in every release of NumPy."""
    return json.dumps(value, default=_to_lists)


def collect_outputs(model, name):
    """Return the public attributes, the outputs for new rows, and the centers of later batches."""
    if name in ("schedule", "merge", "nearest_partition"):
        return {"items": _to_json(list(model))}
    outputs = {key: value for key, value in vars(model).items() if key[0] != "_" and key != "steps"}
    rows = NEW_ROWS * (1e200 if name.endswith("huge") else 1)
    if name.startswith("table"):
        rows = NEW_TABLE
        if hasattr(model, "to_frame"):
            outputs["to_frame"] = model.to_frame().to_dict("split")
    elif name.startswith("encoded"):
        rows = make_dated_table(20, 590)
        if "centers" in outputs:  # which may hold dates
            outputs["centers"] = model.to_frame().astype(str).values.tolist()
    elif name.startswith("radians"):
        rows = rows[:, :2] / 2
    elif hasattr(model, "feature_names_in_"):
        rows = pd.DataFrame(rows, columns=FRAME.columns)
    if name.endswith("unfitted"):
        model = copy.deepcopy(model).fit(rows)
    if hasattr(model, "partial_fit"):
        model = copy.deepcopy(model)
        for step in range(8):
            model.partial_fit(rows[step:])
        outputs["later centres"] = model.centers if "stream" in name else model.cluster_centers_
    for method in ("predict", "transform", "inverse_transform", "predict_proba", "query"):
        # The stored choices of k hold no model.
        if hasattr(model, method) and not name.endswith(("distances", "choose_k")):
            if name.endswith("TableEncoder") and method == "inverse_transform":
                table = model.inverse_transform(outputs["transform"])
                outputs[method] = table.astype(str).values.tolist()
            else:
                outputs[method] = getattr(model, method)(rows)
    if name == "terms":
        outputs |= {"terms": model.terms, "scores": model.scores}
    if "mixture" in name and hasattr(model, "score_samples"):
        outputs["score_samples"] = model.score_samples(rows)
    for method in ("cut", "dbscan_clustering"):
        if "density" in name and hasattr(model, method):
            outputs[method] = getattr(model, method)(1.5, 2)
    return {key: _to_json(value) for key, value in outputs.items()}


def write_fixture(directory, pattern=""):
    saveable, others = (
        {name: item for name, item in group.items() if re.search(pattern, name)}
        for group in (make_models(), make_other_objects())
    )
    objects = saveable | others
    (directory / "fresh.pickle").write_bytes(pickle.dumps(objects))
    (directory / "answers.json").write_text(
        json.dumps({n: collect_outputs(objects[n], n) for n in objects})
    )
    # After `collect_outputs`, the objects hold their cached properties.
    for protocol in (0, 2, 5):
        (directory / f"protocol-{protocol}.pickle").write_bytes(pickle.dumps(objects, protocol))
    joblib.dump(objects, directory / "used.joblib")
    if hasattr(fc, "save"):
        for name, model in saveable.items():
            fc.save(model, directory / f"{name}.npz")
    else:
        (directory / "functions.pickle").write_bytes(pickle.dumps(get_public_functions()))


def _is_close(actual, expected, tolerance):
    """Compare JSON texts, whose floats may differ by `tolerance`."""

    def parse_float(text):
        return pytest.approx(float(text), rel=tolerance, abs=tolerance)

    return json.loads(actual) == json.loads(expected, parse_float=parse_float)


def select_recorded(outputs, recorded):
    """Return those outputs of each model that its release recorded.

    A stream's later centers count as equal within rounding, since releases sum in other orders.
    So do a mixture's probabilities and scores, whose multiply-adds depend on the processor, and
    great-circle distances, since NumPy's `arcsin` does.
    """
    selected = {name: {key: outputs[name][key] for key in recorded[name]} for name in outputs}
    for pattern, keys, tolerance in (
        ("stream", {"later centres"}, 1e-13),
        ("mixture", {"predict_proba", "score_samples"}, 1e-9),
        ("radians", {"transform", "predict_proba", "query"}, 1e-13),
    ):
        for name in (name for name in selected if pattern in name):
            for key in selected[name].keys() & keys:
                if _is_close(selected[name][key], recorded[name][key], tolerance):
                    selected[name][key] = recorded[name][key]
    return selected


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        write_fixture(Path(directory), *sys.argv[2:])
        shutil.make_archive(sys.argv[1], "xztar", directory)
