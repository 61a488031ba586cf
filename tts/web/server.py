"""Serves the page and the APIs on one port, and shuts down gracefully."""

import asyncio
import gc
import os
import signal
import sys
import threading
import time
import webbrowser
from contextlib import redirect_stdout
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from tts.errors import InputError
from tts.web.api import PATH_PREFIXES, build_api
from tts.web.api.wyoming import WyomingServer
from tts.web.middleware import MAX_MESSAGE_BYTES, PAGE_PATH, AccessMiddleware, ErrorMiddleware
from tts.web.origins import is_loopback
from tts.web.page import book_routes, gradio_patches, routes
from tts.web.page.book_jobs import BookJobs
from tts.web.page.files import private_temp_folder, sweep_files
from tts.web.page.layout import STATIC, STYLES, THEME, build_page, read_static
from tts.web.page.mcp_tools import TOOLS
from tts.web.service import Service

# Our application serves these paths and everything under them. Gradio serves the rest.
OUR_PREFIXES = tuple(f"{path}/" for path in (*PATH_PREFIXES, PAGE_PATH, *gradio_patches.CANCEL_PATHS))
GRADIO_STARTUP_PATH = "/gradio_api/startup-events"  # Gradio requests this from itself once, without the key.
EXTRA_GRADIO_WORKERS = 16  # These let a full server refuse a Gradio call at once, instead of queueing it.
MAX_SESSIONS = 16  # Gradio copies the whole page for each session, and would keep 10,000. We store nothing in them.
FLUSH_SECONDS = 0.5
SHUTDOWN_TIMEOUT_SECONDS = 20  # This is counted from the end of the drain period.
SWEEP_SECONDS = 30
SIGNAL_POLL_SECONDS = 0.2


class Server:
    """Gradio's HTTP server, with our routes and middleware in front of Gradio's own. Use it from one thread.

    Gradio has to start the server, because the `spaces` package registers with ZeroGPU inside `Blocks.launch`.
    """

    def __init__(self, service: Service) -> None:
        self.service = service
        self.page = build_page(service)
        self.api = build_api(service, routes.router, book_routes.router, gradio_patches.cancel_router)
        self.book_jobs = self.api.state.book_jobs = BookJobs(service.models, service.settings.books_dir / "page")
        self._wyoming = WyomingServer(service) if service.settings.wyoming_port else None
        self.url = ""

    def start(self) -> None:
        """Start listening and set `url`, or raise `InputError` if a port is not available."""
        settings = self.service.settings
        gradio_patches.apply(self.page)
        try:
            url = self._launch()
        except OSError as error:
            cause = f"Cannot listen on {settings.host}, port {settings.port or 7860}"
            fix = "Choose another with `shiftvoice serve --port`, or GRADIO_SERVER_PORT"
            raise InputError(f"{cause}: the port is in use, or the address is not available. {fix}.") from error
        self.page.server.config.ws_max_size = 4 * MAX_MESSAGE_BYTES  # UTF-8 has up to four bytes per character.
        self.page.server.config.ws_per_message_deflate = False  # Compressing audio costs time and saves little.
        self.page.server.config.http_protocol_class = _protocol_with_header_timeout(self.service)
        self.url = url.rstrip("/")
        if self._wyoming:
            try:
                asyncio.run_coroutine_threadsafe(self._wyoming.start(), self._loop).result()
            except InputError:
                self.page.close(verbose=False)
                raise
        LocalContext.blocks.set(self.page)  # On ZeroGPU, the warm-up calls `spaces`, which reads this.
        self.service.default.warm_up(wait=False)
        LocalContext.blocks.set(None)
        self.book_jobs.start()

    def _launch(self) -> str:
        """Start Gradio's server, and return its address."""
        settings = self.service.settings
        with redirect_stdout(sys.stderr):  # Gradio announces its MCP server, and our address must be the first output.
            _, url, _ = self.page.launch(
                server_name=settings.host,
                server_port=settings.port,
                prevent_thread_lock=True,
                quiet=True,
                # In a hosted notebook, Gradio would otherwise open a public tunnel without being asked.
                share=os.environ.get("GRADIO_SHARE", "").lower() == "true",
                _frontend=False,  # Skip Gradio's request for its own page, which has no key and would be logged.
                ssr_mode=False,  # The rendering proxy would answer for our routes, and would drop WebSockets.
                num_workers=0,  # Gradio's file workers would bypass the API key.
                run_history=False,
                mcp_server=True,
                enable_monitoring=False,
                max_threads=settings.max_requests + EXTRA_GRADIO_WORKERS,
                state_session_capacity=MAX_SESSIONS,
                theme=THEME,
                css="".join(read_static(f"{name}.css") for name in STYLES),
                favicon_path=STATIC / "icon.svg",
                footer_links=["api", "settings"],
                app_kwargs={"middleware": [Middleware(self._wrap_gradio)]},
            )
        gradio_patches.choose_mcp_tools(self.page, TOOLS)
        return url

    def sweep(self) -> None:
        """Delete old temporary files, and Gradio's records of finished calls."""
        sweep_files()
        self._loop.call_soon_threadsafe(gradio_patches.prune_state, self.page)

    def stop(self) -> None:
        """Give active requests `TTS_DRAIN_SECONDS` to finish, and then close the ports and the models."""
        self.book_jobs.close()
        self.service.limiter.drain(self.service.settings.drain_seconds)
        time.sleep(FLUSH_SECONDS)  # A request sends its last messages after it has released its slot.
        if self._wyoming:
            self._loop.call_soon_threadsafe(self._wyoming.stop)
        self.page.close(verbose=False)
        self.service.models.close()

    def _wrap_gradio(self, gradio_app: ASGIApp) -> ASGIApp:
        """Return an application that checks access, and then passes a request to our routes or to Gradio's."""

        async def dispatch(scope: Scope, receive: Receive, send: Send) -> None:
            if f"{scope.get('path')}/".startswith(OUR_PREFIXES):
                # `spaces` reads these to find the visitor's quota, and the sockets that its worker must close.
                connection: Any = HTTPConnection(scope)
                LocalContext.request.set(gr.Request(connection))
                LocalContext.blocks.set(self.page)
                await self.api(scope, receive, send)
            else:
                await ErrorMiddleware(gradio_app, gradio_patches.MALFORMED_CALL_ERRORS)(scope, receive, send)

        checked = AccessMiddleware(dispatch, self.service, is_loopback(self.service.settings.host))

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            self._loop = asyncio.get_running_loop()
            is_startup = not self.url and scope.get("path") == GRADIO_STARTUP_PATH
            await (gradio_app if is_startup else checked)(scope, receive, send)

        return app


def _protocol_with_header_timeout(service: Service) -> type[H11Protocol]:
    """Return an HTTP protocol that closes a connection whose headers never arrive. Uvicorn has no such timeout."""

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
            # A connection that was upgraded to a WebSocket is no longer in `connections`.
            if self in self.connections and (self.cycle is None or self.cycle.response_complete):
                self.transport.close()

    return Protocol


@private_temp_folder()
def serve(service: Service) -> None:
    """Serve until SIGTERM or Ctrl-C, and then let active requests finish. A second signal ends the process at once."""
    server, signals_received = Server(service), list[int]()
    server.start()
    gc.freeze()  # Otherwise a full collection would pause all speech while it scans the objects of torch and Gradio.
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
    # A stuck engine, or a download, would otherwise keep the process alive indefinitely.
    watchdog = threading.Timer(service.settings.drain_seconds + SHUTDOWN_TIMEOUT_SECONDS, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()
    server.stop()
