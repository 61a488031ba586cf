"""Reads and writes users' files, with errors that say what to do. No reader ever finds half of a written file."""

import errno
import glob
import io
import os
import re
import secrets
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tts.errors import InputError, ShiftvoiceError, UnwritablePathError

PATH_PROBLEMS = {
    errno.ENOENT: "its folder does not exist. Create the folder or choose another.",
    errno.ENOTDIR: "part of that path is a file, not a folder. Choose another path.",
    errno.EEXIST: "a file has that name. Choose another path.",
    errno.EISDIR: "it is a folder. Add a file name.",
    errno.EACCES: "permission was denied. Choose a place that you may write to.",
    errno.EPERM: "permission was denied. Choose a place that you may write to.",
    errno.EROFS: "the disk is read-only. Choose a place that you may write to.",
    errno.ENAMETOOLONG: "the name is too long. Choose a shorter one.",
}


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            raise InputError(f"The file {path.name} does not exist. Check the path.") from error
        raise InputError(f"Cannot read {path.name}: {error.strerror}. Name a file that you may read.") from error


def read_bytes(path: Path, max_bytes: int, too_large: str) -> bytes:
    with reading(path) as file:
        if len(data := file.read(max_bytes + 1)) > max_bytes:
            raise InputError(too_large)
    return data


@contextmanager
def atomic_write(path: str | os.PathLike[str], overwrite: bool = True) -> Iterator[BinaryIO]:
    """A binary file that takes the name `path` only if the block ends without an exception.

    A file that is replaced keeps its permissions, and a symlink keeps pointing at it. Devices and pipes cannot be
    replaced, so they are written directly: they cannot be read back, and may not be seekable.
    With `overwrite=False`, an existing file raises `InputError`, even if another process created it during the block.
    """
    path = Path(path)
    with explain_write_errors(path):
        old_mode = _writable_mode(path)
    if old_mode is not None and not stat.S_ISREG(old_mode):
        with _open_for_writing(path, "w", path) as file:
            yield file
        return

    target = path.resolve()
    temp_path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.part")
    try:
        with _open_for_writing(temp_path, "x+", path) as file:
            if old_mode is not None:
                with suppress(OSError):  # some file systems have no permissions
                    temp_path.chmod(stat.S_IMODE(old_mode))
            yield file
            with explain_write_errors(path):
                file.flush()
                os.fsync(file.fileno())  # or a power cut could leave the name on an empty file
        with explain_write_errors(path):
            if not overwrite:
                target.touch(exist_ok=False)  # Only one of two competing writers can reserve the name.
            temp_path.replace(target)
    finally:
        with suppress(OSError):
            temp_path.unlink()


def check_writable(path: Path) -> None:
    """Refuses now what `atomic_write` would refuse after long work."""
    with explain_write_errors(path):
        if (mode := _writable_mode(path)) is None or stat.S_ISREG(mode):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output is one of the inputs or another output, however its path is spelled."""
    roles = {file_identity(path): f"would replace {path}" for path in inputs if os.path.isfile(path)}  # noqa: PTH113
    for output in outputs:
        if (identity := file_identity(output)) in roles:
            raise InputError(f"The output {output} {roles[identity]}. Choose another name for it.")
        if identity is not None:
            roles[identity] = "is named twice"


def file_identity(path: Path) -> tuple[int, int] | str | None:
    """Return a value that is equal for all paths of one file, or None for a device or a pipe, which is not replaced."""
    real = os.path.realpath(path)  # Like `atomic_write`, this accepts "missing/../name".
    for spelling in (path, Path(real)):  # Only the first can reach the file behind /dev/stdin on macOS.
        with suppress(OSError):
            status = spelling.stat()
            return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return os.path.normcase(real)


def safe_name(text: str) -> str:
    """A part of a file's name that every system takes, and that is never a path."""
    name = " ".join(re.sub(r'[\x00-\x1f<>"/\\|?*]', " ", text.replace(": ", " - ").replace(":", " ")).split())
    encoding = sys.getfilesystemencoding()
    return name.encode(encoding, "ignore")[:120].decode(encoding, "ignore").strip(" .") or "untitled"


def remove_temp_files(paths: Iterable[Path]) -> None:
    """Delete the temporary files that a killed `atomic_write` left. No process may be writing to these paths."""
    for target in map(Path.resolve, paths):
        for temp_path in target.parent.glob(f".{glob.escape(target.name[:40])}.{'[0-9a-f]' * 12}.part"):
            with suppress(OSError):
                temp_path.unlink()


def _writable_mode(path: Path) -> int | None:
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not os.access(path, os.W_OK):  # a rename would replace a read-only file without complaint
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return mode


class _RawFile(io.FileIO):
    """Explains its own failures, so that an unrelated OSError in the caller's block is not blamed on the disk."""

    display_path: Path

    def write(self, data: Any) -> int:
        with explain_write_errors(self.display_path):
            return super().write(data)


@contextmanager
def _open_for_writing(path: Path, mode: str, display_path: Path) -> Iterator[BinaryIO]:
    with explain_write_errors(display_path):
        raw = _RawFile(path, mode)
    raw.display_path = display_path
    with raw:  # closing the raw file first drops the buffer, so a second failure cannot hide the first
        file = io.BufferedRandom(raw) if raw.readable() else io.BufferedWriter(raw)
        yield file
        if not file.closed:
            file.flush()


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turns a failure to write `path` into an error for the user."""
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has left, which a shell ends on quietly
    except OSError as error:
        if error.errno in PATH_PROBLEMS:
            raise UnwritablePathError(f"Cannot write {path}: {PATH_PROBLEMS[error.errno]}") from error
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ShiftvoiceError(f"Cannot write {path}: the disk is full. Free some space or use another.") from error
        raise ShiftvoiceError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
