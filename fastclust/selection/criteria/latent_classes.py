"""Evidence from categorical columns, whose levels are density modes even if they are independent.

Goodman (1974), "Exploratory latent structure analysis using both identifiable and unidentifiable
models".
"""

import math
from itertools import compress

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp

from ..._data.dense import DenseDataset
from ..._kernels.jit import Array
from ...metrics import read_float64_dataset
from ..imputation import impute_from_neighbors
from ..observations import Observations

_EM_ITERATIONS = 30
_PRIOR_COUNT = 0.5  # of each level, so that EM can move a row to any class


def split_columns(
    data: Observations, points: DenseDataset
) -> tuple[DenseDataset | None, list[Array]]:
    """Return the numeric columns, if any vary, and the codes of each categorical column.

    Numeric columns are categorical too if none has more than two values.
    """
    if data.gower:
        state = data.gower.metric.state
        kinds = [state["kinds"][j] for j in state["order"]]
        blocks = np.hsplit(impute_from_neighbors(data.gower.rows), len(kinds))
    elif schema := data.spec.schema:
        kinds, blocks = list(schema.kinds), np.hsplit(data.imputed, schema.widths.cumsum()[:-1])
    elif data.has_rows:
        kinds, blocks = ["number"], [data.imputed]
    else:
        return points, []
    is_categorical = np.isin(kinds, ["boolean", "category", "ordered"])
    numbers = np.hstack([blocks[0][:, :0], *compress(blocks, ~is_categorical)])
    columns = [
        b.argmax(axis=1) if b.shape[1] > 1 else b[:, 0] for b in compress(blocks, is_categorical)
    ]
    dataset = None
    if ((numbers == numbers.min(axis=0)) | (numbers == numbers.max(axis=0))).all():
        columns += list(numbers.T)
    else:
        dataset = read_float64_dataset(numbers, data.workers) if columns else points
    return dataset, [np.unique(column, return_inverse=True)[1] for column in columns]


def compute_class_bic(columns: list[Array], labels: Array) -> float:
    """Return the BIC of classes within which the `columns` are independent, by EM from `labels`."""
    n, k, widths = len(labels), labels.max() + 1, np.array([c.max() + 1 for c in columns])
    levels = (np.transpose(columns) + widths.cumsum() - widths).ravel()
    indicators = csr_array((np.ones(len(levels)), levels, np.arange(n + 1) * len(columns)))
    responsibilities = 0.8 * np.eye(k)[labels] + 0.2 / k
    for _ in range(_EM_ITERATIONS):
        sizes = responsibilities.sum(axis=0) + 1e-9
        counts = indicators.T @ responsibilities + _PRIOR_COUNT
        probabilities = counts / (sizes + _PRIOR_COUNT * widths.repeat(widths)[:, None])
        log_joint = indicators @ np.log(probabilities) + np.log(sizes / n)
        log_likelihoods = logsumexp(log_joint, axis=1, keepdims=True)
        responsibilities = np.exp(log_joint - log_likelihoods)
    return float((k * (widths - 1).sum() + k - 1) * math.log(n) - 2 * log_likelihoods.sum())
