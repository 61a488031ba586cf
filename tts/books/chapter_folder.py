"""Decides what happens to the files that are already in a chapter folder."""

import re
from collections.abc import Sequence
from pathlib import Path

from tts.books.output import Track
from tts.books.written import WrittenFiles
from tts.errors import InputError, Notice
from tts.files import explained, file_identity

CHAPTER_NAME = re.compile(r"(\d{2,}(?:-\d{2,})?) (.+)")  # The number and the title, as `Output.tracks` writes them.
MAX_NAMES_SHOWN = 3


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


def remove_own(files: Sequence[Path], written: WrittenFiles) -> tuple[list[Path], list[Notice]]:
    """Delete those of `files` that this book wrote. Return them, and a notice about the rest."""
    own = [file for file in files if file in written]
    for file in own:
        with explained(file):
            file.unlink()
    if not (kept := [file.name for file in files if file not in own]):
        return own, []
    names = ", ".join(kept[:MAX_NAMES_SHOWN]) + ", and more" * (len(kept) > MAX_NAMES_SHOWN)
    text = "These files look like outdated chapters, but were kept because they are not recorded as this book's"
    return own, [Notice(f"{text}: {names}.", "ignored")]
