"""`save` and `load`."""

import datetime
import decimal
import enum
import io
import json
import sys
import zipfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline

import fastclust as fc
from fastclust._core.serializable import FORMAT, Stored
from tests.serialization import models
from tests.serialization.models import NEW_ROWS, ROWS, collect_outputs

Color = enum.Enum("Color", "red green blue")
DAYS = pd.date_range("2020-03-28", periods=3)
PRESERVED_COLUMNS = {
    "numbers": [7, 2.5, 10**30],
    "mixed": [None, True, "é\0"],
    "tuples": pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]),
    "NumPy scalars": pd.Index([np.float32(0.1), np.int8(3), np.str_("x")], dtype=object),
    "timestamps": DAYS,
    "zoned timestamps": DAYS.tz_localize("Europe/Paris"),
    "periods": DAYS.to_period("D"),
    "durations": DAYS - DAYS[1],
    "intervals": pd.interval_range(0, 3),
    "dates": [datetime.date(2020, 1, 2), datetime.time(3), datetime.timedelta(4, 5)],
    "others": [b"\xff", decimal.Decimal("1.10"), frozenset([1j])],
}
TEXT_COLUMNS = {
    "enumeration": list(Color),
    "missing": pd.Index([pd.NA, pd.NaT, len], dtype=object),
    "nested": pd.MultiIndex.from_product([["a"], DAYS.tz_localize("Europe/Paris")]),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def round_trip(path):
    def save_and_load(model):
        fc.save(model, path)
        return fc.load(str(path))

    return save_and_load


def rewrite_archive(path, change):
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def test_load_gives_same_outputs_for_every_model(round_trip, path):
    for name, model in models.make_models().items():
        expected, loaded = collect_outputs(model, name), round_trip(model)
        assert type(loaded) is type(model)
        assert collect_outputs(loaded, name) == expected, name
        assert list(path.parent.iterdir()) == [path]
        with np.load(path, allow_pickle=False) as file:
            assert not any(array.dtype.hasobject for array in file.values())


@pytest.mark.parametrize("fixture", [*range(1, FORMAT + 1), "1-tables", "1-complete", "2-families"])
def test_load_reads_every_format(extract_fixture, fixture):
    directory, expected = extract_fixture(fixture)
    actual = {
        path.stem: collect_outputs(fc.load(path), path.stem) for path in directory.glob("*.npz")
    }
    assert len(actual) >= {"1-tables": 8, "2-families": 53}.get(fixture, 31)
    assert models.select_recorded(actual, expected) == {name: expected[name] for name in actual}


@pytest.mark.parametrize("kind", [*PRESERVED_COLUMNS, *TEXT_COLUMNS])
def test_save_keeps_column_labels_of_any_type(round_trip, kind):
    frame = pd.DataFrame(ROWS, columns=(PRESERVED_COLUMNS | TEXT_COLUMNS)[kind])
    for model in (
        fc.kmeans(frame, 3),
        fc.agglomerate(frame, 3),
        fc.KMeansStream(3).partial_fit(frame),
    ):
        loaded = round_trip(model)
        assert_array_equal(loaded.predict(frame), model.predict(frame))
        assert_array_equal(loaded.predict(frame.iloc[:, ::-1]), model.predict(frame))
    names = fc.scaling(frame).columns
    expected = names if kind in PRESERVED_COLUMNS else tuple(map(str, names))
    actual = round_trip(fc.scaling(frame)).columns
    assert (actual, list(map(type, actual))) == (expected, list(map(type, expected)))


@pytest.mark.parametrize("bit_generator_name", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_save_keeps_generator_state(round_trip, bit_generator_name):
    stream = fc.KMeansStream(5, rng=np.random.Generator(getattr(np.random, bit_generator_name)(1)))
    assert_array_equal(
        round_trip(stream).partial_fit(ROWS).centers, stream.partial_fit(ROWS).centers
    )
    rng = np.random.RandomState(getattr(np.random, bit_generator_name)(1))
    rng.normal()  # which keeps a second value for the next call
    assert_array_equal(round_trip(fc.KMeans(random_state=rng)).random_state.randn(3), rng.randn(3))


def test_save_keeps_generator_identity(round_trip):
    model = fc.MiniBatchKMeans(4, random_state=np.random.RandomState(0)).partial_fit(ROWS)
    loaded = round_trip(model)
    assert loaded._random_state is loaded.random_state


def test_save_keeps_estimator_parameters(round_trip):
    graph = sparse.eye_array(len(ROWS), k=1)
    model = round_trip(fc.AgglomerativeClustering(3, connectivity=graph).fit(ROWS))
    assert_array_equal(model.connectivity.toarray(), graph.toarray())
    model = fc.KMeans(2, init=pd.DataFrame(ROWS[:2])).set_output(transform="pandas")
    loaded = round_trip(model)
    pd.testing.assert_frame_equal(loaded.fit_transform(ROWS), model.fit_transform(ROWS))


@pytest.mark.parametrize(
    "name", ["KMeans", "KMedians", "MiniBatchKMeans", "BisectingKMeans", "KMedoids"]
)
@pytest.mark.parametrize("alias", [True, False, None, "weights"])
def test_save_keeps_metadata_requests_and_output_format(round_trip, name, alias):
    with sklearn.config_context(enable_metadata_routing=True):
        model = getattr(fc, name)(2, random_state=0).set_fit_request(sample_weight=alias)
    loaded = round_trip(model.set_output(transform="pandas").fit(ROWS))
    pd.testing.assert_frame_equal(loaded.transform(ROWS), model.transform(ROWS))
    with sklearn.config_context(enable_metadata_routing=True):
        routing = make_pipeline(loaded).get_metadata_routing()
        assert str(routing) == str(make_pipeline(model).get_metadata_routing())
        assert loaded.get_metadata_routing().fit.requests == {"sample_weight": alias}
        model = round_trip(loaded.set_score_request(sample_weight="scores"))
        assert model.get_metadata_routing().fit.requests == {"sample_weight": alias}
        assert model.get_metadata_routing().score.requests == {"sample_weight": "scores"}


def test_save_keeps_choices_and_reports(round_trip):
    for name, result in models.make_other_objects().items():
        if isinstance(result, Stored) and "function" not in name:
            loaded = round_trip(result)
            assert (type(loaded), repr(loaded)) == (type(result), repr(result))
            assert collect_outputs(loaded, name) == collect_outputs(result, name), name


@pytest.mark.parametrize(
    "method", ["kmeans", "kmedoids", "ward", "divisive", lambda X, k: fc.KMeans(k).fit(X)]
)
def test_save_keeps_the_model_of_a_choice(round_trip, method):
    X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [20]], 20, axis=0)
    choice = fc.choose_k(X, 3, method=method, scale="zscore", rng=0)
    for loaded in (round_trip(choice), round_trip(choice).model, round_trip(choice.model)):
        assert_array_equal(loaded.predict(X), choice.labels)


