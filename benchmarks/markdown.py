"""Markdown tables."""


def format_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def format_header(*titles: str) -> str:
    return f"{format_row(*titles)}\n{format_row(*['---'] * len(titles))}"
