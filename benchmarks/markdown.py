"""Formats Markdown tables."""

from collections.abc import Iterable, Sequence

Row = Sequence[object]


def table(columns: Sequence[str], rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [columns, ["---"] * len(columns), *rows])
