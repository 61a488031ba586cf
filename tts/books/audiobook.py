"""Turns a document into the files of an audiobook."""

import gc
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts.audio.captions import WIDTH
from tts.audio.compress import ChapterMark, Tags
from tts.audio.encode import save
from tts.books.assembler import Assembler, Progress
from tts.books.migration import move_out_of_cache
from tts.books.narrator import Narrator
from tts.books.output import Output, make_cover
from tts.books.ownership import WrittenFiles, check_no_other_book, outdated_files, remove_own_files
from tts.books.recordings import Recordings
from tts.books.selection import number_chapters, select_chapters
from tts.documents import Chapter, Document, open_document
from tts.errors import InputError, Notice
from tts.files import check_outputs, remove_temp_files
from tts.models.registry import fallback_models
from tts.synthesis.inputs import input_files
from tts.synthesis.languages import with_document_language
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.results import MarkSpool, save_captions
from tts.synthesis.synthesizer import Synthesizer, load

if TYPE_CHECKING:
    from tts.settings import Settings

DEFAULT_SEED = 0  # With a random seed, running the same command again could not resume the book.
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
        notices: Messages about text that was left out, speech that was cut off, and options that were ignored.
    """

    work: Path
    files: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list, kw_only=True)
    chapters: list[ChapterMark] = field(default_factory=list)
    spoken_seconds: float = 0.0
    reused_seconds: float = 0.0
    notices: list[Notice] = field(default_factory=list)


def make_audiobook(
    source: str | os.PathLike[str] | Document,
    output: str | os.PathLike[str],
    synthesizer: Synthesizer | None = None,
    *,
    chapters: str | int | Iterable[int | str] | None = None,
    keep: str | Collection[str] = (),
    format: str | None = None,
    sample_rate: int | None = None,
    captions: str | os.PathLike[str] | None = None,
    caption_width: int = WIDTH,
    work: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] = lambda _: None,
    **options: Any,
) -> Audiobook:
    """Speak a document into one audio file, or into a folder with one file per chapter.

    Speech is stored as it is generated, so a later call generates only the sentences that are missing or have changed.
    Different books can be made from different threads at once.

    Args:
        source: A document, or its path.
        output: A file or a folder. It is a folder if it is an existing folder, ends in a slash or has no suffix.
        synthesizer: The synthesizer to use. By default, one is loaded with `tts.load()` and closed afterwards.
        chapters: The chapters to speak, such as "2-5,8" or "all". By default, the body of the book.
        keep: The kinds of text to read although they are usually left out, such as "footnotes".
        format: The audio format. By default, the output's suffix decides, and a folder gets mp3.
        sample_rate: The output's sample rate. By default, the model's.
        captions: A caption file, or "srt", "vtt" or "json" to write captions next to each audio file.
        caption_width: The maximum number of characters in a line of captions.
        work: The parent of the book's work folder. By default, `TTS_BOOKS_DIR`.
        progress: Called with a `Progress` for each sentence, on the calling thread.
        **options: The options of `Synthesizer.speak`. The seed is 0 by default.

    Returns:
        The files that were written, the chapters' times, and the notices.

    Raises:
        InputError: The document or an option is invalid, or an output would replace an input or another book's chapter.
        ShiftvoiceError: Another run is making this book, the disk is full, or the model failed.
    """
    from tts.settings import Settings

    document = source if isinstance(source, Document) else open_document(source, keep)
    settings = Settings.from_env()
    # A `Document` has no path and its title may not be unique, so the output's path identifies the book.
    name, identity = (document.title, output) if isinstance(source, Document) else (Path(source).stem, source)
    recordings = Recordings(name, identity, work_parent(work, settings))
    selected = select_chapters(document, chapters)
    options["seed"] = DEFAULT_SEED if options.get("seed") is None else options["seed"]
    request = Request("", **options)
    target = Output(output, format, sample_rate, captions, caption_width)
    with ExitStack() as stack:
        stack.enter_context(recordings.lock())
        synthesizer = synthesizer or stack.enter_context(load())
        request = with_document_language(request, document.language, synthesizer.model.name)
        voices_dir = synthesizer.library.catalogue.folder
        inputs = input_files(synthesizer.model.name, voices_dir, source, options.get("pronunciations"))
        check_outputs(target.files(document, selected), inputs)
        written = WrittenFiles(recordings.identity, settings.books_dir)
        book = write_book(document, selected, request, synthesizer, target, recordings, written, progress)
    if document.notice:
        book.notices.insert(0, Notice(document.notice, "unread"))
    return book


def work_parent(work: str | os.PathLike[str] | None, settings: "Settings") -> Path:
    """Return the folder that holds every book's work folder."""
    if work:
        return Path(work)
    move_out_of_cache(settings)
    return settings.books_dir


