"""The interface of the assigners."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

import numpy as np

from ..._data.dataset import LocalDataset
from ..._kernels.jit import Array

Data_co = TypeVar("Data_co", bound=LocalDataset, covariant=True, default=LocalDataset)


class Assigner(ABC, Generic[Data_co]):
    """Keeps each row of `data` labeled with its nearest center."""

    def __init__(self, data: Data_co, labels: Array | None = None) -> None:
        self.data = data
        self.labels = np.empty(data.n, np.int32) if labels is None else labels

    @abstractmethod
    def assign(self, centers: Array, sq_shifts: Array | None = None) -> None:
        """Relabel the rows. `sq_shifts` has each center's squared movement since the last call."""
