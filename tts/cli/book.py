"""Make an audiobook with chapters. Run the same command again to resume."""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from tts.audio.formats import FORMATS
from tts.books.assembler import Progress, expected_seconds
from tts.books.audiobook import DEFAULT_SEED, Audiobook, work_parent, write_book
from tts.books.migration import legacy_folder
from tts.books.output import Output, make_cover
from tts.books.ownership import WrittenFiles, default_path
from tts.books.recordings import Recordings, recordings_size
from tts.books.selection import number_chapters, select_chapters
from tts.cli import speaking
from tts.cli.speaking import tell
from tts.documents import Chapter, Document
from tts.errors import InputError, ShiftvoiceError
from tts.files import check_outputs, read_bytes
from tts.settings import Settings
from tts.synthesis.inputs import input_files
from tts.synthesis.request import Request
from tts.text.characters import one_line

MAX_COVER_BYTES = 50 * 2**20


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
    speaking.add_speech_arguments(command)
    command.set_defaults(seed=DEFAULT_SEED)


def run(args: argparse.Namespace, settings: Settings) -> None:
    recordings = Recordings(args.file.stem, args.file, work_parent(args.work, settings))
    if args.clear:
        _clear_recordings(args.file, recordings)
        return
    document = _load_book(args)
    selected = select_chapters(document, args.chapters)
    request = Request.of(vars(args) | {"text": ""})
    if args.list:
        _print_chapters(document, selected, request.speed)
        return
    request = speaking.apply_document_language(document, request, settings)
    settings = speaking.settings_for(request, settings)
    if args.dry_run:
        speaking.print_words([replace(request, text=chapter.text) for chapter in selected.values()], settings)
        return
    written = WrittenFiles(recordings.identity, settings.books_dir)
    name = args.output or default_path(args.file.stem, args.format, args.captions, written)
    output = Output(name, args.format, args.sample_rate, args.captions, args.caption_width)
    inputs = input_files(settings.model, settings.voices_dir, args.file, args.pronunciations, args.cover)
    check_outputs(output.files(document, selected), inputs)
    if not args.output and output.path.stem != args.file.stem:
        tell(f"Writing {output.path}, because another file has the default name. Use -o to replace that file.")
    if args.chapters is None and (skipped := len(document.chapters) - len(selected)):
        tell(f"Skipping the front and back matter ({skipped} of the entries in --list). Use --chapters all to read it.")
    is_long = sum(len(chapter.text) for chapter in selected.values()) >= speaking.LONG_TEXT_CHARS
    with speaking.sigterm_as_interrupt(), recordings.lock():
        tell(f"Speech is kept in {recordings.folder}, so that later runs can reuse it.")
        try:
            with speaking.open_synthesizer(settings, is_long) as synthesizer, (display := _ProgressDisplay()).bar:
                if is_long:
                    synthesizer.warm_up(wait=False)
                book = write_book(document, selected, request, synthesizer, output, recordings, written, display.show)
        except (KeyboardInterrupt, ShiftvoiceError):
            if recordings_size(recordings.folder):
                tell("Stopped. The speech so far is kept, so run the same command to resume.")
            raise
    _report(book, output, f"{Path(synthesizer.model.name).name}, seed {request.seed}")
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
        picture = read_bytes(args.cover, MAX_COVER_BYTES, "The cover is over the limit of 50 MB. Use a smaller image.")
        if not make_cover(picture):
            raise InputError(f"{args.cover.name} cannot be read as an image. Save it as JPEG or PNG.")
        document = replace(document, cover=picture)
    title, author = one_line(args.title or document.title), one_line(args.author or document.author)
    return replace(document, title=title, author=author)


def _print_chapters(document: Document, selected: dict[str, Chapter], speed: float) -> None:
    print(document.title + f", by {document.author}" * bool(document.author))
    total = 0.0
    for number, chapter in number_chapters(document).items():
        seconds = expected_seconds(chapter, speed)
        total += seconds * (number in selected)
        remarks = [f"{chapter.matter} matter"] * (chapter.matter != "body") + ["skipped"] * (number not in selected)
        suffix = f"  ({', '.join(remarks)})" if remarks else ""
        print(f"{number:>4}  {_format_duration(seconds):>8}  {chapter.title}{suffix}")
    print(f"      {_format_duration(total):>8}  expected, for {_count_chapters(len(selected))}")


def _report(book: Audiobook, output: Output, details: str) -> None:
    for notice in book.notices:
        tell(notice)
    for file in book.removed:
        tell(f"Removed the outdated file {file}.")
    length = _format_duration(sum(mark.end - mark.start for mark in book.chapters))
    tell(f"Wrote {output.path}: {_count_chapters(len(book.chapters))}, {length} ({details}).")
    spoken, reused = _format_duration(book.spoken_seconds), _format_duration(book.reused_seconds)
    tell(f"Newly spoken: {spoken}. Spoken before: {reused}.")


class _ProgressDisplay:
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
