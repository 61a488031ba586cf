"""Defines the size limits of a document, and a zip reader that enforces them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tts.errors import InputError
from tts.files import reading

MOST_TEXT = 20 * 2**20
TOO_MUCH_TEXT = "The document has more text than the limit of 20 MB. Split it into parts."
MOST_UNPACKED = 100 * 2**20  # Of text and markup. Fonts and images other than the cover are never unpacked.
TOO_MUCH_MARKUP = "The document is over the limit of 100 MB, unpacked and with its markup. Split it into parts."

# The errors that zipfile and the parsers of its members raise. lxml's errors are SyntaxErrors.
_FAULTS = (zipfile.BadZipFile, zlib.error, LookupError, EOFError, RuntimeError, ValueError, SyntaxError)


class Archive:
    """Reads members of a zip file, up to a limit on their total uncompressed size."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file, self._room = file, MOST_UNPACKED
        self.names = set(file.namelist())

    def check_room(self, names: list[str]) -> None:
        """Raise `InputError` if reading these members would exceed the limit."""
        if sum(self._file.getinfo(name).file_size for name in names) > self._room:
            raise InputError(TOO_MUCH_MARKUP)

    def is_locked(self, name: str) -> bool:
        return bool(self._file.getinfo(name).flag_bits & 1)

    def read(self, name: str) -> bytes:
        self.check_room([name])
        entry = self._file.getinfo(name)
        self._room -= entry.file_size
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # EPUB and Word allow no other method, and the others cannot limit their output size.
            raise zipfile.BadZipFile
        with self._file.open(entry) as member:
            return member.read(entry.file_size)  # A bare read() would decompress everything, whatever size is declared.


@contextmanager
def opened_archive(path: Path, broken: str) -> Iterator[Archive]:
    """Open a zip file. Any parsing error inside the block becomes an `InputError` with `damaged_message`."""
    try:
        with reading(path) as file, zipfile.ZipFile(file) as archive:
            yield Archive(archive)
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(broken) from error
