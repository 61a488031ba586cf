"""The right to work for one client. Whatever blocks runs on the ticket's thread, never on the event loop."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from tts.audio.captions import Mark
from tts.errors import BusyError, InputError, Notice, SpeechCancelledError
from tts.synthesis.request import Request
from tts.synthesis.speech import Chunk, Speech
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.text_range import TextRange
from tts.text.pronunciations import parse_pronunciations
from tts.voices.manifests import Voice
from tts.web.redaction import public_notice
from tts.web.request_log import log_request
from tts.web.service import Service

MAX_CHARACTERS = 100_000

Result = TypeVar("Result")


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"The text has {characters:,} characters, over the limit of {MAX_CHARACTERS:,} a request. "
            "Send it in parts, or use `shiftvoice say --file`."
        )


def request_from(given: Mapping[str, Any]) -> Request:
    """From the network, where a text has a limit, and pronunciations may be the text of a list."""
    text, listed = given.get("text"), given.get("pronunciations")
    if isinstance(text, str):
        check_length(len(text))
    elif not isinstance(text, Iterator):
        raise InputError("The text is blank or is not a string. Give some words to speak.")
    return Request.of({**given, "pronunciations": parse_pronunciations(listed) if isinstance(listed, str) else listed})


async def until_first(*work: Coroutine[Any, Any, Any]) -> None:
    """Run all of `work` until one part ends or raises. The others are cancelled."""
    tasks = [asyncio.create_task(part) for part in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        errors = [task.exception() for task in tasks if task.done()]
    finally:
        for task in tasks:
            task.cancel()
    if error := next(filter(None, errors), None):
        raise error


class RequestContext:
    """Entering raises `BusyError` when the server is full. Leaving, however it happens, frees the rows at once."""

    speaker: Synthesizer
    speech: Speech

    def __init__(self, service: Service, route: str, built_in_only: bool = False) -> None:
        self.service, self._route = service, route
        self.built_in_only = built_in_only  # True if the client may not use or learn about saved voices.
        self.began = time.monotonic()
        self.cancelled = False
        self.marks: list[Mark] = []  # of the chunks that have been read
        self.notices: list[Notice] = []
        self.seconds = 0.0
        self.characters: int | None = None  # for the log, as are the next two
        self._model: str | None = None
        self._first_audio_at: float | None = None
        self._thread = ThreadPoolExecutor(1, "shiftvoice-call")
        self._context = contextvars.copy_context()  # ZeroGPU finds the visitor's quota through it
        self._work: Future[Any] | None = None
        self._held = ExitStack()
        self._is_speaking = False

    def __enter__(self) -> Self:
        try:
            self.service.admission.admit(self, self.service.settings.max_requests)
        except BusyError:
            self.service.metrics.errors.labels("busy").inc()
            self._log("busy")
            raise
        self.service.metrics.requests.labels(self._route).inc()
        self.service.metrics.truncated.labels(self._route)  # Export a zero, so that `rate()` sees the first increment.
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.truncated:
            self.service.metrics.truncated.labels(self._route).inc()
        left = self.cancelled or isinstance(error, ConnectionError | TimeoutError)
        if isinstance(error, Exception) and not left:
            cause = "input" if isinstance(error, InputError) else "busy" if isinstance(error, BusyError) else "failure"
            self.service.metrics.errors.labels(cause).inc()
            self._log(cause)
        elif self.truncated:
            self._log("truncated")
        else:
            self._log("stopped" if left or error or self._is_speaking else "done")
        self.cancel()
        closed = self._thread.submit(self._context.run, self._held.close)  # on ZeroGPU, closing waits for the worker
        if self._work is None or self._work.done():
            self.service.admission.tickets.discard(self)
        else:  # work that its client has left, such as loading a model, keeps its place until it ends
            closed.add_done_callback(lambda _: self.service.admission.tickets.discard(self))
        self._thread.shutdown(wait=False)

    @property
    def place_in_line(self) -> int:
        return self.speech.place_in_line if hasattr(self, "speech") else 0

    @property
    def truncated(self) -> bool:
        """Whether a segment that has been read so far reached its length cap or was silent."""
        return any(notice.kind == "capped" for notice in self.notices)

    @property
    def report(self) -> dict[str, Any]:
        """The fields that a protocol's last event adds: the notices, and `truncated` if it is true."""
        return {"notices": self.notices} | ({"truncated": True} if self.truncated else {})

    def cancel(self) -> None:
        self.cancelled = True
        if hasattr(self, "speech"):
            self.speech.cancel()

    async def clone(self, model: object, clip: bytes | Path, transcript: str | None, name: str | None = None) -> Voice:
        """By `model`, or by the relative that clones for it."""
        cloner = self.service.models.cloner_of(model)
        return await self.run(lambda: self.synthesizer(cloner).clone(clip, name, transcript))

    async def run(self, work: Callable[..., Result], *args: Any) -> Result:
        self._work = self._thread.submit(self._context.run, work, *args)
        return await asyncio.wrap_future(self._work)

    async def each(self, items: Generator[Result, None, None]) -> AsyncIterator[Result]:
        """Nothing is made before it is asked for, so a slow reader slows only itself."""
        self._held.enter_context(closing(items))
        while (item := await self.run(next, items, None)) is not None:
            yield item

    def synthesizer(self, model: object) -> Synthesizer:
        """It stays loaded until the ticket is given up. Loading blocks, so call this through `run` or `each`."""
        return self._held.enter_context(self.service.models.use(model, self.built_in_only))

    def start(
        self, given: Mapping[str, Any], text_range: TextRange | None = None, retry: bool = False
    ) -> Iterable[Chunk]:
        """Set `speech`, from a `model` and a request's fields. Call this through `run` or `each`."""
        request = request_from(given)
        self._is_speaking = True
        self._model = self.service.models.speaker_of(request, given.get("model"), self.built_in_only)
        if isinstance(request.text, str):
            self.characters = len(request.text)
        self.speaker = self.synthesizer(self._model)
        self.speech = self.speaker.start(request, text_range, retry=retry)
        self._held.enter_context(self.speech)
        if self.cancelled:
            raise SpeechCancelledError
        return self._noted(self.service.metrics.watch(self.speech, self.began, request.live))

    def _noted(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if chunk.notices:
                chunk = replace(chunk, notices=tuple(map(public_notice, chunk.notices)))
            self._first_audio_at = self._first_audio_at or time.monotonic()
            self.marks += chunk.marks
            self.notices += chunk.notices
            self.seconds += chunk.seconds
            yield chunk
        self._is_speaking = False

    def _log(self, outcome: str) -> None:
        first = self._first_audio_at
        log_request(
            self._route,
            outcome,
            model=self._model,
            characters=self.characters,
            audio_seconds=first and round(self.seconds, 2),
            first_audio_ms=first and round(1000 * (first - self.began)),
            total_ms=round(1000 * (time.monotonic() - self.began)),
        )
