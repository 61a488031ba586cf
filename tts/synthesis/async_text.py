"""Passes text from an async iterator on its event loop to the thread that splits it into segments."""

from collections.abc import AsyncIterable
from contextlib import suppress
from typing import TYPE_CHECKING

from tts.errors import SpeechCancelledError
from tts.text.live import LiveText

if TYPE_CHECKING:
    from asyncio import Task

MAX_UNREAD_PARTS = 256
BACKPRESSURE_POLL_S = 0.02


class AsyncTextBridge:
    def __init__(self, source: AsyncIterable[str], flush_seconds: float | None) -> None:
        self.text, self._source = LiveText(flush_seconds), source
        self._task: Task[None] | None = None

    def start(self) -> None:
        """Start reading on the running loop. One task reads it all, as a generator that uses a timeout requires."""
        import asyncio

        self._task = self._task or asyncio.create_task(self._forward())

    def stop(self) -> None:
        """End the text and cancel the task. Any thread may call this."""
        self.text.end()
        if self._task:
            with suppress(RuntimeError):  # Its loop is already closed.
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    async def _forward(self) -> None:
        import asyncio

        try:
            async for part in self._source:
                self.text.write(part)
                while self.text.unread > MAX_UNREAD_PARTS:
                    await asyncio.sleep(BACKPRESSURE_POLL_S)
            self.text.end()
        except asyncio.CancelledError:
            self.text.end(SpeechCancelledError())
            raise
        except Exception as error:
            self.text.end(error)
