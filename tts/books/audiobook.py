"""Turns a document into the files of an audiobook."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts.audio.captions import WIDTH
from tts.books.assembler import Progress
from tts.books.audio_options import AudioOptions
from tts.books.casting import Casting
from tts.books.migration import move_out_of_cache
from tts.books.output import Output
from tts.books.ownership import WrittenFiles
from tts.books.production import Audiobook, Production, write_book
from tts.books.recordings import Recordings
from tts.books.selection import ChapterChoice, select_chapters
from tts.books.takes import TakeOptions
from tts.documents import Document, open_document
from tts.errors import Notice
from tts.files import check_outputs
from tts.synthesis.inputs import input_files
from tts.synthesis.languages import with_document_language
from tts.synthesis.request import Request
from tts.synthesis.synthesizer import Synthesizer, load

if TYPE_CHECKING:
    from tts.settings import Settings

DEFAULT_SEED = 0  # With a random seed, running the same command again could not resume the book.


def make_audiobook(
    source: str | os.PathLike[str] | Document,
    output: str | os.PathLike[str],
    synthesizer: Synthesizer | None = None,
    *,
    chapters: ChapterChoice = None,
    keep: str | Collection[str] = (),
    format: str | None = None,
    sample_rate: int | None = None,
    captions: str | os.PathLike[str] | None = None,
    caption_width: int = WIDTH,
    work: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], object] = lambda _: None,
    dialogue_voice: str | None = None,
    cast: Mapping[str, str] | None = None,
    verify: bool | str = False,
    retake: str | Sequence[str] = (),
    bitrate: int | None = None,
    loudness: float | None = None,
    peak: float | None = None,
    preset: str | None = None,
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
        dialogue_voice: The name of the voice for quotations. By default, the narrator reads them.
        cast: Maps a character's name to the voice for the quotations that the text attributes to that name.
        verify: Whether to transcribe each sentence, and to retake the faulty ones. A string names the Whisper model.
        retake: Some words of a sentence that is to be spoken again, or a list of such texts.
        bitrate: The bit rate in kbit/s. By default, it follows the sample rate.
        loudness: The loudness of each chapter, from -36 to -10 LUFS. By default, that of `Synthesizer.speak`.
        peak: The limit of the true peak, from -12 to 0 dB. With a loudness, it is -1.5 by default.
        preset: "acx" writes chapter files that meet ACX's requirements for audio. The output must be a folder.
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
    options["seed"] = DEFAULT_SEED if options.get("seed") is None else options["seed"]
    request, casting, takes = Request("", **options), Casting(dialogue_voice, cast or {}), TakeOptions(verify, retake)
    numbers = list(select_chapters(document, chapters))
    target = Output(output, AudioOptions(format, sample_rate, bitrate, loudness, peak, preset), captions, caption_width)
    with ExitStack() as stack:
        stack.enter_context(recordings.lock())
        synthesizer = synthesizer or stack.enter_context(load())
        request = with_document_language(request, document.language, synthesizer.model.name)
        catalogue = synthesizer.for_request(replace(request, text=casting.text_naming_voices)).library.catalogue
        cast_book = casting.apply(document, catalogue, request.language)
        selected = select_chapters(cast_book.document, numbers)
        inputs = input_files(synthesizer.model.name, catalogue.folder, source, options.get("pronunciations"))
        check_outputs(target.files(document, selected), inputs)
        written = WrittenFiles(recordings.identity, settings.books_dir)
        job = Production(cast_book.document, selected, request, takes, target, recordings, written)
        book = write_book(job, synthesizer, progress)
    book.notices[:0] = cast_book.notices
    if document.notice:
        book.notices.insert(0, Notice(document.notice, "unread"))
    return book


def work_parent(work: str | os.PathLike[str] | None, settings: "Settings") -> Path:
    """Return the folder that holds every book's work folder."""
    if work:
        return Path(work)
    move_out_of_cache(settings)
    return settings.books_dir
