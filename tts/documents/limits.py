"""How much a document may hold, and zip files that are held to that."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tts.errors import InputError
from tts.files import reading

MOST_TEXT = 20 * 2**20  # characters
TOO_MUCH_TEXT = "The document has more text than the limit of 20 MB. Split it into parts."
MOST_UNPACKED = 100 * 2**20  # bytes of text and markup. Pictures and fonts are never unpacked, but for a cover
TOO_MUCH_MARKUP = "The document is over the limit of 100 MB, unpacked and with its markup. Split it into parts."

# Of zipfile, and of what reads its members. lxml's errors are SyntaxErrors.
_FAULTS = (zipfile.BadZipFile, zlib.error, LookupError, EOFError, RuntimeError, ValueError, SyntaxError)


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file, self._room = file, MOST_UNPACKED
        self.names = set(file.namelist())

    def check_room(self, names: list[str]) -> None:
        if sum(self._file.getinfo(name).file_size for name in names) > self._room:
            raise InputError(TOO_MUCH_MARKUP)

    def is_locked(self, name: str) -> bool:
        return bool(self._file.getinfo(name).flag_bits & 1)

    def read(self, name: str) -> bytes:
        self.check_room([name])
        entry = self._file.getinfo(name)
        self._room -= entry.file_size
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile  # our formats allow no other method, and those cannot be unpacked within a bound
        with self._file.open(entry) as member:
            return member.read(entry.file_size)  # a bare read() would inflate everything, whatever size is stated


@contextmanager
def opened_archive(path: Path, broken: str) -> Iterator[Archive]:
    """`broken` is the message for a fault in the archive, or in what the block reads from it."""
    try:
        with reading(path) as file, zipfile.ZipFile(file) as archive:
            yield Archive(archive)
    except InputError:
        raise
    except _FAULTS as error:
        raise InputError(broken) from error
