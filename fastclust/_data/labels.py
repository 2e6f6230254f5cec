"""Encoding of labels of any type as integer codes."""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.data import sorting
from .._kernels.data.factorize import factorize_rows
from .._kernels.jit import Array
from .._kernels.metrics.contingency import find_min_max
from .containers import is_instance, is_missing
from .matrix import as_read_only, load_lazy_array
from .series import convert_to_numpy, get_only_column


class Labels(NamedTuple):
    """Row i has the label `names[codes[i] - low]`. `names` is sorted, and some may be unused."""

    codes: Array
    low: int
    names: Array

    def compact(self) -> Partition:
        codes = self.codes - self.low if self.low else self.codes
        sizes = np.bincount(codes, minlength=len(self.names))
        if sizes.all():
            return Partition(codes.astype(np.int32), self.names, sizes)
        used = sizes > 0
        return Partition((used.cumsum(dtype=np.int32) - 1)[codes], self.names[used], sizes[used])


class Partition(NamedTuple):
    codes: Array  # int32, with every value in range(n_clusters) used; or chunked raw labels
    names: Array
    sizes: Array


class Clustering:
    """The base class of fitted results, which are accepted in place of their `labels`."""

    labels: Array


def get_labels(labels: Any, name: str = "labels") -> Any:
    """Return the labels of a fitted result or estimator, or any other `labels` unchanged."""
    if isinstance(labels, Clustering):
        return labels.labels
    if is_instance(labels, "sklearn.pipeline.Pipeline"):
        return get_labels(labels[-1], name)
    if not is_instance(labels, "sklearn.base.BaseEstimator"):
        return labels
    if not hasattr(labels, "labels_"):
        kind = type(labels).__name__
        raise ValueError(f"{name} is a {kind} with no labels_. Fit it, or give its predictions.")
    return labels.labels_


def has_noise(labels: Any) -> bool:
    """Return True if `labels` is a fitted result or estimator that gives some row the label -1."""
    values = get_labels(labels)
    return values is not labels and isinstance(values, np.ndarray) and bool((values == -1).any())


def _make_shape_error(name: str, problem: str) -> ValueError:
    return ValueError(f"{name} must be 1D{problem}. Give one label for each row.")


def check_vector(values: Any, name: str) -> None:
    """Check that `values` is 1-D, or a table of one column."""
    if isinstance(values, list | tuple):
        raise _make_shape_error(name, ", but is a list of tables")
    if not values.ndim or values.shape[1:] not in ((), (1,)):
        raise _make_shape_error(name, f": shape is {values.shape}")


def as_label_vector(labels: Any, name: str) -> Array:
    labels = get_only_column(load_lazy_array(get_labels(labels, name), name))
    try:
        values = convert_to_numpy(labels)
    except ValueError as error:
        raise _make_shape_error(name, ", but is ragged") from error
    if values.dtype.kind in "Uf" and isinstance(labels, list | tuple):
        values = np.array(labels, object)  # NumPy would merge 1 with "1", or two large integers
    check_vector(values, name)
    if isinstance(labels, np.ma.MaskedArray) and np.ma.is_masked(labels):
        values = np.where(labels.mask, np.array(None), values)
    return values.reshape(-1)


def factorize_objects(values: Array) -> tuple[Array, Array]:
    items = values.tolist()
    code_by_item = {item: code for code, item in enumerate(dict.fromkeys(items))}
    codes = np.fromiter(map(code_by_item.__getitem__, items), np.int32, len(items))
    return codes, np.fromiter(code_by_item, object, len(code_by_item))


def _is_invalid_label(item: Any) -> bool:
    return is_missing(item) or item != item or item in (np.inf, -np.inf)


def _check_no_missing(name: str, is_invalid: Array) -> None:
    if is_invalid.any():
        raise ValueError(
            f"{name} contains NaN, infinity or missing labels in {is_invalid.sum():,} rows "
            f"(first at row {is_invalid.argmax()}). Drop those rows, or give them a separate label."
        )


