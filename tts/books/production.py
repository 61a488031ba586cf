"""Speaks the chapters of a book, and writes its audio files."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, starmap
from pathlib import Path

from tts.audio.compress import ChapterMark, Cover, Tags
from tts.audio.encode import save
from tts.audio.pcm import Samples
from tts.books.assembler import Assembler, Doubt, Progress, expected_seconds
from tts.books.audio_options import ACX_MAX_MINUTES, ACX_REMINDER
from tts.books.casting import check_closed_tags
from tts.books.narrator import Narrator
from tts.books.output import Output, Track, make_cover
from tts.books.ownership import WrittenFiles, check_no_other_book, outdated_files, remove_own_files
from tts.books.recordings import Recordings
from tts.books.retakes import find_passages
from tts.books.selection import number_chapters
from tts.books.takes import TakeOptions
from tts.books.verification import Verifier
from tts.documents import Chapter, Document
from tts.errors import InputError, Notice
from tts.files import remove_temp_files
from tts.models.registry import fallback_models
from tts.models.segments import Segment
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.results import Chunk, MarkSpool, save_captions
from tts.synthesis.synthesizer import Synthesizer

FILES_PER_GC = 8  # A full garbage collection takes about 0.1 s, so it does not run after every file.


@dataclass
class Audiobook:
    """The result of `make_audiobook`. Nothing changes it after it is returned, so any thread may read it.

    Attributes:
        work: The folder in which the book's speech is stored for later runs.
        files: The audio files that were written, in order.
        removed: The outdated files that were deleted from a chapter folder.
        chapters: Each chapter's title, start and end. The times are seconds from the start of the chapter's file.
        spoken_seconds: The duration of the speech that the model generated in this run.
        reused_seconds: The duration of the speech that was reused instead of being generated again.
        retaken: The number of sentences that `verify` replaced with a better take in this run.
        doubts: The sentences that `verify` still doubts, in order.
        notices: Messages about text that was left out, speech that was cut off, and options that were ignored.
    """

    work: Path
    files: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list, kw_only=True)
    chapters: list[ChapterMark] = field(default_factory=list)
    spoken_seconds: float = 0.0
    reused_seconds: float = 0.0
    notices: list[Notice] = field(default_factory=list)
    retaken: int = 0
    doubts: list[Doubt] = field(default_factory=list)


@dataclass(frozen=True)
class Production:
    """Everything that one run needs besides the model. `request` has the speech options, and its text is ignored."""

    document: Document
    selected: dict[str, Chapter]
    request: Request
    takes: TakeOptions
    output: Output
    recordings: Recordings
    written: WrittenFiles


def write_book(job: Production, synthesizer: Synthesizer, progress: Callable[[Progress], object]) -> Audiobook:
    """Generate the selected chapters, write their files, and delete outdated files and recordings.

    The caller must hold `job.recordings.lock()`.
    """
    document, request, output = job.document, job.request, job.output
    # The model is chosen from the whole text, because a voice tag in any chapter may name a cloned voice.
    whole = replace(request, text="\n".join(chapter.text for chapter in job.selected.values()))
    is_fallback = any(notice.kind == "model" for notice in synthesizer.notices)
    synthesizer, book = synthesizer.for_request(whole), Audiobook(job.recordings.folder)
    is_fallback = is_fallback or synthesizer.model.name in fallback_models(request.language or "")
    # Validate the options alone first, so that their errors are not blamed on a chapter. Then plan every chapter
    # before generating any speech, so that an error in a late chapter is reported immediately.
    Plan(replace(request, text="."), synthesizer.library.catalogue, synthesizer.library.encoded)
    plans = {number: _plan(number, chapter, request, synthesizer) for number, chapter in job.selected.items()}
    retakes = _segments_to_retake(job, synthesizer)
    cover = make_cover(document.cover) if document.cover else None
    if document.cover and not cover:
        book.notices.append(Notice("The cover image could not be read, so the book has no cover.", "ignored"))
    if not output.is_folder and output.format != "m4a" and len(job.selected) > 1:
        book.notices.append(Notice("This format has no chapter marks. Use .m4b, .m4a or a folder instead.", "ignored"))
    tracks = output.tracks(document, job.selected)
    if output.is_folder:
        check_no_other_book(tracks, job.written)
    if output.options.preset:
        _check_acx_lengths(job)
    job.recordings.also_reuse(document.speech_folders)
    verifier = _verifier_for(job, synthesizer)
    with closing(Narrator(synthesizer, list(plans.values()), job.recordings, verifier)) as narrator:
        if retakes:
            narrator.retake(retakes)
        assembler = Assembler(document, plans, narrator, progress)
        for track in tracks:
            _write_track(job, track, assembler, cover, synthesizer.sample_rate, book)
    book.notices += assembler.notices + (_acx_notices(book) if output.options.preset else [])
    skipped = {number: chapter for number, chapter in number_chapters(document).items() if number not in job.selected}
    is_whole_book = all(chapter.matter != "body" for chapter in skipped.values())
    if output.is_folder:
        current = output.tracks(document, number_chapters(document))
        book.removed, notices = remove_own_files(outdated_files(tracks, current, is_whole_book), job.written)
        book.notices += notices
    # A partial run must not delete the other chapters' speech, and a fallback model must not delete the usual one's.
    if is_whole_book:
        narrator.prune(_valid_plans(skipped, request, synthesizer), only_own_family=is_fallback)
    book.spoken_seconds, book.reused_seconds = narrator.spoken_seconds, narrator.reused_seconds
    book.retaken, book.doubts = narrator.retaken, assembler.doubts
    return book


def _write_track(
    job: Production, track: Track, assembler: Assembler, cover: Cover | None, rate: int, book: Audiobook
) -> None:
    """Write one audio file with its captions, and add it to `book`."""
    output, options = job.output, job.output.options
    remove_temp_files(track.files)
    chapter_marks: list[ChapterMark] = []

    def mastered(number: str, chunks: Iterable[Chunk]) -> Iterable[Samples]:
        def report_level(level: float) -> None:
            text = f"Chapter {number} reaches a loudness of only {level:.1f}, because of the limit on its peaks."
            book.notices.append(Notice(text, "ignored"))

        samples = (chunk.samples for chunk in chunks)
        return options.mastering.apply(samples, rate, book.work, report_level) if options.mastering else samples

    with MarkSpool() as marks, closing(assembler.chunks(track, options.padding, chapter_marks)) as chunks:
        # Each chapter is mastered alone. The assembler adds a mark whenever one has ended.
        chapters = groupby(
            marks.passing(chunks) if track.captions else chunks, lambda _: track.numbers[len(chapter_marks)]
        )
        samples, tags = chain.from_iterable(starmap(mastered, chapters)), Tags(track.fields, cover, chapter_marks)
        save(samples, track.audio, rate, output.format, output.sample_rate_for(rate), tags, options.bitrate)
        if track.captions:
            save_captions(marks, track.captions, output.caption_width)
    job.written.add(track.files)
    book.files.append(track.audio)
    book.chapters += chapter_marks
    if len(book.files) % FILES_PER_GC == 0:
        gc.collect()  # PyAV's buffers are in reference cycles, which reach the rarely collected generation.


def _segments_to_retake(job: Production, synthesizer: Synthesizer) -> list[Segment]:
    if not job.takes.retake:
        return []

    def plan(number: str) -> Plan:
        return _plan(number, job.selected[number], job.request, synthesizer)

    passages = find_passages(job.takes.retake, {number: plan(number).sentences() for number in job.selected})
    return [segment for each in passages for segment in plan(each.number) if each.overlaps(segment.sentence)]


def _verifier_for(job: Production, synthesizer: Synthesizer) -> Verifier | None:
    if not (verify := job.takes.verify):
        return None
    language = job.request.language or synthesizer.model.default_language
    return Verifier(None if verify is True else os.fspath(verify), language, synthesizer.sample_rate)


def _check_acx_lengths(job: Production) -> None:
    for number, chapter in job.selected.items():
        if (minutes := expected_seconds(chapter, job.request.speed) / 60) > ACX_MAX_MINUTES:
            cause = f"Chapter {number} would last about {minutes:.0f} minutes, and ACX allows {ACX_MAX_MINUTES}"
            raise InputError(f"{cause}. Export the book as a script, and split the chapter there.")


def _acx_notices(book: Audiobook) -> list[Notice]:
    """Return a notice for each file that is too long despite its estimate, and one about ACX's other rules."""
    too_long = [file for file, mark in zip(book.files, book.chapters, strict=True) if mark.end > 60 * ACX_MAX_MINUTES]
    texts = [
        f"{file.name} is over ACX's limit of {ACX_MAX_MINUTES} minutes. Split it in a script." for file in too_long
    ]
    return [Notice(text, "ignored") for text in [*texts, ACX_REMINDER]]


def _valid_plans(chapters: dict[str, Chapter], request: Request, synthesizer: Synthesizer) -> Iterator[Plan]:
    for number, chapter in chapters.items():
        with suppress(InputError):  # Such a chapter cannot have been spoken.
            yield _plan(number, chapter, request, synthesizer)


def _plan(number: str, chapter: Chapter, request: Request, synthesizer: Synthesizer) -> Plan:
    """Plan one chapter, and name the chapter in any `InputError`."""
    library = synthesizer.library
    try:
        check_closed_tags(chapter.text, library.catalogue)
        return Plan(replace(request, text=chapter.text), library.catalogue, library.encoded)
    except InputError as error:
        raise InputError(
            f"Chapter {number} ({chapter.title}): {error} You can also select only the other chapters."
        ) from error
