"""Make an audiobook with chapters. Run the same command again to resume."""

import argparse
import shlex
from dataclasses import replace
from pathlib import Path

from tts.audio.encode import save
from tts.audio.formats import FORMATS, format_of
from tts.books.audio_options import ACX, AudioOptions
from tts.books.audiobook import DEFAULT_SEED, work_parent
from tts.books.casting import Casting, parse_cast
from tts.books.hard_words import hard_words_in, words_request, write_list
from tts.books.migration import legacy_folder
from tts.books.output import Output, make_cover
from tts.books.ownership import WrittenFiles, default_path
from tts.books.production import Production, write_book
from tts.books.recordings import Recordings, recordings_size
from tts.books.script import write_script
from tts.books.selection import select_chapters
from tts.books.sources import with_own_speech
from tts.books.takes import TakeOptions
from tts.cli import speaking
from tts.cli.book_report import (
    ProgressDisplay,
    print_chapters,
    print_word_times,
    report_book,
    report_cast,
    report_verification,
)
from tts.cli.speaking import tell
from tts.documents import Document
from tts.documents.script import COVER_TOO_LARGE, MAX_COVER_BYTES
from tts.errors import InputError, ShiftvoiceError
from tts.files import check_is_new, check_outputs, check_writable, read_bytes
from tts.models.registry import open_for_text
from tts.settings import Settings
from tts.synthesis.inputs import input_files
from tts.synthesis.request import Request
from tts.synthesis.results import MarkSpool
from tts.synthesis.variants import settings_for
from tts.text.characters import one_line
from tts.voices.catalogue import Catalogue


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help=speaking.DOCUMENT_HELP)
    command.add_argument("-o", "--output", metavar="OUT", help="a file, or a folder of chapters (default: NAME.m4b)")
    command.add_argument("--list", action="store_true", help="list the chapters and their estimated durations")
    command.add_argument("--chapters", metavar="CHOICE", help="chapters to read, such as 2-5,8 or all (default: body)")
    command.add_argument("--format", help=f"m4b, {', '.join(FORMATS)} (default: OUT's suffix, or mp3 for a folder)")
    command.add_argument("--captions", metavar="FILE", help="a caption file, or srt, vtt or json to name it after OUT")
    command.add_argument("--title", help="override the document's title")
    command.add_argument("--author", help="override the document's author")
    command.add_argument("--cover", type=Path, metavar="PICTURE", help="override the document's cover image")
    command.add_argument("--work", type=Path, metavar="FOLDER", help="where speech is kept (default: TTS_BOOKS_DIR)")
    command.add_argument("--clear", action="store_true", help="delete the speech that is kept for FILE, and exit")
    _add_editing_arguments(command)
    _add_mastering_arguments(command)
    speaking.add_speech_arguments(command)
    command.set_defaults(seed=DEFAULT_SEED)


def _add_editing_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--hard-words", type=Path, metavar="FILE", help="write the unusual words as a pronunciation list, and exit")
    add("--speak-words", type=Path, metavar="OUT", help="speak that list, or else --pronunciations, and exit")
    add("--export-script", type=Path, metavar="FILE", help="write the book as Markdown to edit, and exit")
    add("--dialogue-voice", metavar="NAME", help="the voice for quotations")
    add("--cast", action="append", default=[], metavar="NAME=VOICE", help="a character's voice; can be repeated")
    add("--verify", action="store_true", help="transcribe each sentence with Whisper, and retake the faulty ones")
    add("--whisper", metavar="MODEL", help="verify with this Whisper model, from the hub or a folder")
    add("--retake", action="append", default=[], metavar="WORDS", help="speak the sentence with these words again")


