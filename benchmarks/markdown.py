"""Formats Markdown tables."""

from collections.abc import Iterable, Sequence

Row = Sequence[object]


def table(columns: Sequence[str], rows: Iterable[Row]) -> str:
    cells = [[str(cell).replace("|", r"\|") for cell in row] for row in [columns, ["---"] * len(columns), *rows]]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
