"""Tabular results, with text and HTML representations and conversion to a DataFrame."""

import html
from typing import Any

import numpy as np

from .serializable import Stored

MAX_DISPLAY_ROWS = 60
_MAX_DISPLAY_COLUMNS = 16


def _format_cell(value: Any) -> str:
    text = f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)
    return text if text.isprintable() else repr(text)


def _truncate_table(columns: dict[Any, Any]) -> tuple[list[list[str]], list[str]]:
    """Return the displayed rows, header first, and footer lines that count what is omitted."""
    names, half = list(columns), _MAX_DISPLAY_COLUMNS // 2
    visible = names if len(names) <= _MAX_DISPLAY_COLUMNS else names[:half] + names[-half:]
    cells = (map(_format_cell, [name, *columns[name][:MAX_DISPLAY_ROWS]]) for name in visible)
    omitted = {
        "lines": len(columns[names[0]]) - MAX_DISPLAY_ROWS,
        "columns": len(names) - len(visible),
    }
    footer = [f"... and {count:,} more {axis}" for axis, count in omitted.items() if count > 0]
    return list(map(list, zip(*cells, strict=True))), footer


def format_columns(columns: dict[str, Any]) -> str:
    rows, footer = _truncate_table(columns)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.rjust, row, widths, strict=True)) for row in rows]
    return "\n".join(lines + footer)


def _format_elements(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)


def format_html_table(columns: dict[Any, Any], summary: list[str]) -> str:
    """Return a table whose values are escaped, with CSS classes that disable MathJax."""
    (header, *rows), footer = _truncate_table(columns)
    head = f"<thead><tr>{_format_elements('th', header)}</tr></thead>"
    body = "".join(f"<tr>{_format_elements('td', row)}</tr>" for row in rows)
    content = f"<table>{head}<tbody>{body}</tbody></table>{_format_elements('p', footer + summary)}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


class Report(Stored):
    def _get_columns(self) -> dict[str, Any]:
        raise NotImplementedError

    def _format_summary(self) -> list[str]:
        return []

    def to_frame(self) -> Any:
        """Convert the table to a DataFrame. This requires pandas.

        Returns
        -------
        pandas.DataFrame
            The printed table, without truncation.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.scaling([[0, 5], [2, 9]]).to_frame()
           feature  mean  scale
        0        0   1.0    1.0
        1        1   7.0    2.0
        """
        import pandas as pd

        return pd.DataFrame(self._get_columns())

    def __repr__(self) -> str:
        return "\n".join([format_columns(self._get_columns()), *self._format_summary()])

    def _repr_html_(self) -> str:
        return format_html_table(self._get_columns(), self._format_summary())
