"""Brings text from an async iterator, on its own event loop, to the thread that plans the speech."""

from collections.abc import AsyncIterable
from contextlib import suppress
from typing import TYPE_CHECKING

from tts.errors import SpeechCancelledError
from tts.text.live import LiveText

if TYPE_CHECKING:
    from asyncio import Task

MOST_UNREAD = 256  # pieces
LOOK_SECONDS = 0.02


class AsyncTextBridge:
    def __init__(self, source: AsyncIterable[str], flush_seconds: float | None) -> None:
        self.text, self._source = LiveText(flush_seconds), source
        self._task: Task[None] | None = None

    def start(self) -> None:
        """On the running loop, once. One task does all the reading, as a generator with a timeout in it requires."""
        import asyncio

        self._task = self._task or asyncio.create_task(self._pass_on())

    def stop(self) -> None:
        """Safe from any thread."""
        self.text.end()
        if self._task:
            with suppress(RuntimeError):  # its loop is closed
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    async def _pass_on(self) -> None:
        import asyncio

        try:
            async for piece in self._source:
                self.text.write(piece)
                while self.text.unread > MOST_UNREAD:
                    await asyncio.sleep(LOOK_SECONDS)
            self.text.end()
        except asyncio.CancelledError:
            self.text.end(SpeechCancelledError())
            raise
        except Exception as error:
            self.text.end(error)
