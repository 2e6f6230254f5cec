"""The rows of a mixture's fit or prediction, in memory or in blocks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.chunked import Block, ChunkedArray, is_chunked
from .._data.dataset import Dataset, LocalDataset
from .._data.matrix import Matrix
from .._data.validation import as_dataset, as_local_dataset
from .._input import Input, InputSpec, validate_input
from .._kernels.jit import Array
from .passes import LABEL, LOG_LIKELIHOOD, LOG_RESPONSIBILITY, MixtureModel


def read_mixture_input(
    X: Any, spec: InputSpec, workers: ThreadExecutor, sample_weight: Any = None
) -> Input:
    if (in_blocks := is_chunked(X)) and spec.allow_missing and spec.n_features is None:
        raise ValueError(
            "allow_missing needs the rows in memory, but X is in a file or on Dask. Load X, or "
            "leave out allow_missing."
        )
    return validate_input(
        X, spec, workers, sample_weight=sample_weight, accept_sparse=False, in_blocks=in_blocks
    )


def as_mixture_dataset(matrix: Matrix, workers: ThreadExecutor, weights: Any = None) -> Dataset:
    data = as_dataset(matrix, workers, weights)
    if data.units.is_rescaled:
        raise ValueError(
            "The largest value of X is above 1e60 or below 1e-60, so that its covariances and "
            "likelihoods may be out of range. Rescale X, or give scale='zscore'."
        )
    return data


def _describe_matrix(
    model: MixtureModel,
    select: Callable[[Array], Array],
    template: Array,
    matrix: Matrix,
    workers: ThreadExecutor,
) -> Array:
    data, is_wide = as_local_dataset(matrix, workers), template.ndim > 1
    data = replace(data, X=data.get_original_rows()) if data.units.is_rescaled else data
    out = np.empty((data.n, *template.shape[1:]), template.dtype)

    def store(span: slice, table: Array) -> None:
        if not (is_finite := np.isfinite(table[:, LOG_LIKELIHOOD])).all():
            row = (matrix.first_row or 0) + span.start + is_finite.argmin()
            raise ValueError(
                f"Row {row} of X is so far from every component that its likelihood is out of "
                "range. Give rows on the fit's scale."
            )
        out[span] = select(table)

    model.describe(data, store, is_wide)
    return out


def _describe_block(describe: Callable[..., Array], matrix: Matrix, block: Block) -> Array:
    rows = block.matrix(matrix.columns, keep_low_precision=True)
    return describe(rows._replace(allow_missing=matrix.allow_missing), ThreadExecutor(1))


def map_rows(
    model: MixtureModel,
    select: Callable[[Array], Array],
    template: Array,
    matrix: Matrix,
    workers: ThreadExecutor,
) -> Any:
    """Stack `select` of the tables of `MixtureModel.describe`, as `template`. Dask stays lazy.

    The tables include all the responsibilities if `template` has columns.
    """
    describe = partial(_describe_matrix, model, select, template)
    if isinstance(matrix.values, ChunkedArray):
        options = matrix._replace(values=template)
        return matrix.values.map_blocks(partial(_describe_block, describe, options), template)
    return describe(matrix, workers)


class Summary(NamedTuple):
    """Sums over the rows, in original weights."""

    weight: float
    log_likelihood: float
    log_responsibility: float  # of each row's most likely component
    sizes: Array
    labels: Array | None = None  # of rows in memory, which then need no second pass


def _merge_summaries(parts: list[Summary]) -> Summary:
    *fields, _ = zip(*parts, strict=True)
    return Summary._make([*map(sum, fields), None])


def _summarize_block(
    block: LocalDataset, _: int, model: MixtureModel, labels: Array | None = None
) -> Summary:
    parts: dict[int, Summary] = {}

    def summarize(span: slice, table: Array) -> None:
        weights = np.ones(len(table)) if block.weights is None else block.weights[span]
        weights = block.units.to_original_weights(weights)
        sums = np.einsum("i,ij->j", weights, table[:, [LOG_LIKELIHOOD, LOG_RESPONSIBILITY]])
        sizes = np.bincount(
            table[:, LABEL].astype(np.intp), minlength=len(model.parameters.weights)
        )
        if labels is not None:
            labels[span] = table[:, LABEL]
        parts[span.start] = Summary(float(weights.sum()), float(sums[0]), float(sums[1]), sizes)

    model.describe(block, summarize)
    return _merge_summaries([parts[start] for start in sorted(parts)])


def summarize_rows(data: Dataset, model: MixtureModel) -> Summary:
    if isinstance(data, LocalDataset):
        labels = np.empty(data.n, np.int32)
        return _summarize_block(data, 0, model, labels)._replace(labels=labels)
    summary: Summary = data.fold(_summarize_block, _merge_summaries, model)
    return summary
