"""Trees as Newick text, which phylogenetics programs read."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.docstrings import fill_docstring
from ..._data.matrix import as_numbers
from .structure import as_leaf_labels, as_tree

_UNQUOTED = re.compile(r"[A-Za-z0-9.]+")  # without quotes, an underscore would be read as a space
_LINE_BREAK = re.compile(r"\r\n?|\n")


@fill_docstring
def to_newick(
    Z: ArrayLike, labels: Iterable[Any] | None = None, *, support: ArrayLike | None = None
) -> str:
    """Write a tree in the Newick format.

    A branch's length is its parent's height minus its own, and leaves have height 0. The path
    between two leaves is thus twice their cophenetic distance. An inversion has a negative length.

    Parameters
    ----------
    {Z}
    labels : iterable of length n, optional
        A name for each leaf, by default its index. Names are quoted where they need it. A line
        break, which the format forbids in a name, becomes a space.
    support : array-like of shape (n - 1,), optional
        A number for each row of `Z`, as from `branch_support`, to write as that node's label.

    Returns
    -------
    str
        The tree on one line, with the leaves in the order of `leaves_list`.

    See Also
    --------
    fastclust.hierarchy.branch_support : The bootstrap probability of each branch.

    Examples
    --------
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 4.5, 3]]
    >>> print(to_newick(Z, ["cat", "snow leopard", "dog"], support=[0.9, 1]))
    (dog:4.5,(cat:1.0,'snow leopard':1.0)0.9:3.5)1.0;
    """
    tree = as_tree(Z)
    tree.check_finite_heights()
    n = tree.n_leaves
    names = map(str, range(n)) if labels is None else map(_quote_label, as_leaf_labels(labels, n))
    texts = [*names, *(f"){value}" for value in _format_support(support, n - 1))]
    heights = np.append(np.zeros(n), tree.heights)
    suffixes = [";"] * (2 * n - 1)
    for side, comma in zip(tree.children.T, (",", ""), strict=True):
        lengths = tree.heights - heights[side]
        for node, length in zip(side.tolist(), lengths.tolist(), strict=True):
            suffixes[node] = f":{length!r}{comma}"
    # A node is written after its last leaf, and after the smaller nodes that end there.
    order = np.lexsort((tree.sizes, tree.starts + tree.sizes))
    n_opened = np.bincount(tree.starts[n:], minlength=n)[tree.starts[:n]].tolist()
    texts[:n] = ["(" * count + name for count, name in zip(n_opened, texts[:n], strict=True)]
    return "".join([texts[node] + suffixes[node] for node in order.tolist()])


def _quote_label(label: Any) -> str:
    text = _LINE_BREAK.sub(" ", str(label))
    return text if _UNQUOTED.fullmatch(text) else "'" + text.replace("'", "''") + "'"


def _format_support(support: ArrayLike | None, n_merges: int) -> list[str]:
    if support is None:
        return [""] * n_merges
    values = as_numbers(support, "support")
    if values.shape != (n_merges,):
        raise ValueError(
            f"support has shape {values.shape}, but Z has {n_merges:,} rows. Pass one for each."
        )
    if not np.isfinite(values).all():
        raise ValueError("support has NaN or infinity. Pass finite numbers.")
    return [str(value) for value in (values + 0).tolist()]  # `+ 0` casts booleans to integers
