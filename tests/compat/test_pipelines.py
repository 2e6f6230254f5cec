"""`TableEncoder`, the native parameters of `KMeans`, and `silhouette_scorer`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, metrics
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator, check_set_output_transform_pandas

import fastclust as fc

GROUPS, NOISE = np.arange(60) % 3, np.random.default_rng(0).normal(size=60)
TABLE = pd.DataFrame(
    {
        "income": 1000 * GROUPS + 50 * NOISE,
        "joined": pd.to_datetime(100 * GROUPS + np.arange(60) % 7, unit="D", utc=True).as_unit(
            "us"
        ),
        "plan": np.array(["free", "paid", "team"])[GROUPS],
        "is_active": GROUPS > 0,
    }
)
ROWS = np.column_stack([GROUPS / 3 + NOISE / 50, NOISE**2 / 9])


@pytest.mark.filterwarnings("ignore:X .* feature names")  # the checks mix frames and arrays
@pytest.mark.parametrize(
    "encoder", [fc.TableEncoder(), fc.TableEncoder("quantile", allow_missing=True)]
)
def test_encoder_passes_estimator_checks(encoder):
    check_estimator(encoder, on_skip=None)
    check_set_output_transform_pandas("TableEncoder", encoder)


def test_encoder_round_trips_table_after_saving(tmp_path):
    encoder = fc.TableEncoder("quantile", feature_weights={"plan": 4}).set_output(
        transform="pandas"
    )
    features = encoder.fit_transform(TABLE)
    assert list(features) == [
        "income",
        "joined",
        "plan=free",
        "plan=paid",
        "plan=team",
        "is_active",
    ]
    fc.save(encoder, tmp_path / "encoder.npz")
    loaded = fc.load(tmp_path / "encoder.npz")
    pd.testing.assert_frame_equal(loaded.transform(TABLE.iloc[:, ::-1]), features)
    pd.testing.assert_frame_equal(loaded.inverse_transform(features), TABLE)


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (TABLE, {"scale": "quantile", "feature_weights": {"income": 2}}),
        (
            TABLE.assign(income=TABLE["income"].mask(NOISE > 1)),
            {"scale": "range", "allow_missing": True},
        ),
        (ROWS, {"metric": "cosine"}),
        (ROWS, {"metric": "haversine"}),
        (ROWS, {"weight_min": 19, "weight_max": [20, 20, 40]}),
        (ROWS, {"size_min": [10, 10, 30], "size_max": 35}),
    ],
)
def test_kmeans_with_native_parameters_equals_function(X, options, tmp_path):
    seed, weights = np.random.RandomState(0).randint(2**31 - 1), np.ones(len(X))
    expected = fc.kmeans(X, 3, "k-means++", tol=1e-4, sample_weight=weights, rng=seed, **options)
    fitted = fc.KMeans(3, random_state=0, **options).fit(X, sample_weight=weights)
    fc.save(fitted, tmp_path / "model.npz")
    model = fc.load(tmp_path / "model.npz")
    assert_array_equal(model.labels_, expected.labels)
    assert_array_equal(model.cluster_centers_, expected.centers)
    assert_array_equal(model.predict(X), expected.predict(X))
    assert_array_equal(model.transform(X), expected.transform(X))
    if not options.keys() & {"size_min", "weight_min"}:
        assert_allclose(model.score(X), -expected.inertia)


def test_kmeans_with_scale_loads_dask_table():
    model = fc.KMeans(3, scale="zscore", random_state=0)
    assert_array_equal(model.fit_predict(dd.from_pandas(TABLE, 2)), model.fit_predict(TABLE))


def test_kmeans_refit_with_defaults_equals_sklearn():
    model = fc.KMeans(3, scale="zscore", random_state=0).fit(TABLE).set_params(scale=None).fit(ROWS)
    expected = cluster.KMeans(3, random_state=0).fit(ROWS)
    assert_array_equal(model.predict(ROWS), expected.labels_)


def test_kmeans_loads_state_without_native_parameters():
    model = fc.KMeans.__new__(fc.KMeans)
    vars(model).update(vars(cluster.KMeans(3)))
    assert model.get_params() == fc.KMeans(3).get_params()


@pytest.mark.parametrize(
    ("model", "parameter"),
    [
        (fc.KMeans(scale="zscore", random_state=0), "n_clusters"),
        (make_pipeline(fc.TableEncoder(), fc.KMeans(random_state=0)), "kmeans__n_clusters"),
        (
            make_pipeline(fc.TableEncoder(), fc.AgglomerativeClustering()),
            "agglomerativeclustering__n_clusters",
        ),
    ],
)
def test_grid_search_by_silhouette_finds_cluster_count(model, parameter):
    scorer = fc.metrics.silhouette_scorer
    search = GridSearchCV(model, {parameter: [1, 2, 3, 5]}, scoring=scorer, cv=2).fit(TABLE)
    assert search.best_params_ == {parameter: 3}
    expected = metrics.silhouette_score(fc.TableEncoder().fit_transform(TABLE), GROUPS)
    assert search.score(TABLE) == pytest.approx(expected)


def test_scorer_counts_noise_as_zero():
    X = np.array([[0.0], [1], [10], [11], [99]])
    expected = 0.8 * metrics.silhouette_score(X[:4], [0, 0, 1, 1])
    model = fc.DBSCAN(2, min_samples=2).fit(X)
    assert fc.metrics.silhouette_scorer(model, X) == pytest.approx(expected)
