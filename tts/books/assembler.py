"""Puts a book's chapters one after the other, with the times of the chapters and of their words."""

from collections.abc import Generator, Iterable
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain

from tts.audio.captions import Mark
from tts.audio.compress import ChapterMark
from tts.audio.pcm import silence
from tts.books.choice import numbered
from tts.books.narrator import Narrator
from tts.books.progress import Reporter
from tts.documents import Chapter, Document
from tts.errors import Notice
from tts.synthesis.planning import SECONDS_PER_CHARACTER, Plan
from tts.synthesis.postprocess import NATURAL_PAUSE, PostProcessor
from tts.synthesis.speech import Chunk

BEFORE_CHAPTER, AFTER_CHAPTER = 0.3, 1.5  # seconds of silence; a player that jumps to a chapter may land late
FAILURE_ADVICE = "Reword or split that sentence, and make the book again."  # A new seed would redo the whole book.


def expected_seconds(chapter: Chapter, speed: float) -> float:
    pauses = chapter.text.count("\n\n") * NATURAL_PAUSE["paragraph"]
    return BEFORE_CHAPTER + (len(chapter.text) * SECONDS_PER_CHARACTER + pauses) / speed + AFTER_CHAPTER


class Assembler:
    """Takes the narrator's chapters in their order. `notices` gets those of the speech."""

    def __init__(
        self, document: Document, plans: dict[str, Plan], narrator: Narrator, reporter: Reporter, notices: list[Notice]
    ) -> None:
        self._chapters, self._plans, self._narrator, self._reporter = numbered(document), plans, narrator, reporter
        self._notices = notices
        starts = accumulate((len(chapter.text) + len("\n\n") for chapter in document.chapters), initial=0)
        self._offsets = dict(zip(self._chapters, starts, strict=False))  # in the document's text

    def chunks(self, numbers: Iterable[str], chapter_marks: list[ChapterMark]) -> Generator[Chunk, None, None]:
        """The audio of one file, with marks that count from its start."""
        samples = sentences = 0
        for number in numbers:
            plan, index, offset = self._plans[number], list(self._plans).index(number), self._offsets[number]
            rate, chapter = plan.model.sample_rate, self._chapters[number]
            before, after = (Chunk(silence(seconds, rate), rate) for seconds in (BEFORE_CHAPTER, AFTER_CHAPTER))
            began, delay, first_sentence = samples, (samples + len(before.samples)) / rate, sentences
            pieces = self._narrator.next_chapter(partial(self._reporter.reached, index))
            speech = PostProcessor(plan, FAILURE_ADVICE).chunks(pieces)
            for chunk in chain([before], speech, [after]):
                marks = tuple(_moved(mark, delay, offset, first_sentence) for mark in chunk.marks)
                samples, sentences = samples + len(chunk.samples), marks[-1].sentence + 1 if marks else sentences
                self._note(number, chunk.notices)
                yield replace(chunk, marks=marks)
            self._reporter.reached(index, len(chapter.text))
            chapter_marks.append(ChapterMark(chapter.title, began / rate, samples / rate))

    def _note(self, number: str, notices: Iterable[Notice]) -> None:
        for notice in notices:
            told = notice if notice.kind == "ignored" else Notice(f"Chapter {number}: {notice}", notice.kind)
            if told not in self._notices:
                self._notices.append(told)


def _moved(mark: Mark, seconds: float, characters: int, sentences: int) -> Mark:
    times, span = (mark.start + seconds, mark.end + seconds), (mark.first + characters, mark.last + characters)
    return Mark(mark.text, *times, *span, mark.sentence + sentences)
