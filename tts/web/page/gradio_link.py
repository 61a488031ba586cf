"""What we need from Gradio beyond its public interface, kept in one place."""

import asyncio
import html
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import gradio as gr
from gradio import processing_utils
from gradio.context import LocalContext
from gradio.utils import get_upload_folder

from tts.errors import InputError, ShiftvoiceError

BACKLOG = 16  # messages that may wait for one reader
POLL_SECONDS = 0.02
KEEP_SECONDS = 1800
KEEP_BYTES = 2 * 2**30

Result = TypeVar("Result")


class Reader:
    """The client of the running event. Gradio would queue any amount for one that is slow, or gone."""

    def __init__(self, idle_seconds: float) -> None:
        blocks, event = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
        self._idle_seconds = idle_seconds
        self._queue = None if blocks is None else blocks._queue
        self._event = None if self._queue is None else self._queue.event_ids_to_events.get(str(event))

    async def paced(self, items: AsyncIterator[Result]) -> AsyncIterator[Result]:
        while (item := await self.while_present(anext(items, None))) is not None:
            yield item
            deadline = time.monotonic() + self._idle_seconds
            while self._backlog() > BACKLOG:
                if time.monotonic() > deadline:
                    raise InputError(f"Nothing was read for {self._idle_seconds:g} s, so the speech was stopped.")
                await asyncio.sleep(POLL_SECONDS)

    async def while_present(self, work: Awaitable[Result]) -> Result:
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                self._backlog()
            return task.result()
        finally:
            task.cancel()

    def _backlog(self) -> int:
        if self._queue is None or self._event is None:
            return 0
        messages = self._queue.pending_messages_per_session.get(self._event.session_hash)
        if messages is None or not self._event.alive:
            raise ConnectionError
        return messages.qsize()


@contextmanager
def shown_errors(as_html: bool = False) -> Iterator[None]:
    """Our errors as Gradio's. Its page renders a message as HTML, and ours may quote the user."""
    try:
        yield
    except ShiftvoiceError as error:
        raise gr.Error(html.escape(str(error), quote=False) if as_html else str(error), print_exception=False) from None
    except ConnectionError:
        raise gr.Error("The client has left.", print_exception=False) from None


def refuse_urls() -> None:
    """Gradio would download any input that looks like a file at a URL, whatever its size, before our code runs."""

    async def refuse(url: str, cache_dir: str) -> str:
        raise gr.Error("Files are not fetched from URLs. Upload the file itself.", print_exception=False)

    processing_utils.async_ssrf_protected_download = refuse


@contextmanager
def uploaded(file: Any) -> Iterator[Path]:
    """An upload's path. It is removed once used, since Gradio would serve it to anyone who can name it."""
    name = file.get("path") if isinstance(file, dict) else file
    path = Path(name).resolve() if isinstance(name, str) and "\0" not in name else None
    if path is None or not path.is_relative_to(Path(get_upload_folder()).resolve()) or not path.is_file():
        raise InputError("No file was uploaded, or it has expired. Upload it; with gradio_client, use `handle_file`.")
    yield path
    path.unlink(missing_ok=True)  # after a refusal it stays, for another try, until it is swept


def file_url(path: Path) -> str:
    """Relative to the page."""
    return f"gradio_api/file={quote(path.as_posix())}"


def download_folder() -> Path:
    """A new folder, with a name that cannot be guessed, for files that a client will fetch."""
    folder = Path(get_upload_folder()) / secrets.token_hex(16)
    folder.mkdir(parents=True)
    return folder


def sweep_files() -> None:
    """Remove old uploads and downloads, and then the oldest of the rest until they fit.

    Gradio's own sweeper can die under load, and leaves folders behind.
    """
    folders = []
    for folder in Path(get_upload_folder()).glob("*"):
        with suppress(OSError):  # a file may go while we look
            stats = [each.stat() for each in (folder, *folder.iterdir())]
            folders.append((max(stat.st_mtime for stat in stats), sum(stat.st_size for stat in stats), folder))
    total = 0
    for changed, size, folder in sorted(folders, reverse=True):
        total += size
        if total > KEEP_BYTES or changed < time.time() - KEEP_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    """Gradio's folder is shared by every app on the machine, and we must sweep only our own files."""
    Path(get_upload_folder()).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="shiftvoice-", dir=get_upload_folder(), ignore_cleanup_errors=True) as ours:
        os.environ["GRADIO_TEMP_DIR"] = ours
        yield
