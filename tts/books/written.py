"""Records which book wrote each output file, so that a book can tell its own files from others."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tts.errors import ShiftvoiceError
from tts.files import atomic_write


class WrittenFiles:
    """The output files of one book, which is identified by the path `book`.

    Each file has a JSON record in `books_dir/outputs`, with the book and the file's size and modification time. The
    records are outside the work folder so that they survive `--clear`. A file with no record counts as nobody's.
    """

    def __init__(self, book: str, books_dir: Path) -> None:
        self.book, self._folder = book, books_dir / "outputs"

    def __contains__(self, path: Path) -> bool:
        return self.writer_of(path) == self.book

    def writer_of(self, path: Path) -> str | None:
        """Return the book that wrote the file, unless the file has changed since."""
        with suppress(OSError, ValueError):
            book, *stamp = json.loads(self._record_of(path).read_bytes())
            if stamp == _stamp(path):
                return str(book)
        return None

    def add(self, paths: Iterable[Path]) -> None:
        with suppress(OSError, ShiftvoiceError):  # With `--work`, a book does not need a writable data folder.
            self._folder.mkdir(parents=True, exist_ok=True)
            for path in paths:
                with atomic_write(self._record_of(path)) as file:
                    file.write(json.dumps([self.book, *_stamp(path)]).encode())

    def _record_of(self, path: Path) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(path.parent.resolve() / path.name)).hexdigest()[:32]}.json"


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
