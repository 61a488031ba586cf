"""Reads files and writes them atomically, turning system errors into messages that say what to do."""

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

CHECKOUT = Path(__file__).parent.parent  # In an installed package, this is site-packages.
PATH_PROBLEMS = {
    errno.ENOENT: "its folder does not exist. Create the folder or choose another.",
    errno.ENOTDIR: "part of that path is a file, not a folder. Choose another path.",
    errno.EEXIST: "a file has that name. Choose another path.",
    errno.EISDIR: "it is a folder. Add a file name.",
    errno.EACCES: "permission was denied. Choose a writable location.",
    errno.EPERM: "permission was denied. Choose a writable location.",
    errno.EROFS: "the disk is read-only. Choose a writable location.",
    errno.ENAMETOOLONG: "the name is too long. Choose a shorter one.",
}


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file. An `OSError` in the block becomes an `InputError` that names the file."""
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            raise InputError(f"The file {path.name} does not exist. Check the path.") from error
        raise InputError(f"Cannot read {path.name}: {error.strerror}. Choose a readable file.") from error


def read_bytes(path: Path, max_bytes: int, too_large: str) -> bytes:
    """Return the file's contents, or raise `InputError(too_large)` if it has more than `max_bytes`."""
    with reading(path) as file:
        if len(data := file.read(max_bytes + 1)) > max_bytes:
            raise InputError(too_large)
    return data


@contextmanager
def atomic_write(path: str | os.PathLike[str], overwrite: bool = True) -> Iterator[BinaryIO]:
    """Write to a temporary file, and rename it to `path` if the block ends without an exception.

    A replaced file keeps its permissions, and a symlink keeps pointing at it. Several threads or processes may write
    to one path at once, and readers always see a complete file.

    Args:
        path: The destination. A device or a pipe cannot be replaced, so it is written directly.
        overwrite: If False, an existing file is an error, even if another process created it during the block.

    Yields:
        A binary file. Unless `path` is a device or a pipe, it is also readable and seekable.

    Raises:
        UnwritablePathError: The path cannot be written, or it exists and `overwrite` is False.
        ShiftvoiceError: Writing failed, for example because the disk is full.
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
                with suppress(OSError):  # Some file systems have no permissions.
                    temp_path.chmod(stat.S_IMODE(old_mode))
            yield file
            with explain_write_errors(path):
                file.flush()
                os.fsync(file.fileno())  # Otherwise a power cut could leave an empty file under the final name.
        with explain_write_errors(path):
            if not overwrite:
                target.touch(exist_ok=False)  # Only one of two competing writers can reserve the name.
            temp_path.replace(target)
    finally:
        with suppress(OSError):
            temp_path.unlink()


def check_writable(path: Path) -> None:
    """Raise the error that `atomic_write` would raise for this path, so that it comes before any long work."""
    with explain_write_errors(path):
        if (mode := _writable_mode(path)) is None or stat.S_ISREG(mode):
            tempfile.TemporaryFile(dir=path.resolve().parent).close()


def check_is_new(path: Path) -> None:
    """Raise `InputError` if a file that is written for the user to edit already exists."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists, and may have your edits. Choose another name, or delete it.")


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
    """Turn text into part of a file name that is valid on every system and contains no path separator.

    Work folders and chapter files are found again by these names, so the result for a given text must not change.
    """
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
    """Return the file's mode, or None if it does not exist. Raise `OSError` if it is a folder or read-only."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(mode):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not os.access(path, os.W_OK):  # A rename would silently replace a read-only file.
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return mode


class _RawFile(io.FileIO):
    """Translates only its own write errors, so that an unrelated `OSError` is not blamed on this file."""

    display_path: Path

    def write(self, data: Any) -> int:
        with explain_write_errors(self.display_path):
            return super().write(data)


@contextmanager
def _open_for_writing(path: Path, mode: str, display_path: Path) -> Iterator[BinaryIO]:
    with explain_write_errors(display_path):
        raw = _RawFile(path, mode)
    raw.display_path = display_path
    with raw:  # Closing the raw file discards the buffer, so a failed flush cannot hide an earlier error.
        file = io.BufferedRandom(raw) if raw.readable() else io.BufferedWriter(raw)
        yield file
        if not file.closed:
            file.flush()


@contextmanager
def explain_write_errors(path: Path) -> Iterator[None]:
    """Turn an `OSError` in the block into a `ShiftvoiceError` that says why `path` cannot be written."""
    try:
        yield
    except BrokenPipeError:
        raise  # The reader closed the pipe. The command line exits quietly in that case.
    except OSError as error:
        if error.errno in PATH_PROBLEMS:
            raise UnwritablePathError(f"Cannot write {path}: {PATH_PROBLEMS[error.errno]}") from error
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise ShiftvoiceError(f"Cannot write {path}: the disk is full. Free space or use another disk.") from error
        raise ShiftvoiceError(f"Cannot write {path}: {error.strerror}. Choose another location.") from error
