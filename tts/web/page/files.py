"""Temporary files for uploads and downloads. Gradio serves any file in its folder to a client who knows the path."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends
from filelock import FileLock
from gradio.utils import get_upload_folder

from tts.errors import InputError

MAX_AGE_SECONDS = 1800
MAX_TOTAL_BYTES = 2 * 2**30


@contextmanager
def take_upload(file: Any) -> Iterator[Path]:
    """Move a Gradio upload to a path that no client knows, yield that path, and delete the file after the block."""
    name, folder = file.get("path") if isinstance(file, dict) else file, Path(get_upload_folder()).resolve()
    path = Path(name).resolve() if isinstance(name, str) and "\0" not in name else folder
    if not (path.is_relative_to(folder) and path.is_file()):
        raise InputError(
            "No file was uploaded, or it has expired. Upload it first; with gradio_client, use `handle_file`."
        )
    with scratch_folder() as hidden:
        yield path.replace(hidden / path.name)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a new folder, and delete it after the block."""
    folder = download_folder()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _request_folder() -> Iterator[Path]:
    with scratch_folder() as folder:
        yield folder


# A route's folder, which is deleted once the response has been sent.
Folder = Annotated[Path, Depends(_request_folder)]


def download_folder() -> Path:
    """Create a folder for files that a client will fetch. Its name cannot be guessed, and `sweep_files` deletes it."""
    folder = Path(get_upload_folder()) / secrets.token_hex(16)
    folder.mkdir(parents=True)
    return folder


def sweep_files() -> None:
    """Delete the files that are older than `MAX_AGE_SECONDS`, and the oldest of the rest beyond `MAX_TOTAL_BYTES`.

    Gradio's own cleanup task can crash under load, and it leaves folders behind.
    """
    entries = []
    for entry in Path(get_upload_folder()).glob("*"):
        with suppress(OSError):  # A request may delete its files during the scan.
            stats = [each.stat() for each in (entry, *entry.glob("*"))]
            entries.append((max(stat.st_mtime for stat in stats), sum(stat.st_size for stat in stats), entry))
    total = 0
    for changed, size, entry in sorted(entries, reverse=True):
        total += size
        if total > MAX_TOTAL_BYTES or changed < time.time() - MAX_AGE_SECONDS:
            with suppress(OSError):  # An entry that is not a folder is an interrupted upload.
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


@contextmanager
def private_temp_folder() -> Iterator[None]:
    """Give Gradio a folder for this server only. Its default is shared with other apps, whose files we must not delete.

    A server holds its folder's lock while it runs. An unlocked folder was left by a killed server, and is deleted.
    """
    shared = Path(get_upload_folder())
    for lock in shared.glob("shiftvoice-*.lock"):
        with suppress(OSError), _lock_then_delete(lock.with_suffix("")):
            pass
    with _lock_then_delete(ours := shared / f"shiftvoice-{secrets.token_hex(8)}"):
        ours.mkdir(0o700)
        os.environ["GRADIO_TEMP_DIR"] = str(ours)
        yield


@contextmanager
def _lock_then_delete(folder: Path) -> Iterator[None]:
    with FileLock(lock := folder.with_suffix(".lock"), blocking=False):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    lock.unlink(missing_ok=True)
