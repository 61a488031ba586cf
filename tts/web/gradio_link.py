"""What we need from Gradio beyond its public interface, kept in one place."""

import asyncio
import html
import secrets
import shutil
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import gradio as gr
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


@contextmanager
def uploaded(file: Any) -> Iterator[Path]:
    """An upload's path. It is removed afterwards, since Gradio would serve it to anyone who can name it."""
    name = file.get("path") if isinstance(file, dict) else file
    path = Path(name).resolve() if isinstance(name, str) and "\0" not in name else None
    if path is None or not path.is_relative_to(Path(get_upload_folder()).resolve()) or not path.is_file():
        raise InputError("No file was uploaded. With gradio_client, pass `handle_file(path)` of a local file.")
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def file_url(path: Path) -> str:
    """Relative to the page."""
    return f"gradio_api/file={quote(path.as_posix())}"


class Downloads:
    """Folders for files that a client will fetch. Gradio's own sweeper can die under load, and leaves folders."""

    def __init__(self) -> None:
        self._folders: deque[tuple[float, int, Path]] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def folder(self) -> Iterator[Path]:
        folder = Path(get_upload_folder()) / secrets.token_hex(16)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            with self._lock:
                self._sweep(time.monotonic() - KEEP_SECONDS)
                self._folders.append((time.monotonic(), sum(file.stat().st_size for file in folder.iterdir()), folder))

    def clear(self) -> None:
        with self._lock:
            self._sweep(time.monotonic())

    def _sweep(self, before: float) -> None:
        total = sum(size for _, size, _ in self._folders)
        while self._folders and (self._folders[0][0] <= before or total > KEEP_BYTES):
            _, size, folder = self._folders.popleft()
            total -= size
            shutil.rmtree(folder, ignore_errors=True)
