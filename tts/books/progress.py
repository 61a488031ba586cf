"""How far a book has come, and how long the rest may take."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tts.documents import Chapter

REMEMBERED = 200  # segments. Recordings pass much faster than new speech, so only the latest tell the pace
FEWEST = 12  # before that, one batch would


@dataclass(frozen=True)
class Progress:
    number: str  # of the chapter, as `--list` shows it
    title: str
    place: int  # of the chapter among those chosen, from 1
    count: int
    of_chapter: float  # 0 to 1
    of_book: float
    seconds_left: float | None  # None until there is a pace to go by


class Reporter:
    def __init__(self, chapters: Mapping[str, Chapter], report: Callable[[Progress], object]) -> None:
        self._chapters, self._report = list(chapters.items()), report
        self._lengths = [len(chapter.text) for chapter in chapters.values()]
        self._history: deque[tuple[float, int]] = deque(maxlen=REMEMBERED)

    def reached(self, index: int, characters: int) -> None:
        (number, chapter), now = self._chapters[index], time.monotonic()
        done, total = sum(self._lengths[:index]) + characters, sum(self._lengths)
        self._history.append((now, done))
        then, done_then = self._history[0]
        has_pace = len(self._history) >= FEWEST and done > done_then
        left = (total - done) * (now - then) / (done - done_then) if has_pace else None
        shares = (characters / self._lengths[index], done / total)
        self._report(Progress(number, chapter.title, index + 1, len(self._chapters), *shares, left))
