"""Numbers a book's chapters, and parses a selection of them."""

import re
from collections import Counter
from collections.abc import Iterable

from tts.documents import Chapter, Document
from tts.errors import InputError

ChapterChoice = str | int | Iterable[int | str] | None

_PREFIXES = {"front": "f", "body": "", "back": "b"}


def number_chapters(document: Document) -> dict[str, Chapter]:
    """Return the chapters by number: 1, 2, ... for the body, f1, ... for front matter and b1, ... for back matter."""
    counts: Counter[str] = Counter()
    chapters = {}
    for chapter in document.chapters:
        counts[chapter.matter] += 1
        chapters[f"{_PREFIXES[chapter.matter]}{counts[chapter.matter]}"] = chapter
    return chapters


def select_chapters(document: Document, choice: ChapterChoice) -> dict[str, Chapter]:
    """Return the selected chapters by number, in the book's order.

    Args:
        document: The book.
        choice: Numbers, ranges such as "2-5" or "10-", "front", "body", "back" or "all". None means "body".

    Raises:
        InputError: The choice is malformed, or it selects no chapter.
    """
    chapters = number_chapters(document)
    numbers = list(chapters)
    body = [number for number in numbers if number.isdigit()]
    if not isinstance(choice, str):
        choice = "body" if choice is None else ",".join(map(str, choice if isinstance(choice, Iterable) else [choice]))
    wanted = set()
    for part in re.sub(r" *[-–] *", "-", choice.lower()).replace(",", " ").split() or [""]:
        if part in ("all", *_PREFIXES):
            wanted |= {number for number in numbers if part in ("all", chapters[number].matter)}
            continue
        first, dash, last = (each.lstrip("0") or each for each in part.partition("-"))
        first, last = (first or body[0], last or body[-1]) if dash else (first, first)
        if first not in chapters or last not in chapters or numbers.index(first) > numbers.index(last):
            fix = "Use a selection such as 2-5,8 or front,body or all. --list shows the chapters."
            raise InputError(f"{part!r:.40} does not name chapters of this book, which has 1 to {body[-1]}. {fix}")
        wanted |= set(numbers[numbers.index(first) : numbers.index(last) + 1])
    if not wanted:
        raise InputError(f"The book has no {choice.strip():.40} matter. --list shows the chapters.")
    return {number: chapter for number, chapter in chapters.items() if number in wanted}