def test_save_computes_dask_labels(round_trip):
    result = fc.kmeans(da.from_array(ROWS, chunks=8), 3, rng=0)
    labels = round_trip(result).labels
    assert type(labels) is np.ndarray
    assert_array_equal(labels, result.labels.compute(), strict=True)


def select_first_rows(X, n_clusters, *args, **kwargs):
    return X[:n_clusters]


def test_save_drops_callable_init_of_started_stream(round_trip):
    stream = fc.KMeansStream(3, select_first_rows).partial_fit(ROWS)
    loaded = round_trip(stream).partial_fit(NEW_ROWS)
    assert_array_equal(loaded.centers, stream.partial_fit(NEW_ROWS).centers)


class UserKMeans(fc.KMeans):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fc.KMeans(2, init=select_first_rows).fit(ROWS), r"model\.init is a function"),
        (lambda: fc.KMeansStream(2, select_first_rows), "init is a function"),
        (lambda: fc.agglomerate(ROWS, 2, "single", models.cityblock), "metric is a function"),
        (lambda: make_pipeline(fc.KMeans()), "model is a sklearn.pipeline.Pipeline"),
        (UserKMeans, "UserKMeans, but save takes only"),
    ],
)
def test_save_error_leaves_existing_file(path, make, message):
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match=message):
        fc.save(make(), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_save_and_load_errors_name_invalid_path(path):
    with pytest.raises(FileNotFoundError, match="model"):
        fc.load(path)
    with pytest.raises(FileNotFoundError, match="inner"):
        fc.save(fc.scaling(ROWS), path / "inner")
    with pytest.raises(TypeError, match="path is a int"):
        fc.load(12345)


def test_load_detects_every_corrupt_byte(path):
    scaling = fc.scaling(ROWS)
    fc.save(scaling, path)
    contents, messages = path.read_bytes(), []
    for i, byte in enumerate(contents):
        for damaged in (contents[:i], contents[:i] + bytes([byte ^ 0x11]) + contents[i + 1 :]):
            path.unlink()  # truncating an existing file would force a flush to disk
            path.write_bytes(damaged)
            try:
                loaded = fc.load(path)
            except ValueError as error:
                messages.append(str(error))
            else:  # a zip file has bytes that are never read, such as dates
                assert_array_equal([loaded.means, loaded.scales], [scaling.means, scaling.scales])
    assert len(messages) > 1.5 * len(contents)
    assert all(f"{path} is damaged" in message for message in messages)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arrays: arrays.pop("model.centers"),
        lambda header, arrays: arrays.update({"model.centers": np.zeros(2)}),
        lambda header, arrays: arrays.update({"model.centers": np.array([None])}),
        lambda header, arrays: header.pop("state"),
        lambda header, arrays: header.update(format="one"),
        lambda header, arrays: header.update({"class": "this.Model"}),
        lambda header, arrays: header["state"].update(metric=["this.function"]),
        lambda header, arrays: header["state"].update(
            rng=["Generator", "", {"bit_generator": "seed"}]
        ),
    ],
)
def test_load_rejects_invalid_contents(path, change):
    fc.save(fc.kmeans(ROWS, 2), path)
    rewrite_archive(path, change)
    with pytest.raises(ValueError, match="is damaged, or is not a saved model"):
        fc.load(path)
    assert "this" not in sys.modules


