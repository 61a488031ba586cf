"""Per-request context: concurrency slot, worker thread, disconnect detection and cleanup."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar

from starlette.requests import ClientDisconnect, Request

from tts.errors import BusyError
from tts.synthesis.speech import Speech
from tts.synthesis.synthesizer import Synthesizer
from tts.web.metrics import RequestStats
from tts.web.middleware import is_limited_to_built_in_voices
from tts.web.service import Service

Result = TypeVar("Result")


async def wait_for_http_disconnect(request: Request) -> None:
    """Return when the client closes the connection. The request's body must already have been read."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


class RequestContext:
    """The resources of one request. Use it once, as a context manager, on the event loop.

    Entering takes a concurrency slot, or raises `BusyError`. Leaving cancels any speech, logs the request and releases
    everything. Only `cancel` and `queue_position` are thread-safe.

    Args:
        service: The server's shared state.
        route: The request's label in the metrics and the log.
        wait_for_cancel: Returns once the client no longer wants the result, because it has disconnected or has stopped
            the turn. The request is then cancelled. A socket that closes also cancels the task that uses this context,
            which has the same effect. The default never returns.
        built_in_only: Whether the client is barred from using saved voices, and from learning their names.
    """

    synthesizer: Synthesizer  # `events.start_speech` sets these two.
    speech: Speech

    def __init__(
        self,
        service: Service,
        route: str,
        wait_for_cancel: Callable[[], Awaitable[object]] = asyncio.Future,
        built_in_only: bool = False,
    ) -> None:
        self.service, self.built_in_only = service, built_in_only
        self.stats = RequestStats(service.metrics, route)
        self.cleanup = ExitStack()  # The worker thread closes this when the request ends.
        self.cancelled = False
        self._wait_for_cancel = wait_for_cancel
        self._worker = ThreadPoolExecutor(1, "shiftvoice-call")
        self._variables = contextvars.copy_context()  # ZeroGPU finds the visitor's quota through a context variable.
        self._last_call: tuple[Future[Any], asyncio.Future[Any]] | None = None

    @classmethod
    def for_http(cls, request: Request, route: str) -> Self:
        """Create the context of an HTTP request whose body has already been read."""
        built_in_only = is_limited_to_built_in_voices(request.scope)
        return cls(request.app.state.service, route, partial(wait_for_http_disconnect, request), built_in_only)

    def __enter__(self) -> Self:
        try:
            self.service.limiter.acquire(self.cancel, self.service.settings.max_requests)
        except BusyError as error:
            self.stats.record_end(error)
            raise
        self.stats.record_admission()
        self._watcher = asyncio.create_task(self._watch_client())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.stats.record_end(error, self.cancelled)
        self.cancel()
        self._watcher.cancel()
        closed = self._worker.submit(self._variables.run, self.cleanup.close)  # On ZeroGPU, this waits for the GPU.
        self._worker.shutdown(wait=False)
        if self._last_call:
            self._last_call[1].cancel()  # Otherwise asyncio would log its exception, which may quote a user's text.
        if self._last_call and not self._last_call[0].done():
            # Work that cannot be interrupted, such as loading a model, keeps its slot until it ends.
            closed.add_done_callback(lambda _: self.service.limiter.release(self.cancel))
        else:
            self.service.limiter.release(self.cancel)

    @property
    def queue_position(self) -> int:
        """The request's position in the engine's queue, counted from 1, or 0 if it is not queued."""
        return self.speech.place_in_line if hasattr(self, "speech") else 0

    def cancel(self) -> None:
        """Stop any speech and free its batch rows. Other long work must poll `cancelled`, and then raise.

        A server that shuts down calls this too. The client is then still connected, and must get an error.
        """
        self.cancelled = True
        if hasattr(self, "speech"):
            self.speech.cancel()

    def submit(self, function: Callable[..., Result], *args: Any) -> asyncio.Future[Result]:
        """Start a blocking call on the worker thread. Wait for it with `wait` before submitting another."""
        call = self._worker.submit(self._variables.run, function, *args)
        self._last_call = call, asyncio.wrap_future(call)
        return self._last_call[1]

    async def wait(self, future: asyncio.Future[Any], timeout: float | None = None) -> bool:
        """Return whether `future` finished within `timeout`. Raise `ClientDisconnect` as soon as the client is gone."""
        await asyncio.wait([future, self._watcher], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if self._watcher.done():
            raise ClientDisconnect
        return future.done()

    async def run(self, function: Callable[..., Result], *args: Any) -> Result:
        """Return the result of a blocking call on the worker thread, or raise `ClientDisconnect`."""
        await self.wait(future := self.submit(function, *args))
        return future.result()

    def load_model(self, model: object) -> Synthesizer:
        """Return a model that stays loaded until the request ends. This blocks, so call it on the worker thread."""
        return self.cleanup.enter_context(self.service.models.use(model, self.built_in_only))

    async def _watch_client(self) -> None:
        await self._wait_for_cancel()
        self.cancel()
