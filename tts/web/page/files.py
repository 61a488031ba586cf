"""Uploads and downloads. Gradio serves whatever lies in its folder to anyone who can name it."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from gradio.utils import get_upload_folder

from tts.errors import InputError

KEEP_SECONDS = 1800
KEEP_BYTES = 2 * 2**30


@contextmanager
def uploaded(file: Any) -> Iterator[Path]:
    """An upload, moved to where no client can name it, and removed after the block."""
    name, folder = file.get("path") if isinstance(file, dict) else file, Path(get_upload_folder()).resolve()
    path = Path(name).resolve() if isinstance(name, str) and "\0" not in name else folder
    if not (path.is_relative_to(folder) and path.is_file()):
        raise InputError("No file was uploaded, or it has expired. Upload it; with gradio_client, use `handle_file`.")
    with scratch_folder() as hidden:
        yield path.replace(hidden / path.name)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = download_folder()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def download_folder() -> Path:
    """A new folder, with a name that cannot be guessed, for files that a client will fetch."""
    folder = Path(get_upload_folder()) / secrets.token_hex(16)
    folder.mkdir(parents=True)
    return folder


def sweep_files() -> None:
    """Remove old uploads and downloads, and then the oldest of the rest until they fit.

    Gradio's own sweeper can die under load, and leaves folders behind.
    """
    entries = []
    for entry in Path(get_upload_folder()).glob("*"):
        with suppress(OSError):  # a file may go while we look
            stats = [each.stat() for each in (entry, *entry.glob("*"))]
            entries.append((max(stat.st_mtime for stat in stats), sum(stat.st_size for stat in stats), entry))
    total = 0
    for changed, size, entry in sorted(entries, reverse=True):
        total += size
        if total > KEEP_BYTES or changed < time.time() - KEEP_SECONDS:
            with suppress(OSError):  # a bare file is an upload that broke off
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@contextmanager
def private_temp_folder() -> Iterator[None]:
    """Gradio's folder is shared by every app on the machine, and we must sweep only our own files.

    A server holds its folder's lock for as long as it lives, so a free lock marks what a killed one left behind.
    """
    shared = Path(get_upload_folder())
    for lock in shared.glob("shiftvoice-*.lock"):
        with suppress(OSError), _removed_after(lock.with_suffix("")):
            pass
    with _removed_after(ours := shared / f"shiftvoice-{secrets.token_hex(8)}"):
        ours.mkdir(0o700)
        os.environ["GRADIO_TEMP_DIR"] = str(ours)
        yield


@contextmanager
def _removed_after(folder: Path) -> Iterator[None]:
    with FileLock(lock := folder.with_suffix(".lock"), blocking=False):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    lock.unlink(missing_ok=True)
