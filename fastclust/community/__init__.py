"""Community detection in graphs, such as that of the rows' nearest neighbors."""

from ._leiden import leiden
from .result import LeidenResult

__all__ = ["LeidenResult", "leiden"]
