"""Remembers which output files a book has written, so that no other file is replaced or deleted unasked."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tts.files import atomic_write


class WrittenFiles:
    """Stored in the book's work folder as `outputs.json`, which maps each path to its size and modification time."""

    def __init__(self, work_folder: Path) -> None:
        self._file = work_folder / "outputs.json"
        self._stamps: dict[str, list[int] | None] = {}
        with suppress(OSError, ValueError):  # Without the list, no file counts as ours, which is safe.
            self._stamps = json.loads(self._file.read_bytes())

    def __contains__(self, path: Path) -> bool:
        """Return True if this book wrote the file and nobody has changed it since."""
        stamp = _stamp(path)
        return stamp is not None and self._stamps.get(_key(path)) == stamp

    def add(self, paths: Iterable[Path]) -> None:
        self._stamps |= {_key(path): _stamp(path) for path in paths}
        with atomic_write(self._file) as file:
            file.write(json.dumps(self._stamps).encode())


def _key(path: Path) -> str:
    return str(path.parent.resolve() / path.name)


def _stamp(path: Path) -> list[int] | None:
    with suppress(OSError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return None