@pytest.fixture(params=["model", "checkpoint"])
def read_archive(request, path):
    """Write a file of either kind at `path`, and return the function that reads it."""
    if request.param == "model":
        fc.save(fc.kmeans(ROWS, 2, rng=0), path)
        return lambda: fc.load(path)
    fc.kmeans(ROWS, 2, rng=0, checkpoint=path)
    return lambda: fc.kmeans(ROWS, 2, rng=0, checkpoint=path)


def test_read_archive_rejects_compressed_member(path, read_archive, monkeypatch):
    with np.load(path) as file:
        arrays = dict(file)
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(ValueError, match="it is compressed"):
        read_archive()


def test_read_archive_rejects_oversized_array_header(path, read_archive):
    header = io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", header.getvalue())
    with pytest.raises(ValueError, match=r"header\.npy does not match its shape"):
        read_archive()


def test_read_archive_rejects_oversized_member(path, read_archive):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.npy", b"")
        archive.getinfo("header.npy").file_size = 10**9
    with pytest.raises(ValueError, match="declare 1,000,000,000 bytes"):
        read_archive()


def test_load_rejects_newer_format(path):
    fc.save(fc.scaling(ROWS), path)
    rewrite_archive(path, lambda header, arrays: (header.clear(), header.update(format=FORMAT + 1)))
    with pytest.raises(ValueError, match=f"has format {FORMAT + 1}, .* Upgrade fastclust"):
        fc.load(path)


def test_archive_kind_is_checked(path):
    fc.kmeans(ROWS, 2, rng=0, checkpoint=path)
    with pytest.raises(ValueError, match="is not a saved model"):
        fc.load(path)
    fc.save(fc.scaling(ROWS), path)
    with pytest.raises(ValueError, match="is not a checkpoint"):
        fc.kmeans(ROWS, 2, rng=0, checkpoint=path)
