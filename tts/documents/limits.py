"""Defines the size limits of a document, and a zip reader that enforces them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tts.errors import InputError
from tts.files import reading

MAX_TEXT_CHARS = 20 * 2**20
TOO_MUCH_TEXT = "The document has more text than the limit of 20 MB. Split it into parts."
MAX_UNPACKED_BYTES = 100 * 2**20  # Of text and markup. Fonts and images other than the cover are never unpacked.
TOO_MUCH_MARKUP = "The document is over the limit of 100 MB, unpacked and with its markup. Split it into parts."

# The errors that zipfile and the parsers of its members raise. lxml's errors are SyntaxErrors.
_PARSE_ERRORS = (zipfile.BadZipFile, zlib.error, LookupError, EOFError, RuntimeError, ValueError, SyntaxError)


def check_text_length(chars: int) -> None:
    """Raise `InputError` if a document with this many characters is over the limit."""
    if chars > MAX_TEXT_CHARS:
        raise InputError(TOO_MUCH_TEXT)


class Archive:
    """Reads members of a zip file, up to a limit on their total uncompressed size."""

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file, self._bytes_left = file, MAX_UNPACKED_BYTES
        self.names = set(file.namelist())

    def check_size(self, names: list[str]) -> None:
        """Raise `InputError` if reading these members would exceed the limit."""
        if sum(self._file.getinfo(name).file_size for name in names) > self._bytes_left:
            raise InputError(TOO_MUCH_MARKUP)

    def is_encrypted(self, name: str) -> bool:
        return bool(self._file.getinfo(name).flag_bits & 1)

    def read(self, name: str) -> bytes:
        self.check_size([name])
        entry = self._file.getinfo(name)
        self._bytes_left -= entry.file_size
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # EPUB and Word allow no other method, and the others cannot limit their output size.
            raise zipfile.BadZipFile
        with self._file.open(entry) as member:
            return member.read(entry.file_size)  # A bare read() would decompress everything, whatever size is declared.


@contextmanager
def open_archive(path: Path, damaged_message: str) -> Iterator[Archive]:
    """Open a zip file. Any parsing error inside the block becomes an `InputError` with `damaged_message`."""
    try:
        with reading(path) as file, zipfile.ZipFile(file) as archive:
            yield Archive(archive)
    except InputError:
        raise
    except _PARSE_ERRORS as error:
        raise InputError(damaged_message) from error
