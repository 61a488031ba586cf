"""Prints the chapters, the progress and the result of the `book` command."""

import sys
from collections.abc import Iterable
from itertools import groupby

from tqdm import tqdm

from tts.audio.captions import Mark
from tts.books.assembler import Progress, expected_seconds
from tts.books.casting import CastBook
from tts.books.output import Output
from tts.books.production import Audiobook
from tts.books.selection import number_chapters
from tts.cli import speaking
from tts.cli.speaking import tell
from tts.documents import Chapter, Document
from tts.spacing import join_words


def print_chapters(document: Document, selected: dict[str, Chapter], speed: float) -> None:
    print(document.title + f", by {document.author}" * bool(document.author))
    total = 0.0
    for number, chapter in number_chapters(document).items():
        seconds = expected_seconds(chapter, speed)
        total += seconds * (number in selected)
        remarks = [f"{chapter.matter} matter"] * (chapter.matter != "body") + ["skipped"] * (number not in selected)
        suffix = f"  ({', '.join(remarks)})" if remarks else ""
        print(f"{number:>4}  {_format_duration(seconds):>8}  {chapter.title}{suffix}")
    print(f"      {_format_duration(total):>8}  expected, for {_count_chapters(len(selected))}")


def print_word_times(marks: Iterable[Mark]) -> None:
    for _, sentence in groupby(marks, lambda mark: mark.sentence):
        words = list(sentence)
        print(_format_duration(int(words[0].start)), "", join_words(word.text for word in words).partition(", ")[0])


def report_cast(book: CastBook) -> None:
    for notice in book.notices:
        tell(notice)
    if book.counts:
        named = ", ".join(f"{count:,} to {name}" for name, count in book.counts.most_common() if name)
        tell(f"Quotations in the book: {book.counts.total():,}." + f" The text attributes {named}." * bool(named))


def report_verification(book: Audiobook) -> None:
    tell(
        f"Verified the speech. Sentences replaced by a better take: {book.retaken}. Still doubtful: {len(book.doubts)}."
    )
    for doubt in book.doubts:
        tell(f'  {doubt.file.name} at {_format_duration(int(doubt.seconds))}, "{doubt.text}": {doubt.fault}.')


def report_book(book: Audiobook, output: Output, details: str) -> None:
    for notice in book.notices:
        tell(notice)
    for file in book.removed:
        tell(f"Removed the outdated file {file}.")
    length = _format_duration(sum(mark.end - mark.start for mark in book.chapters))
    tell(f"Wrote {output.path}: {_count_chapters(len(book.chapters))}, {length} ({details}).")
    spoken, reused = _format_duration(book.spoken_seconds), _format_duration(book.reused_seconds)
    tell(f"Newly spoken: {spoken}. Spoken before: {reused}.")


class ProgressDisplay:
    """Prints a line for each chapter as it starts, above a progress bar for the whole book."""

    def __init__(self) -> None:
        interval = speaking.progress_interval()
        self.bar = tqdm(total=1, mininterval=interval, miniters=0, bar_format="{percentage:3.0f}%|{bar}| {desc}")
        self._place = 0

    def show(self, progress: Progress) -> None:
        left = "" if progress.seconds_left is None else f", {_format_duration(progress.seconds_left)} left"
        chapter = f"chapter {progress.place} of {progress.count} at {progress.of_chapter:.0%}"
        self.bar.set_description_str(chapter + left, refresh=False)
        self.bar.update(progress.of_book - self.bar.n)
        if progress.place != self._place:
            self._place = progress.place
            self.bar.write(f"{progress.number:>4}  {progress.title}", sys.stderr)


def _format_duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _count_chapters(count: int) -> str:
    return f"{count} chapter{'s' * (count != 1)}"
