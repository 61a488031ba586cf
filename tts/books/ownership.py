"""Tracks which book wrote each output file, so that a book replaces or deletes only its own files."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from tts.audio.captions import CAPTION_FORMATS
from tts.books.output import Track
from tts.errors import InputError, Notice, ShiftvoiceError
from tts.files import atomic_write, explain_write_errors, file_identity

# This matches the number and the title, as `Output.tracks` writes them.
CHAPTER_NAME = re.compile(r"(\d{2,}(?:-\d{2,})?) (.+)")
MAX_NAMES_SHOWN = 3


class WrittenFiles:
    """The output files of one book, which is identified by the path `book`.

    Each file has a JSON record in `books_dir/outputs`, with the book and the file's size and modification time. The
    records are outside the work folder so that they survive `--clear`. A file with no record belongs to no book.
    """

    def __init__(self, book: str, books_dir: Path) -> None:
        self.book, self._folder = book, books_dir / "outputs"

    def __contains__(self, path: Path) -> bool:
        return self.writer_of(path) == self.book

    def writer_of(self, path: Path) -> str | None:
        """Return the book that wrote the file, unless the file has changed since."""
        with suppress(OSError, ValueError):
            book, *stamp = json.loads(self._record_of(path).read_bytes())
            if stamp == _size_and_mtime(path):
                return str(book)
        return None

    def add(self, paths: Iterable[Path]) -> None:
        """Record that this book wrote these files. A failure to store the records is ignored."""
        with suppress(OSError, ShiftvoiceError):  # With `--work`, a book does not need a writable data folder.
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in paths:
                with atomic_write(self._record_of(path)) as file:
                    file.write(json.dumps([self.book, *_size_and_mtime(path)]).encode())

    def _record_of(self, path: Path) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path.parent.resolve() / path.name)).hexdigest()[:32]}.json"


def _size_and_mtime(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def default_path(stem: str, format: str | None, captions: str | None, written: WrittenFiles) -> Path:
    """Return `STEM.FORMAT`, or `STEM 2.FORMAT` and so on if that would replace a file that is not this book's."""
    suffixes = [format or "m4b", *([captions] if captions in CAPTION_FORMATS else [])]
    for number in count(1):
        files = [Path(f"{stem} {number}.{suffix}" if number > 1 else f"{stem}.{suffix}") for suffix in suffixes]
        if all(file in written or not os.path.lexists(file) for file in files):
            break
    return files[0]


def check_no_other_book(tracks: Sequence[Track], written: WrittenFiles) -> None:
    """Raise `InputError` if a track would replace a chapter of another book."""
    for track in tracks:
        if (writer := written.writer_of(track.audio)) not in (None, written.book):
            raise InputError(
                f"{track.audio} was made from {writer}. Choose another folder, or delete its old chapters."
            )


def outdated_files(made: Sequence[Track], current: Sequence[Track], is_whole_book: bool) -> list[Path]:
    """Return the files that are named like chapters, but not like any chapter that the document has now.

    Args:
        made: The tracks that this run wrote.
        current: The tracks of all the document's chapters, made or not.
        is_whole_book: If False, only files that have the number of a track in `made` are returned.
    """
    stems = {track.audio.stem for track in current}
    # A file system that ignores case or Unicode form may list a new file under another spelling.
    new_files = {file_identity(file) for track in made for file in track.files}
    new_numbers = {track.audio.stem.partition(" ")[0] for track in made}
    skipped_titles = {track.audio.stem.partition(" ")[2] for track in current if track not in made}
    outdated = []
    for file in sorted(made[0].audio.parent.iterdir()):
        name = CHAPTER_NAME.fullmatch(file.stem)
        if name and file.stem not in stems and file_identity(file) not in new_files:
            number, title = name.groups()
            if number in new_numbers or (is_whole_book and title not in skipped_titles):
                outdated.append(file)
    return outdated


def remove_own_files(files: Sequence[Path], written: WrittenFiles) -> tuple[list[Path], list[Notice]]:
    """Delete the files that this book wrote. Return the deleted files, and a notice about any that were kept."""
    own = [file for file in files if file in written]
    for file in own:
        with explain_write_errors(file):
            file.unlink()
    if not (kept := [file.name for file in files if file not in own]):
        return own, []
    names = ", ".join(kept[:MAX_NAMES_SHOWN]) + ", and more" * (len(kept) > MAX_NAMES_SHOWN)
    text = "These files look like outdated chapters, but were kept because they are not recorded as this book's"
    return own, [Notice(f"{text}: {names}.", "ignored")]
