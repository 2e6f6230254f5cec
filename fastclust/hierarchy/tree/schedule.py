"""A tree as a table of merges."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple, overload

from numpy.typing import ArrayLike

from ..._core.docstrings import fill_docstring
from ..._core.report import format_html_table
from ..._core.serializable import Stored, public_in
from ..._data.matrix import as_read_only
from ..._kernels.jit import Array
from .structure import as_leaf_labels, as_tree

_MAX_DISPLAY_ROWS = 30
_MAX_DISPLAY_MEMBERS = 10


@public_in("fastclust.hierarchy")
class Merge(NamedTuple):
    """One row of a merge schedule.

    Attributes
    ----------
    step : int
        The merge's number, from 1.
    height : float
        The distance between the two clusters.
    members : ndarray
        The new cluster's leaves in the dendrogram's order, as a read-only view.

    Examples
    --------
    >>> merge_schedule([[0, 2, 1.0, 2], [1, 3, 5.0, 3]])[0].members.tolist()
    [0, 2]
    """

    step: int
    height: float
    members: Array


def _truncate_items(items: Any, limit: int) -> list[Any]:
    head, tail = slice(limit // 2), slice(-limit // 2, None)
    return list(items) if len(items) <= limit else [*items[head], ..., *items[tail]]


def _format_cells(merge: Merge) -> tuple[str, str, str]:
    shown = _truncate_items(merge.members, _MAX_DISPLAY_MEMBERS)
    members = ", ".join("..." if member is ... else str(member) for member in shown)
    if len(merge.members) > _MAX_DISPLAY_MEMBERS:
        members += f" ({len(merge.members):,} in all)"
    return str(merge.step), f"{merge.height:.6g}", members


@public_in("fastclust.hierarchy")
@dataclass(eq=False, repr=False)
class MergeSchedule(Stored, Sequence[Merge]):
    """A tree's merges in order: a sequence of `Merge`, which prints as a table.

    Notes
    -----
    The members of all the merges are slices of one array, so memory is O(n).

    Examples
    --------
    >>> [merge.height for merge in merge_schedule([[0, 2, 1.0, 2], [1, 3, 5.0, 3]])]
    [1.0, 5.0]
    """

    _heights: Array  # by merge, as are the next two
    _starts: Array  # of its members in `_labels`
    _sizes: Array
    _labels: Array  # of the leaves, from left to right

    def __len__(self) -> int:
        return len(self._heights)

    @overload
    def __getitem__(self, index: int) -> Merge: ...
    @overload
    def __getitem__(self, index: slice) -> list[Merge]: ...
    def __getitem__(self, index: int | slice) -> Merge | list[Merge]:
        rows = range(len(self))
        if isinstance(index, slice):
            return [self[row] for row in rows[index]]
        row = rows[index]
        members = self._labels[self._starts[row] :][: self._sizes[row]]
        return Merge(row + 1, float(self._heights[row]), as_read_only(members))

    def _format_rows(self) -> list[tuple[str, ...]]:
        merges = _truncate_items(self, _MAX_DISPLAY_ROWS)
        return [Merge._fields, *(("...",) * 3 if m is ... else _format_cells(m) for m in merges)]

    def _repr_html_(self) -> str:
        columns = {title: cells for title, *cells in zip(*self._format_rows(), strict=True)}
        return format_html_table(columns, [])

    def __repr__(self) -> str:
        rows = self._format_rows()
        widths = [max(len(row[column]) for row in rows) for column in (0, 1)]
        return "\n".join(
            f"{step:>{widths[0]}}  {height:>{widths[1]}}  {members}"
            for step, height, members in rows
        )

    def to_frame(self) -> Any:
        """Convert the schedule into a pandas DataFrame.

        Returns
        -------
        pandas.DataFrame
            A row for each merge, with the columns step, height and members.

        Examples
        --------
        >>> merge_schedule([[0, 2, 1.0, 2], [1, 3, 5.0, 3]]).to_frame()["height"].tolist()
        [1.0, 5.0]
        """
        return import_module("pandas").DataFrame(list(self))


@fill_docstring
def merge_schedule(Z: ArrayLike, labels: Iterable[Any] | None = None) -> MergeSchedule:
    """List each merge's step, height and members.

    Parameters
    ----------
    {Z}
    labels : iterable of length n, optional
        A name for each leaf, by default its index.

    Returns
    -------
    MergeSchedule
        The merges, in the order of the rows of `Z`.

    Examples
    --------
    >>> merge_schedule([[0, 2, 1.5, 2], [1, 3, 5.0, 3]], labels=["ash", "box", "elm"])
    step  height  members
       1     1.5  ash, elm
       2       5  box, ash, elm
    """
    tree = as_tree(Z)
    members = tree.leaves if labels is None else as_leaf_labels(labels, tree.n_leaves)[tree.leaves]
    n = tree.n_leaves
    return MergeSchedule(tree.heights, tree.starts[n:], tree.sizes[n:], members)