def write_book(
    document: Document,
    selected: dict[str, Chapter],
    request: Request,
    synthesizer: Synthesizer,
    output: Output,
    recordings: Recordings,
    written: WrittenFiles,
    progress: Callable[[Progress], object],
) -> Audiobook:
    """Generate the selected chapters, write their files, and delete outdated files and recordings.

    The caller must hold `recordings.lock()`. `request` supplies the speech options, and its text is ignored.
    """
    # The model is chosen from the whole text, because a voice tag in any chapter may name a cloned voice.
    whole = replace(request, text="\n".join(chapter.text for chapter in selected.values()))
    is_fallback = any(notice.kind == "model" for notice in synthesizer.notices)
    synthesizer, book = synthesizer.for_request(whole), Audiobook(recordings.folder)
    is_fallback = is_fallback or synthesizer.model.name in fallback_models(request.language or "")
    # Validate the options alone first, so that their errors are not blamed on a chapter. Then plan every chapter
    # before generating any speech, so that an error in a late chapter is reported immediately.
    Plan(replace(request, text="."), synthesizer.library.catalogue, synthesizer.library.encoded)
    plans = {number: _plan(number, chapter, request, synthesizer) for number, chapter in selected.items()}
    cover = make_cover(document.cover) if document.cover else None
    if document.cover and not cover:
        book.notices.append(Notice("The cover image could not be read, so the book has no cover.", "ignored"))
    if not output.is_folder and output.format != "m4a" and len(selected) > 1:
        book.notices.append(Notice("This format has no chapter marks. Use .m4b, .m4a or a folder instead.", "ignored"))
    tracks = output.tracks(document, selected)
    if output.is_folder:
        check_no_other_book(tracks, written)
    with closing(Narrator(synthesizer, list(plans.values()), recordings)) as narrator:
        assembler = Assembler(document, plans, narrator, progress)
        for track in tracks:
            remove_temp_files(track.files)
            chapter_marks: list[ChapterMark] = []
            with MarkSpool() as marks, closing(assembler.chunks(track.numbers, chapter_marks)) as chunks:
                samples = (chunk.samples for chunk in (marks.passing(chunks) if track.captions else chunks))
                tags = Tags(track.fields, cover, chapter_marks)
                save(samples, track.audio, synthesizer.sample_rate, output.format, output.sample_rate, tags)
                if track.captions:
                    save_captions(marks, track.captions, output.caption_width)
            written.add(track.files)
            book.files.append(track.audio)
            book.chapters += chapter_marks
            if len(book.files) % FILES_PER_GC == 0:
                gc.collect()  # PyAV's buffers are in reference cycles, which reach the rarely collected generation.
    book.notices += assembler.notices
    skipped = {number: chapter for number, chapter in number_chapters(document).items() if number not in selected}
    is_whole_book = all(chapter.matter != "body" for chapter in skipped.values())
    if output.is_folder:
        current = output.tracks(document, number_chapters(document))
        book.removed, notices = remove_own_files(outdated_files(tracks, current, is_whole_book), written)
        book.notices += notices
    # A partial run must not delete the other chapters' speech, and a fallback model must not delete the usual one's.
    if is_whole_book:
        narrator.prune(_valid_plans(skipped, request, synthesizer), only_own_family=is_fallback)
    book.spoken_seconds, book.reused_seconds = narrator.spoken_seconds, narrator.reused_seconds
    return book


def _valid_plans(chapters: dict[str, Chapter], request: Request, synthesizer: Synthesizer) -> Iterator[Plan]:
    for number, chapter in chapters.items():
        with suppress(InputError):  # Such a chapter cannot have been spoken.
            yield _plan(number, chapter, request, synthesizer)


def _plan(number: str, chapter: Chapter, request: Request, synthesizer: Synthesizer) -> Plan:
    """Plan one chapter, and name the chapter in any `InputError`."""
    library = synthesizer.library
    try:
        return Plan(replace(request, text=chapter.text), library.catalogue, library.encoded)
    except InputError as error:
        raise InputError(
            f"Chapter {number} ({chapter.title}): {error} You can also select only the other chapters."
        ) from error
