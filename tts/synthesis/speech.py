"""The stream of chunks that `Synthesizer.stream` returns."""

import weakref
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from tts.engine.request import RequestState
from tts.errors import InputError
from tts.synthesis.async_text import AsyncTextBridge
from tts.synthesis.forking import check_not_forked
from tts.synthesis.results import Chunk


class Speech:
    """An iterator of `Chunk`, for `for` or `async for`. The audio is generated while it is read.

    Only one thread or task may read it, but any thread may call `cancel` and read the properties. Closing or dropping
    it frees its batch rows. Reading raises `SynthesisError` if the speech ends before the text does.

    Attributes:
        sample_rate: In Hz.
        seed: The seed that reproduces this speech.
        expected_seconds: An estimate of the duration from the text's length, or 0 if the text is still being written.
    """

    def __init__(
        self,
        chunks: Generator[Chunk, None, None],
        state: RequestState,
        sample_rate: int,
        seed: int,
        bridge: AsyncTextBridge | None = None,
    ) -> None:
        self._chunks, self._state, self._bridge = chunks, state, bridge
        # The loop's default executor has too few threads for many streams.
        self._thread: ThreadPoolExecutor | None = None
        self._stop_bridge = weakref.finalize(self, bridge.stop) if bridge else lambda: None
        self.sample_rate, self.seed = sample_rate, seed
        self.expected_seconds = state.expected_seconds

    @property
    def place_in_line(self) -> int:
        """The position in the admission queue, counted from 1. It is 0 when the request is not queued."""
        return self._state.queue_position

    @property
    def pace(self) -> float | None:
        """The real-time factor: seconds of this speech that can be generated in a second.

        Below 1, playback underruns.
        """
        return self._state.real_time_factor

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Chunk:
        check_not_forked()
        if self._bridge:
            raise InputError("This text is an async iterator. Read its speech with `async for` over `stream(...)`.")
        return next(self._chunks)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Chunk:
        """Return the next chunk. Cancelling the task that waits here cancels the speech."""
        import asyncio  # Importing it at the top would add a tenth to the time of `import tts`.

        check_not_forked()
        if self._bridge:
            self._bridge.start()
        self._thread = self._thread or ThreadPoolExecutor(1, "shiftvoice-reader")
        try:
            chunk = await asyncio.wrap_future(self._thread.submit(next, self._chunks, None))
        except BaseException:
            self.cancel()
            raise
        if chunk is None:
            raise StopAsyncIteration
        return chunk

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the speech and free its rows. Only the reader may call this. Other threads use `cancel`."""
        if self._thread:  # That thread may be inside the generator now.
            self.cancel()
            self._thread.submit(self._chunks.close)
        else:
            self._chunks.close()

    def cancel(self) -> None:
        """Stop the speech from any thread. The reader gets `SpeechCancelledError`, because audio is missing."""
        self._state.cancel()
        self._stop_bridge()
