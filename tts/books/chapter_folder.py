"""Removes the files of chapters that have been renumbered, renamed or deleted since a chapter folder was last made."""

import re
from collections.abc import Sequence
from pathlib import Path

from tts.books.output import Track
from tts.books.written import WrittenFiles
from tts.errors import Notice
from tts.files import explained, file_identity

CHAPTER_NAME = re.compile(r"(\d{2,}(?:-\d{2,})?) .")  # The group is the number that `Output.tracks` puts first.
MAX_NAMES_SHOWN = 3


def remove_stale_chapters(
    made: Sequence[Track], current: Sequence[Track], written: WrittenFiles, is_whole_book: bool
) -> list[Notice]:
    """Delete this book's outdated files, and return a notice for any that look outdated but are not provably ours.

    Args:
        made: The tracks that this run wrote.
        current: The tracks of all the document's chapters, made or not.
        written: The files that this book has written.
        is_whole_book: If False, only files that have the number of a track in `made` are considered.
    """
    folder, stems = made[0].audio.parent, {track.audio.stem for track in current}
    numbers, foreign = {_number_of(track.audio) for track in made}, []
    new_files = {file_identity(file) for track in made for file in track.files}
    for file in sorted(folder.iterdir()):
        number = _number_of(file)
        if number is None or not (is_whole_book or number in numbers):
            continue
        # A file system that ignores case or Unicode form may list a new file under another spelling.
        if file.stem in stems or file_identity(file) in new_files:
            continue
        if file in written:
            with explained(file):
                file.unlink()
        elif file.suffix == made[0].audio.suffix:
            foreign.append(file.name)
    if not foreign:
        return []
    names = ", ".join(foreign[:MAX_NAMES_SHOWN]) + ", and more" * (len(foreign) > MAX_NAMES_SHOWN)
    return [Notice(f"{folder} also holds files that are not chapters of this book, and were kept: {names}.", "ignored")]


def _number_of(file: Path) -> str | None:
    match = CHAPTER_NAME.match(file.name)
    return match[1] if match else None
