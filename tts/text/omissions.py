"""Counts the parts of a text that are neither spoken nor markup, so that the user can be told."""

from collections import Counter
from enum import Enum

from tts.errors import Notice

MAX_SYMBOLS_SHOWN = 8


class Omission(Enum):
    """Each value has the singular and the plural for the notice."""

    CITATION = "citation or footnote mark", "citation or footnote marks"
    REASONING = "block of reasoning", "blocks of reasoning"
    FRONT_MATTER = "block of front matter", "blocks of front matter"
    HIDDEN_HTML = "HTML element that is not body text", "HTML elements that are not body text"
    EMOJI = "emoji", "emoji"
    SYMBOL = "symbol with no reading", "symbols with no reading"
    UNREADABLE = "damaged or private-use character", "damaged or private-use characters"


class OmissionCounter:
    """The counts for one text."""

    def __init__(self) -> None:
        self.counts: Counter[Omission] = Counter()
        self._symbols: dict[str, None] = {}  # The first few, in order.

    def add(self, kind: Omission, count: int = 1) -> None:
        if count:
            self.counts[kind] += count

    def add_symbols(self, symbols: list[str]) -> None:
        self.add(Omission.SYMBOL, len(symbols))
        for symbol in symbols:
            if len(self._symbols) < MAX_SYMBOLS_SHOWN:
                self._symbols[symbol] = None

    def notice(self) -> Notice | None:
        parts = [
            f"{count:,} {kind.value[count > 1]}" + f" ({' '.join(self._symbols)})" * (kind is Omission.SYMBOL)
            for kind, count in self.counts.items()
        ]
        return Notice(f"Left out of the speech: {', '.join(parts)}.", "unread") if parts else None
