"""Pickles are stored data: old ones load, and new ones depend on nothing private."""

import copy
import dataclasses
import io
import pickle
import pkgutil
from functools import cached_property

import dask.array as da
import joblib
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import fastclust as fc
from fastclust._core import pickle_migration, serializable
from tests.serialization import models
from tests.serialization.models import ROWS, collect_outputs
from tests.support import run_python

# The fixtures hold a Pipeline, which may be from another release of scikit-learn.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FILES = "fresh.pickle protocol-0.pickle protocol-2.pickle protocol-5.pickle used.joblib"


@pytest.fixture(scope="module")
def used_objects():
    objects = models.make_models() | models.make_other_objects()
    return objects, {name: collect_outputs(model, name) for name, model in objects.items()}


def find_pickled_names(value):
    """Return the fastclust classes and functions that the pickle of `value` references."""
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(value))).load()
    return {name for name in names if name.startswith("fastclust")}


@pytest.mark.parametrize("file", FILES.split())
@pytest.mark.parametrize(
    "fixture", [*range(serializable.FORMAT + 1), "1-tables", "1-complete", "2-families"]
)
def test_pickle_of_every_format_gives_recorded_outputs(extract_fixture, fixture, file):
    directory, expected = extract_fixture(fixture)
    path = directory / file
    objects = joblib.load(path) if "joblib" in file else pickle.loads(path.read_bytes())
    actual = {name: collect_outputs(model, name) for name, model in objects.items()}
    assert models.select_recorded(actual, expected) == expected


def test_migration_gives_current_attributes(extract_fixture, used_objects):
    objects = pickle.loads((extract_fixture(0)[0] / "protocol-5.pickle").read_bytes())
    assert find_pickled_names(objects) == find_pickled_names(
        [used_objects[0][name] for name in objects]
    )
    for name, model in objects.items():
        if isinstance(model, serializable.Stored):
            assert model.__getstate__().keys() <= used_objects[0][name].__getstate__().keys(), name


@pytest.mark.parametrize("fixture", [0, 1])
@pytest.mark.parametrize(
    ("method", "expected"),
    [("single", "single"), ("complete", "complete"), ("weighted", "average")],
)
def test_migration_gives_agglomeration_the_linkage_that_stability_refits(
    extract_fixture, fixture, method, expected
):
    objects = pickle.loads((extract_fixture(fixture)[0] / "fresh.pickle").read_bytes())
    result = objects[f"agglomerate {method}"]
    options = {"labels": result, "metric": "chebyshev", "n_runs": 3, "rng": 0}
    actual = fc.stability(models.FRAME, 3, **options)
    assert_array_equal(actual.results, fc.stability(models.FRAME, 3, expected, **options).results)


def test_old_pickle_loads_in_new_process(extract_fixture):
    # One line, since importing a test module would import fastclust before the pickle does.
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['stream'].predict(%s))"
    path = extract_fixture(0)[0] / "fresh.pickle"
    rows = [[1, 2, 3], [-2, 0, 0]]
    expected = pickle.loads(path.read_bytes())["stream"].predict(rows)
    assert run_python("-W", "ignore", "-c", script % rows, str(path)) == str(expected)


@pytest.mark.parametrize("fixture", [0, "1-complete"])
def test_old_references_to_public_functions_load(extract_fixture, fixture):
    functions = pickle.loads((extract_fixture(fixture)[0] / "functions.pickle").read_bytes())
    assert len(functions) > 90
    for name, function in functions.items():
        assert function is pkgutil.resolve_name(f"fastclust:{name}"), name


@pytest.mark.parametrize("fixture", [0, "1-complete"])
def test_import_hook_covers_every_old_function_module(extract_fixture, fixture):
    """Whether or not the module has moved yet."""

    class HookUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            function = super().find_class(module, name)
            if not isinstance(function, type) and module != "fastclust.vq":  # which is public
                assert pickle_migration._OldModuleImporter().find_spec(module), module
                assert pickle_migration.resolve_old_name(module, name) is function
            return function

    with (extract_fixture(fixture)[0] / "functions.pickle").open("rb") as file:
        HookUnpickler(file).load()


def test_import_hook_ignores_other_modules():
    with pytest.raises(ModuleNotFoundError):
        import fastclust.estimators._missing  # noqa: F401


def test_new_pickles_name_only_public_classes(used_objects):
    public = {f"fastclust.{name}" for name in fc._EXPORTS} | {"fastclust.selection.Curve"}
    public |= {f"{m.__name__}.{name}" for m in (fc.metrics, fc.hierarchy) for name in m.__all__}
    public.add("fastclust._scaling.Encoder")  # a part of scaled models, whose name is as fixed
    on_dask = fc.kmeans(da.from_array(ROWS, chunks=10), 2, rng=0)
    assert find_pickled_names([used_objects[0], on_dask]) <= public


def test_fixtures_cover_every_public_class(used_objects):
    classes = [item for item in models.get_public_functions().values() if isinstance(item, type)]
    assert find_pickled_names(classes) <= find_pickled_names(used_objects[0])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copy_gives_same_outputs(used_objects, duplicate):
    objects, expected = used_objects
    assert {
        name: collect_outputs(duplicate(model), name) for name, model in objects.items()
    } == expected


def test_getstate_omits_caches():
    for name, model in models.make_models().items():
        before = list(model.__getstate__())
        collect_outputs(model, name)
        assert list(model.__getstate__()) == before, name


def test_unpickle_rejects_newer_format(used_objects, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(serializable, "FORMAT", serializable.FORMAT + 1)
        newer = [
            pickle.dumps(m) for m in used_objects[0].values() if not isinstance(m, tuple | Warning)
        ]
    for saved in newer:
        with pytest.raises(ValueError, match=r"This pickled \w+ has format .* Upgrade fastclust"):
            pickle.loads(saved)


class Tagged(fc.KMeans):
    def __init__(self, n_clusters=2, tag="mine"):
        super().__init__(n_clusters, random_state=0)
        self.tag = tag

    @cached_property
    def doubled(self):
        return 2 * self.cluster_centers_


def test_subclass_pickle_keeps_attributes_but_not_caches():
    model = Tagged(3, "yours").fit(ROWS)
    doubled, loaded = model.doubled, pickle.loads(pickle.dumps(model))
    assert (type(loaded), loaded.tag, clone(loaded).tag) == (Tagged, "yours", "yours")
    assert "doubled" not in vars(loaded)
    assert_array_equal(loaded.doubled, doubled)


def test_loaded_results_stay_read_only(used_objects):
    loaded = pickle.loads(pickle.dumps(used_objects[0], 2))
    assert not loaded["schedule"][0].members.flags.writeable
    with pytest.raises(dataclasses.FrozenInstanceError):
        loaded["kmeans"].inertia = 0
