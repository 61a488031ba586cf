"""Joins a book's chapters into continuous audio with chapter and word timestamps, and reports progress."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path

from tts.audio.compress import ChapterMark
from tts.audio.pcm import silence
from tts.books.audio_options import PADDING_S
from tts.books.narrator import Narrator
from tts.books.output import Track
from tts.books.selection import number_chapters
from tts.documents import Chapter, Document
from tts.errors import Notice
from tts.synthesis.planning import SECONDS_PER_CHARACTER, Plan
from tts.synthesis.postprocess import NATURAL_PAUSE, PostProcessor
from tts.synthesis.speech import Chunk
from tts.text import Sentence

FAILURE_ADVICE = "Reword or split that sentence, and make the book again."  # A new seed would redo the whole book.
# The time left is estimated from recent segments only, because stored speech is much faster than new speech.
RATE_WINDOW_SEGMENTS = 200
MIN_RATE_SEGMENTS = 12  # With fewer, a single batch would dominate the estimate.


@dataclass(frozen=True)
class Progress:
    """The progress of an audiobook, as passed to the `progress` callback. Immutable, and so thread-safe.

    Attributes:
        number: The current chapter's number, as `--list` shows it.
        title: The current chapter's title.
        place: The chapter's position among the selected chapters, counted from 1.
        count: The number of selected chapters.
        of_chapter: The fraction of the chapter that is done, from 0 to 1.
        of_book: The fraction of the selected text that is done, from 0 to 1.
        seconds_left: The estimated time until the book is complete, or None if it is too early to estimate.
    """

    number: str
    title: str
    place: int
    count: int
    of_chapter: float
    of_book: float
    seconds_left: float | None


@dataclass(frozen=True)
class Doubt:
    """A sentence whose best take still fails verification. Immutable.

    Attributes:
        file: The audio file that has it.
        seconds: Its start in that file.
        text: The sentence, as it is written.
        fault: What seems to be wrong with it.
    """

    file: Path
    seconds: float
    text: str
    fault: str


def expected_seconds(chapter: Chapter, speed: float) -> float:
    """Estimate a chapter's duration from its text."""
    pauses = chapter.text.count("\n\n") * NATURAL_PAUSE["paragraph"]
    return (len(chapter.text) * SECONDS_PER_CHARACTER + pauses) / speed + sum(PADDING_S)


class Assembler:
    """Post-processes the narrator's chapters and joins them. They must be requested in the order of `plans`."""

    def __init__(
        self, document: Document, plans: dict[str, Plan], narrator: Narrator, progress: Callable[[Progress], object]
    ) -> None:
        self.notices: list[Notice] = []
        self.doubts: list[Doubt] = []
        self._fault: tuple[str, str] | None = None  # The text and the fault of a segment whose audio comes next.
        self._plans, self._narrator, self._progress = plans, narrator, progress
        self._chapters = number_chapters(document)
        starts = accumulate((len(chapter.text) + len("\n\n") for chapter in document.chapters), initial=0)
        self._offsets = dict(zip(self._chapters, starts, strict=False))  # Each chapter's start in `document.text`.
        self._lengths = [len(self._chapters[number].text) for number in plans]
        self._history: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW_SEGMENTS)  # (time, characters done)

    def chunks(
        self, track: Track, padding: tuple[float, float], chapter_marks: list[ChapterMark]
    ) -> Generator[Chunk, None, None]:
        """Yield the audio of one file, timed from its start, and append each finished chapter to `chapter_marks`."""
        samples = sentences = 0
        for number in track.numbers:
            plan, index, offset = self._plans[number], list(self._plans).index(number), self._offsets[number]
            rate, chapter = plan.model.sample_rate, self._chapters[number]
            before, after = (Chunk(silence(seconds, rate), rate) for seconds in padding)
            start, delay, first_sentence = samples, (samples + len(before.samples)) / rate, sentences
            pieces = self._narrator.next_chapter(partial(self._reach, number, index))
            speech = PostProcessor(plan, FAILURE_ADVICE).chunks(pieces)
            for chunk in chain([before], speech, [after]):
                if self._fault and chunk.span:
                    self.doubts.append(Doubt(track.audio, samples / rate, *self._fault))
                    self._fault = None
                marks = tuple(mark.shifted(delay, offset, first_sentence) for mark in chunk.marks)
                samples, sentences = samples + len(chunk.samples), marks[-1].sentence + 1 if marks else sentences
                self._add_notices(number, chunk.notices)
                yield replace(chunk, marks=marks)
            self._report_progress(number, index, len(chapter.text))
            chapter_marks.append(ChapterMark(chapter.title, start / rate, samples / rate))

    def _reach(self, number: str, index: int, sentence: Sentence, fault: str) -> None:
        self._fault = (sentence.written, fault) if fault else None
        self._report_progress(number, index, sentence.words[-1].end)

    def _add_notices(self, number: str, notices: Iterable[Notice]) -> None:
        for notice in notices:
            labelled = notice if notice.kind == "ignored" else Notice(f"Chapter {number}: {notice}", notice.kind)
            if labelled not in self.notices:
                self.notices.append(labelled)

    def _report_progress(self, number: str, index: int, characters: int) -> None:
        """Report that the first `characters` of the selected chapter at `index` are done."""
        done, total = sum(self._lengths[:index]) + characters, sum(self._lengths)
        self._history.append((now := time.monotonic(), done))
        then, done_then = self._history[0]
        has_rate = len(self._history) >= MIN_RATE_SEGMENTS and done > done_then
        left = (total - done) * (now - then) / (done - done_then) if has_rate else None
        fractions = (characters / self._lengths[index], done / total)
        self._progress(Progress(number, self._chapters[number].title, index + 1, len(self._plans), *fractions, left))
