"""Serves the page and the API on one port, and shuts down without cutting anyone off."""

import asyncio
import gc
import os
import signal
import threading
import time
import webbrowser
from functools import partial
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from gradio.route_utils import FnIndexInferError
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from tts.errors import InputError
from tts.web.api import PATHS, build_api
from tts.web.api.wyoming import WyomingServer
from tts.web.errors import ApiError, to_api_error
from tts.web.middleware import MAX_MESSAGE_BYTES, PAGE_PATH, AccessMiddleware
from tts.web.origins import is_loopback
from tts.web.page.files import private_temp_folder, sweep_files
from tts.web.page.gradio_patches import cancel_on_reset, forget_finished, mend
from tts.web.page.layout import STATIC, THEME, build_page, static
from tts.web.page.routes import build_routes
from tts.web.service import Service

GRADIO_START_PATH = "/gradio_api/startup-events"  # Gradio calls this on itself, once, with no key
SPARE_EVENTS = 16  # so that a full server can still refuse a request, and act on Stop
FLUSH_SECONDS = 0.5
CLOSING_SECONDS = 20
SWEEP_SECONDS = 30
SIGNAL_POLL_SECONDS = 0.2
MAX_SESSIONS = 16  # Gradio copies the whole page for each, and would keep 10,000. We store nothing in them
MALFORMED = ApiError(400, "That call is malformed. /gradio_api/info lists the endpoints and what they take.")
# What Gradio's own routes raise for a malformed POST. An error in one of our endpoints never gets that far.
GRADIO_INPUT_ERRORS = (TypeError, ValueError, LookupError, FnIndexInferError, ClientDisconnect)


class Server:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.page = build_page(service)
        routes = build_routes(service)
        routes.add_middleware(lambda app: partial(_answering_errors, app, ()))
        self._apps = dict.fromkeys(PATHS, build_api(service)) | {PAGE_PATH: routes}
        self._wyoming = WyomingServer(service) if service.settings.wyoming_port else None
        self.url = ""

    def start(self) -> None:
        settings = self.service.settings
        mend(self.page)
        try:
            _, url, _ = self.page.launch(
                server_name=settings.host,
                server_port=settings.port,
                prevent_thread_lock=True,
                quiet=True,
                # In a hosted notebook, Gradio would otherwise open a public tunnel without being asked.
                share=os.environ.get("GRADIO_SHARE", "").lower() == "true",
                _frontend=False,  # Skip Gradio's request for its own page, which has no key and would be logged.
                ssr_mode=False,  # the rendering proxy would answer for our routes, and drop WebSockets
                num_workers=0,  # Gradio's file workers would bypass the key
                run_history=False,
                enable_monitoring=False,
                max_threads=settings.max_requests + SPARE_EVENTS,
                state_session_capacity=MAX_SESSIONS,
                theme=THEME,
                css=static("page.css"),
                favicon_path=STATIC / "icon.svg",
                footer_links=["api", "settings"],
                app_kwargs={"middleware": [Middleware(self._in_front_of)]},
            )
        except OSError as error:
            cause = f"Cannot listen on {settings.host}, port {settings.port or 7860}"
            fix = "Choose another with `shiftvoice serve --port`, or GRADIO_SERVER_PORT"
            raise InputError(f"{cause}: it is in use, or not this machine's to use. {fix}.") from error
        cancel_on_reset(self.page)
        self.page.server.config.ws_max_size = 4 * MAX_MESSAGE_BYTES  # four bytes a character
        self.page.server.config.ws_per_message_deflate = False  # audio does not shrink, and trying costs time
        self.page.server.config.http_protocol_class = _closing_when_idle(self.service)
        self.url = url.rstrip("/")
        if self._wyoming:
            try:
                asyncio.run_coroutine_threadsafe(self._wyoming.start(), self._loop).result()
            except InputError:
                self.page.close(verbose=False)
                raise
        LocalContext.blocks.set(self.page)
        self.service.default.warm_up(wait=False)
        LocalContext.blocks.set(None)

    def sweep(self) -> None:
        sweep_files()
        self._loop.call_soon_threadsafe(forget_finished, self.page)

    def stop(self) -> None:
        self.service.admission.drain(self.service.settings.drain_seconds)
        time.sleep(FLUSH_SECONDS)  # Gradio sends a finished request's last messages a little later
        if self._wyoming:
            self._loop.call_soon_threadsafe(self._wyoming.stop)
        self.page.close(verbose=False)
        self.service.models.close()

    def _in_front_of(self, page: ASGIApp) -> ASGIApp:
        async def route(scope: Scope, receive: Receive, send: Send) -> None:
            path = scope.get("path", "")
            app = next((app for ours, app in self._apps.items() if f"{path}/".startswith(f"{ours}/")), None)
            if app is None:
                await _answering_errors(page, GRADIO_INPUT_ERRORS, scope, receive, send)
                return
            # `spaces` looks here for the visitor's quota, and for the sockets that its worker must close.
            request: Any = HTTPConnection(scope)
            LocalContext.request.set(gr.Request(request))
            LocalContext.blocks.set(self.page)
            await app(scope, receive, send)

        guarded = AccessMiddleware(route, self.service, is_loopback(self.service.settings.host))

        async def front(scope: Scope, receive: Receive, send: Send) -> None:
            self._loop = asyncio.get_running_loop()
            starting = not self.url and scope.get("path") == GRADIO_START_PATH
            await (page if starting else guarded)(scope, receive, send)

        return front


