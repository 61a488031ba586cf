"""One admitted request. Whatever blocks runs on its own thread, and never on the server's event loop."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from tts.errors import BusyError, InputError, SynthesisError
from tts.synthesis.speech import Chunk, Speech
from tts.synthesis.synthesizer import Synthesizer
from tts.text.pronunciations import parse_pronunciations
from tts.web.service import Service

MAX_CHARACTERS = 100_000

Result = TypeVar("Result")


@dataclass(frozen=True)
class Ask:
    """A request's options, as the network gave them. The synthesizer checks their values."""

    text: str | Iterator[str]
    voice: Any = None
    seed: Any = None
    model: Any = None
    speed: Any = 1.0
    temperature: Any = None
    normalize: Any = True
    pronunciations: Mapping[str, str] | str | None = None


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise InputError(
            f"The text has {characters:,} characters, over the limit of {MAX_CHARACTERS:,} a request. "
            "Send it in parts, or use `shiftvoice say --file`."
        )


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


class Call:
    """Entering raises `BusyError` when the server is full. Leaving, however it happens, frees the rows at once."""

    speech: Speech

    def __init__(self, service: Service, route: str) -> None:
        self._service, self._route = service, route
        self._began = time.monotonic()
        self.cancelled = False
        self._thread = ThreadPoolExecutor(1, "shiftvoice-call")
        self._context = contextvars.copy_context()  # ZeroGPU finds the visitor's quota through it
        self._work: Future[Any] | None = None
        self._held = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._service.admit(self)
        except BusyError:
            self._service.metrics.errors.labels("busy").inc()
            raise
        self._service.metrics.requests.labels(self._route).inc()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        left = self.cancelled or isinstance(error, ConnectionError | TimeoutError)
        if isinstance(error, Exception) and not left:
            cause = "input" if isinstance(error, InputError) else "busy" if isinstance(error, BusyError) else "failure"
            self._service.metrics.errors.labels(cause).inc()
        self.cancel()
        closed = self._thread.submit(self._context.run, self._held.close)  # on ZeroGPU, closing waits for the worker
        if self._work is None or self._work.done():
            self._service.requests.discard(self)
        else:  # work that its client has left, such as loading a model, keeps its place until it ends
            closed.add_done_callback(lambda _: self._service.requests.discard(self))
        self._thread.shutdown(wait=False)

    @property
    def place_in_line(self) -> int:
        return self.speech.place_in_line if hasattr(self, "speech") else 0

    def cancel(self) -> None:
        self.cancelled = True
        if hasattr(self, "speech"):
            self.speech.cancel()

    async def run(self, work: Callable[..., Result], *args: Any) -> Result:
        self._work = self._thread.submit(self._context.run, work, *args)
        return await asyncio.wrap_future(self._work)

    async def each(self, items: Generator[Result, None, None]) -> AsyncIterator[Result]:
        """Nothing is made before it is asked for, so a slow reader slows only itself."""
        self._held.enter_context(closing(items))
        while (item := await self.run(next, items, None)) is not None:
            yield item

    def synthesizer(self, model: object) -> Synthesizer:
        """It stays loaded until the call ends. Loading blocks, so call this through `run` or `each`."""
        return self._held.enter_context(self._service.models.use(model))

    def start(self, ask: Ask) -> Iterable[Chunk]:
        """Check the request, and set `speech`. Call this through `run` or `each`."""
        live = isinstance(ask.text, Iterator)
        if isinstance(ask.text, str):
            check_length(len(ask.text))
        elif not live:
            raise InputError("The text is blank or is not a string. Give some words to speak.")
        listed = parse_pronunciations(ask.pronunciations) if isinstance(ask.pronunciations, str) else ask.pronunciations
        self.speech = self.synthesizer(ask.model).stream(
            ask.text, ask.voice, ask.seed, ask.temperature,
            speed=1.0 if ask.speed is None else ask.speed, normalize=ask.normalize, pronunciations=listed,
        )  # fmt: skip
        self._held.enter_context(self.speech)
        if self.cancelled:
            raise SynthesisError("The speech was stopped before it began.")
        return self._service.metrics.watch(self.speech, self._began, live)