def as_labels(labels: Any, name: str, workers: ThreadExecutor) -> Labels:
    labels = load_lazy_array(labels, name)
    categorical = labels.array if is_instance(labels, "pandas.Series", "pandas.Index") else labels
    if is_instance(categorical, "pandas.Categorical"):
        codes, names = categorical.codes, np.asarray(categorical.categories)
        _check_no_missing(name, codes < 0)
    else:
        values = as_label_vector(labels, name)
        if not len(values):
            return Labels(as_read_only(np.empty(0, np.int32)), 0, values)
        if values.dtype.kind in "biu" and np.can_cast(values.dtype, np.int64):
            dtype = np.int32 if values.dtype == np.int32 else np.int64
            codes = as_read_only(np.require(values, dtype, ["C", "A"]))
            ranges = workers.parallel_for(find_min_max, len(codes), 0.5, codes)
            lows, highs = zip(*ranges, strict=True)
            low, span = min(lows), max(highs) - min(lows) + 1
            if span <= min(len(codes), 2**10) or (span <= len(codes) and low in (-1, 0, 1)):
                return Labels(codes, low, (np.arange(span) + low).astype(values.dtype))
        if values.dtype.kind in "OT":
            codes, names = factorize_objects(values)
            missing = np.array([_is_invalid_label(item) for item in names], bool)
        else:
            keys = values + 0 if values.dtype.kind == "f" else values  # so that -0.0 is 0.0
            codes, first_indices = factorize_rows(keys)
            names = values[first_indices]
            missing = ~np.isfinite(names) if names.dtype.kind == "f" else names != names
        if missing.any():
            _check_no_missing(name, missing[codes])

    with contextlib.suppress(TypeError):  # names of mixed kinds stay in order of appearance
        order = names.argsort()
        codes, names = order.argsort().astype(np.int32).take(codes), names[order]
    return Labels(as_read_only(codes.astype(np.int32, copy=False)), 0, names)


def merge_label_names(names: list[Array]) -> tuple[Array, list[Array]]:
    """Return the distinct labels of all arrays in `names`, and each array's indices into them."""
    is_mixed = len({part.dtype.kind for part in names}) > 1
    joined = np.concatenate(names, dtype=object if is_mixed else None)
    codes, merged, _ = as_labels(joined, "labels", ThreadExecutor(1)).compact()
    return merged, np.split(codes, np.cumsum([len(part) for part in names[:-1]]))


def find_label_codes(labels: Any, names: Array) -> Array:
    """Return the index of each label in `names`, a superset from `merge_label_names`."""
    partition = as_labels(labels, "labels", ThreadExecutor(1)).compact()
    return merge_label_names([names, partition.names])[1][1].take(partition.codes)


def check_same_length(**lengths: int) -> None:
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {list(lengths.values())}"
            f", in {' and '.join(lengths)}. Give one label for each row."
        )


def as_partition(
    labels: Any, n_rows: int, workers: ThreadExecutor, name: str = "labels"
) -> Partition:
    """Encode `labels`, and check that there is one for each of the `n_rows` rows of X."""
    encoded = as_labels(labels, name, workers)
    check_same_length(**{"X": n_rows, name: len(encoded.codes)})
    return encoded.compact()


def as_initial_partition(
    labels: Any, name: str, n_rows: int, n_clusters: int, workers: ThreadExecutor
) -> Partition:
    partition = as_partition(labels, n_rows, workers, name)
    if len(partition.sizes) != n_clusters:
        raise ValueError(
            f"{name} has {len(partition.sizes)} clusters, but n_clusters is {n_clusters}. "
            "Make them agree."
        )
    return partition


def sort_by_label(labels: Array, n_clusters: int) -> tuple[Array, Array]:
    """Return the row indices sorted by int32 `labels`, and the end offset of each cluster."""
    n, counts = len(labels), np.zeros(n_clusters, np.int64)
    order = np.empty(n, np.uint32 if n < 2**31 else np.int64)
    sorting.count_keys(0, n, labels, counts)
    cursors = counts.cumsum() - counts
    sorting.scatter_by_key(0, n, labels, labels, cursors, order, np.empty_like(labels))
    return order, cursors