async def _answering_errors(
    app: ASGIApp, input_errors: tuple[type[Exception], ...], scope: Scope, receive: Receive, send: Send
) -> None:
    """Answer an unhandled exception in OpenAI's shape. Uvicorn would log its message, which may quote a user's text."""
    started = False

    async def noting(message: Message) -> None:
        nonlocal started
        started = True
        await send(message)

    try:
        await app(scope, receive, noting)
    except Exception as error:
        is_clients = isinstance(error, input_errors) and scope.get("method") == "POST"
        problem = MALFORMED if is_clients else to_api_error(error)
        if not started:
            await problem.response()(scope, receive, send)


def _closing_when_idle(service: Service) -> type[H11Protocol]:
    """Uvicorn waits for ever for a request's headers."""

    class Protocol(H11Protocol):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._timer = self.loop.call_later(service.settings.idle_seconds, self._close_if_idle)

        def on_response_complete(self) -> None:
            self._timer.cancel()
            self._timer = self.loop.call_later(service.settings.idle_seconds, self._close_if_idle)
            super().on_response_complete()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _close_if_idle(self) -> None:
            if self in self.connections and (self.cycle is None or self.cycle.response_complete):  # not a WebSocket
                self.transport.close()

    return Protocol


@private_temp_folder()
def serve(service: Service) -> None:
    """Until SIGTERM or Ctrl-C. Running speech may then finish; a second signal ends it."""
    server, signals_received = Server(service), list[int]()
    server.start()
    gc.freeze()  # a full collection would otherwise stop all speech while it walks torch and Gradio
    signals = (signal.SIGTERM, signal.SIGINT)
    for number in signals:
        signal.signal(number, lambda number, _: signals_received.append(number))
    print(f"Shiftvoice is speaking with {service.models.default_name} at {server.url}", flush=True)
    if service.settings.open_browser:
        webbrowser.open(server.url)
    # Poll, because on Windows before Python 3.14 a signal does not interrupt a wait on a lock or an Event.
    next_sweep = time.monotonic() + SWEEP_SECONDS
    while not signals_received:
        time.sleep(SIGNAL_POLL_SECONDS)
        if time.monotonic() >= next_sweep:
            server.sweep()
            next_sweep = time.monotonic() + SWEEP_SECONDS
    for number in signals:
        signal.signal(number, signal.SIG_DFL)
    # A stuck engine, or a download, would otherwise hold the process for ever.
    last_resort = threading.Timer(service.settings.drain_seconds + CLOSING_SECONDS, os._exit, [1])
    last_resort.daemon = True
    last_resort.start()
    server.stop()
