"""How far a book has come, and how long the rest may take."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain

from tts.audio.captions import Mark
from tts.audio.compress import ChapterMark
from tts.audio.pcm import silence
from tts.books.narrator import Narrator
from tts.books.selection import number_chapters
from tts.documents import Chapter, Document
from tts.errors import Notice
from tts.synthesis.planning import SECONDS_PER_CHARACTER, Plan
from tts.synthesis.postprocess import NATURAL_PAUSE, PostProcessor
from tts.synthesis.speech import Chunk

RATE_WINDOW_SEGMENTS = 200  # segments. Recordings pass much faster than new speech, so only the latest tell the pace
MIN_RATE_SEGMENTS = 12  # before that, one batch would


@dataclass(frozen=True)
class Progress:
    number: str  # of the chapter, as `--list` shows it
    title: str
    place: int  # of the chapter among those chosen, from 1
    count: int
    of_chapter: float  # 0 to 1
    of_book: float
    seconds_left: float | None  # None until there is a pace to go by


class ProgressReporter:
    def __init__(self, chapters: Mapping[str, Chapter], report: Callable[[Progress], object]) -> None:
        self._chapters, self._report = list(chapters.items()), report
        self._lengths = [len(chapter.text) for chapter in chapters.values()]
        self._history: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW_SEGMENTS)

    def update(self, index: int, characters: int) -> None:
        (number, chapter), now = self._chapters[index], time.monotonic()
        done, total = sum(self._lengths[:index]) + characters, sum(self._lengths)
        self._history.append((now, done))
        then, done_then = self._history[0]
        has_rate = len(self._history) >= MIN_RATE_SEGMENTS and done > done_then
        left = (total - done) * (now - then) / (done - done_then) if has_rate else None
        shares = (characters / self._lengths[index], done / total)
        self._report(Progress(number, chapter.title, index + 1, len(self._chapters), *shares, left))


LEADING_SILENCE_S, TRAILING_SILENCE_S = 0.3, 1.5  # seconds of silence; a player that jumps to a chapter may land late
FAILURE_ADVICE = "Reword or split that sentence, and make the book again."  # A new seed would redo the whole book.


def expected_seconds(chapter: Chapter, speed: float) -> float:
    pauses = chapter.text.count("\n\n") * NATURAL_PAUSE["paragraph"]
    return LEADING_SILENCE_S + (len(chapter.text) * SECONDS_PER_CHARACTER + pauses) / speed + TRAILING_SILENCE_S


class Assembler:
    """Takes the narrator's chapters in their order. `notices` gets those of the speech."""

    def __init__(
        self,
        document: Document,
        plans: dict[str, Plan],
        narrator: Narrator,
        reporter: ProgressReporter,
        notices: list[Notice],
    ) -> None:
        self._chapters, self._plans, self._narrator, self._reporter = (
            number_chapters(document),
            plans,
            narrator,
            reporter,
        )
        self._notices = notices
        starts = accumulate((len(chapter.text) + len("\n\n") for chapter in document.chapters), initial=0)
        self._offsets = dict(zip(self._chapters, starts, strict=False))  # in the document's text

    def chunks(self, numbers: Iterable[str], chapter_marks: list[ChapterMark]) -> Generator[Chunk, None, None]:
        """The audio of one file, with marks that count from its start."""
        samples = sentences = 0
        for number in numbers:
            plan, index, offset = self._plans[number], list(self._plans).index(number), self._offsets[number]
            rate, chapter = plan.model.sample_rate, self._chapters[number]
            before, after = (Chunk(silence(seconds, rate), rate) for seconds in (LEADING_SILENCE_S, TRAILING_SILENCE_S))
            began, delay, first_sentence = samples, (samples + len(before.samples)) / rate, sentences
            pieces = self._narrator.next_chapter(partial(self._reporter.update, index))
            speech = PostProcessor(plan, FAILURE_ADVICE).chunks(pieces)
            for chunk in chain([before], speech, [after]):
                marks = tuple(_shift_mark(mark, delay, offset, first_sentence) for mark in chunk.marks)
                samples, sentences = samples + len(chunk.samples), marks[-1].sentence + 1 if marks else sentences
                self._add_notices(number, chunk.notices)
                yield replace(chunk, marks=marks)
            self._reporter.update(index, len(chapter.text))
            chapter_marks.append(ChapterMark(chapter.title, began / rate, samples / rate))

    def _add_notices(self, number: str, notices: Iterable[Notice]) -> None:
        for notice in notices:
            labelled = notice if notice.kind == "ignored" else Notice(f"Chapter {number}: {notice}", notice.kind)
            if labelled not in self._notices:
                self._notices.append(labelled)


def _shift_mark(mark: Mark, seconds: float, characters: int, sentences: int) -> Mark:
    times, span = (mark.start + seconds, mark.end + seconds), (mark.first + characters, mark.last + characters)
    return Mark(mark.text, *times, *span, mark.sentence + sentences)
