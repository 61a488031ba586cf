"""Serves the page and the API on one port, and shuts down without cutting anyone off."""

import os
import signal
import threading
import time
import webbrowser
from typing import Any

import gradio as gr
from gradio.context import LocalContext
from starlette.middleware import Middleware
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from tts.errors import InputError
from tts.web.api import PATHS, build_api
from tts.web.guard import MAX_MESSAGE_BYTES, Guard
from tts.web.page.gradio_link import own_temporary_folder, refuse_urls, sweep_files
from tts.web.page.layout import STATIC, THEME, build_page, static
from tts.web.service import Service

GRADIO_START_PATH = "/gradio_api/startup-events"  # Gradio calls this on itself, once, with no key
SPARE_EVENTS = 16  # so that a full server can still refuse a request, and act on Stop
FLUSH_SECONDS = 0.5
CLOSING_SECONDS = 20
SWEEP_SECONDS = 30


class Server:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.page = build_page(service)
        self._api = build_api(service)
        self.url = ""

    def start(self) -> None:
        settings = self.service.settings
        refuse_urls()
        self.service.warm_up()
        try:
            _, url, _ = self.page.launch(
                server_name=settings.host,
                server_port=settings.port,
                prevent_thread_lock=True,
                quiet=True,
                ssr_mode=False,  # the rendering proxy would answer for our routes, and drop WebSockets
                num_workers=0,  # Gradio's file workers would bypass the key
                run_history=False,
                enable_monitoring=False,
                max_threads=settings.max_requests + SPARE_EVENTS,
                theme=THEME,
                css=static("page.css"),
                favicon_path=STATIC / "icon.svg",
                footer_links=["api", "settings"],
                app_kwargs={"middleware": [Middleware(self._in_front_of)]},
            )
        except OSError as error:
            raise InputError(f"Cannot listen on {settings.host}, port {settings.port or 7860}. {error}") from error
        self.page.server.config.ws_max_size = 4 * MAX_MESSAGE_BYTES  # four bytes a character
        self.page.server.config.ws_per_message_deflate = False  # audio does not shrink, and trying costs time
        self.url = url.rstrip("/")
        LocalContext.blocks.set(self.page)
        self.service.tune()
        LocalContext.blocks.set(None)

    def stop(self) -> None:
        self.service.drain()
        time.sleep(FLUSH_SECONDS)  # Gradio sends a finished request's last messages a little later
        self.page.close(verbose=False)
        self.service.close()

    def _in_front_of(self, page: ASGIApp) -> ASGIApp:
        async def route(scope: Scope, receive: Receive, send: Send) -> None:
            path = scope.get("path", "")
            if not any(path == ours or path.startswith(f"{ours}/") for ours in PATHS):
                await page(scope, receive, send)
                return
            # `spaces` looks here for the visitor's quota, and for the sockets that its worker must close.
            request: Any = HTTPConnection(scope)
            LocalContext.request.set(gr.Request(request))
            LocalContext.blocks.set(self.page)
            await self._api(scope, receive, send)

        guarded = Guard(route, self.service)

        async def front(scope: Scope, receive: Receive, send: Send) -> None:
            starting = not self.url and scope.get("path") == GRADIO_START_PATH
            await (page if starting else guarded)(scope, receive, send)

        return front


@own_temporary_folder()
def serve(service: Service) -> None:
    """Until SIGTERM or Ctrl-C. Running speech may then finish; a second signal ends it."""
    server, stopping = Server(service), threading.Event()
    server.start()
    signals = (signal.SIGTERM, signal.SIGINT)
    for number in signals:
        signal.signal(number, lambda *_: stopping.set())
    print(f"Shiftvoice is speaking with {service.default_name} at {server.url}", flush=True)
    if service.settings.open_browser:
        webbrowser.open(server.url)
    while not stopping.wait(SWEEP_SECONDS):
        sweep_files()
    for number in signals:
        signal.signal(number, signal.SIG_DFL)
    # A stuck engine, or a download, would otherwise hold the process for ever.
    last_resort = threading.Timer(service.settings.drain_seconds + CLOSING_SECONDS, os._exit, [1])
    last_resort.daemon = True
    last_resort.start()
    server.stop()