def _add_mastering_arguments(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--bitrate", type=_kilobits, metavar="KBITS", help="the bit rate in kbit/s, such as 64")
    add("--loudness", type=float, metavar="LUFS", help="each chapter's loudness, from -36 to -10")
    add("--peak", type=float, metavar="DB", help="limit the peaks, from -12 to 0 (default with --loudness: -1.5)")
    add("--preset", choices=[ACX], type=str.lower, help="write chapter files that meet ACX's requirements for audio")


def _kilobits(text: str) -> int:
    if not (digits := text.lower().removesuffix("k")).isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number of kbit/s, such as 64 or 64k, not {text!r}")
    return int(digits)


def run(args: argparse.Namespace, settings: Settings) -> None:
    recordings = Recordings(args.file.stem, args.file, work_parent(args.work, settings))
    if args.clear:
        _clear_recordings(args.file, recordings)
        return
    document, casting = _load_book(args), Casting(args.dialogue_voice, parse_cast(args.cast))
    selected = select_chapters(document, args.chapters)
    request = Request.of(vars(args) | {"text": casting.text_naming_voices})
    if args.list:
        print_chapters(document, selected, request.speed)
        return
    request = speaking.apply_document_language(document, request, settings)
    settings = settings_for(request, settings)
    if casting.voices:
        catalogue = Catalogue(open_for_text(settings.model), settings.voices_dir)
        report_cast(cast_book := casting.apply(document, catalogue, request.language))
        document = cast_book.document
        selected = select_chapters(document, args.chapters)
    for path in filter(None, [args.export_script, args.hard_words]):
        check_is_new(path)
    if args.export_script:
        _export_script(replace(document, language=args.language or document.language), args)
    if args.hard_words or args.speak_words:
        _review_words(document, request, args, settings)
    if args.export_script or args.hard_words or args.speak_words:
        return
    if args.dry_run:
        speaking.print_words([replace(request, text=chapter.text) for chapter in selected.values()], settings)
        return
    written = WrittenFiles(recordings.identity, settings.books_dir)
    output = _choose_output(args, written)
    check_outputs(output.files(document, selected), _inputs(args, settings))
    if args.chapters is None and (skipped := len(document.chapters) - len(selected)):
        tell(f"Skipping the front and back matter ({skipped} of the entries in --list). Use --chapters all to read it.")
    takes = TakeOptions(args.whisper or args.verify, args.retake)
    _make_book(Production(document, selected, request, takes, output, recordings, written), args, settings)


def _inputs(args: argparse.Namespace, settings: Settings) -> list[Path]:
    return input_files(settings.model, settings.voices_dir, args.file, args.pronunciations, args.cover)


def _choose_output(args: argparse.Namespace, written: WrittenFiles) -> Output:
    options = AudioOptions(args.format, args.sample_rate, args.bitrate, args.loudness, args.peak, args.preset)
    if args.output or args.preset:
        return Output(args.output or f"{args.file.stem} {args.preset}/", options, args.captions, args.caption_width)
    if (path := default_path(args.file.stem, args.format, args.captions, written)).stem != args.file.stem:
        tell(f"Writing {path}, because another file has the default name. Use -o to replace that file.")
    return Output(path, options, args.captions, args.caption_width)


def _export_script(document: Document, args: argparse.Namespace) -> None:
    for notice in write_script(with_own_speech(document, args.file), args.export_script):
        tell(notice)
    tell(f"Wrote {args.export_script}. Edit it, and give it to `shiftvoice book` in place of {args.file.name}.")


def _review_words(document: Document, request: Request, args: argparse.Namespace, settings: Settings) -> None:
    """Write the list of hard words, speak a list, or both."""
    if not (args.hard_words or args.pronunciations):
        raise InputError("--speak-words needs a list. Add --hard-words or --pronunciations.")
    if args.speak_words:
        format_of(args.speak_words)
        check_writable(args.speak_words)
        check_outputs(filter(None, [args.hard_words, args.speak_words]), _inputs(args, settings))
    if args.hard_words:
        texts = (chapter.text for chapter in select_chapters(document, args.chapters).values())
        words = hard_words_in(texts, open_for_text(settings.model), request)
        write_list(words, document.title, args.hard_words)
        tell(f"Wrote {len(words):,} words to {args.hard_words}. Edit it, and pass it to --pronunciations.")
        request = replace(request, pronunciations={each.word: each.word for each in words})
        if not words:
            tell("The book has no unusual words, so there is nothing to correct or to listen to.")
            return
    if args.speak_words:
        request = words_request(request)
        with speaking.open_synthesizer(settings, is_long=False) as synthesizer, MarkSpool() as marks:
            speech = synthesizer.start(request, retry=True)
            samples = speaking.with_progress(marks.passing(speech), len(str(request.text)))
            save(samples, args.speak_words, speech.sample_rate, sample_rate=args.sample_rate)
            print_word_times(marks)
        tell(f"Wrote {args.speak_words}.")


def _make_book(job: Production, args: argparse.Namespace, settings: Settings) -> None:
    recordings = job.recordings
    is_long = sum(len(chapter.text) for chapter in job.selected.values()) >= speaking.LONG_TEXT_CHARS
    with speaking.sigterm_as_interrupt(), recordings.lock():
        tell(f"Speech is kept in {recordings.folder}, so that later runs can reuse it.")
        try:
            with speaking.open_synthesizer(settings, is_long) as synthesizer, (display := ProgressDisplay()).bar:
                if is_long:
                    synthesizer.warm_up(wait=False)
                book = write_book(job, synthesizer, display.show)
        except (KeyboardInterrupt, ShiftvoiceError) as error:
            # Bad input is found before any speech, so there is then nothing to resume.
            if recordings_size(recordings.folder) and type(error) is not InputError:
                tell("Stopped. The speech so far is kept, so run the same command to resume.")
            raise
    if job.takes.verify:
        report_verification(book)
    report_book(book, job.output, f"{Path(synthesizer.model.name).name}, seed {job.request.seed}")
    size = recordings_size(recordings.folder)
    clear = ["shiftvoice", "book", str(args.file), "--clear", *(["--work", str(args.work)] if args.work else [])]
    tell(f"The speech that is kept for later changes takes {size / 1e6:,.1f} MB. To remove it:")
    tell(f"  {shlex.join(clear)}")
    _report_legacy_folder(recordings)


def _clear_recordings(file: Path, recordings: Recordings) -> None:
    if recordings.folder.exists():
        size = recordings_size(recordings.folder)
        recordings.clear()
        tell(f"Removed {size / 1e6:,.1f} MB of speech from {recordings.folder}.")
    else:
        tell(f"Nothing was removed: {recordings.folder.parent} has no work folder for {file}.")
    _report_legacy_folder(recordings)


def _report_legacy_folder(recordings: Recordings) -> None:
    if size := recordings_size(folder := legacy_folder(recordings)):
        kept = f"{folder} holds {size / 1e6:,.1f} MB of speech that version 0.1 kept for all books with this name."
        tell(f"{kept} Those books still use it. Delete it after you have made each of them again.")


def _load_book(args: argparse.Namespace) -> Document:
    """Open the document, and apply --cover, --title and --author."""
    document = speaking.load_document(args)
    if args.cover:
        picture = read_bytes(args.cover, MAX_COVER_BYTES, COVER_TOO_LARGE)
        if not make_cover(picture):
            raise InputError(f"{args.cover.name} cannot be read as an image. Save it as JPEG or PNG.")
        document = replace(document, cover=picture)
    title, author = one_line(args.title or document.title), one_line(args.author or document.author)
    return replace(document, title=title, author=author)
