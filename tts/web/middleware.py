"""What stands in front of every route: checks of host and origin, CORS, the API key, and limits on a request's body."""

import asyncio
import base64
import hmac
import time
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tts.audio.clips import MAX_BYTES as MAX_FILE_BYTES
from tts.web.errors import ApiError
from tts.web.origins import PROXY_HEADERS, check_host_and_origin, is_local_page
from tts.web.request_log import log_request
from tts.web.service import Service

MAX_MESSAGE_BYTES = 2 * 2**20  # holds the longest text, even with every character escaped
SLOWEST_BODY = 4000  # bytes a second, past its first TTS_IDLE_SECONDS
EXPOSED_HEADERS = ("X-Seed", "X-Sample-Rate", "X-Notice", "Retry-After")
KEY_SUBPROTOCOL = "openai-insecure-api-key."  # A browser cannot add a header to a WebSocket handshake.
VOICES_PATH = "/v1/audio/voices"
OPEN_PATHS = ("/health", VOICES_PATH, "/v1/audio/models", "/v1/models")
SPEECH_PATHS = ("/v1/audio/speech", "/v1/audio/speech/stream", "/v1/realtime")
BUILT_IN_ONLY = "shiftvoice.built_in_only"  # A key in the ASGI scope.
PAGE_PATH = "/gradio_api/page"  # of the page's own routes; a Space's proxies pass on what lies under /gradio_api
UPLOAD_PATHS = ("/gradio_api/upload", VOICES_PATH, f"{PAGE_PATH}/document", f"{PAGE_PATH}/clone")
MAX_PCM_BYTES = 500_000_000  # about three hours, which the page sends to have them put in another format
# An upload has a form around it.
MOST_FILE_BYTES = dict.fromkeys(UPLOAD_PATHS, MAX_FILE_BYTES + 2**16) | {f"{PAGE_PATH}/encode": MAX_PCM_BYTES}

NO_KEY = ApiError(
    401,
    "The API key is missing or wrong. Send `Authorization: Bearer KEY`; in a browser, give it as the password.",
    "invalid_api_key",
    headers={"WWW-Authenticate": 'Basic realm="Shiftvoice", charset="UTF-8"'},
)
NOT_LOCAL = ApiError(
    403, "With no API key, voices can be changed only on a server that is on loopback. Set TTS_API_KEY.", "not_local"
)


def has_key(scope: Scope, key: str | None) -> bool:
    if key is None:
        return True
    headers = Headers(scope=scope)
    scheme, _, value = headers.get("authorization", "").partition(" ")
    offered = [text.strip().encode("latin-1") for text in (value, headers.get("x-api-key", ""))]
    protocols = [name for name in scope.get("subprotocols", ()) if name.startswith(KEY_SUBPROTOCOL)]
    offered += [name.removeprefix(KEY_SUBPROTOCOL).encode(errors="replace") for name in protocols[:1]]
    if scheme.lower() == "basic":
        with suppress(ValueError):
            offered.append(base64.b64decode(value).partition(b":")[2])
    return any(hmac.compare_digest(each, key.encode()) for each in offered)


def is_limited_to_built_in_voices(scope: Scope) -> bool:
    """Return True if the guard admitted this request on condition that it cannot use or list saved voices."""
    return BUILT_IN_ONLY in scope


def _only_speaks_or_lists(scope: Scope) -> bool:
    method, headers = scope.get("method"), Headers(scope=scope)
    if method == "OPTIONS":
        method = headers.get("access-control-request-method")
        # If this preflight passed, the page could send a proxy's headers and be taken for the server's own page.
        if any(name in headers.get("access-control-request-headers", "").lower() for name in PROXY_HEADERS):
            return False
    return scope["path"] in SPEECH_PATHS or (_is_open(scope["path"]) and method == "GET")


def _is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith("/v1/models/")


async def _refuse(problem: ApiError, scope: Scope, receive: Receive, send: Send) -> None:
    log_request(scope["type"], str(problem.code))
    await problem.response()(scope, receive, send)


class AccessMiddleware:
    def __init__(self, app: ASGIApp, service: Service, on_loopback: bool) -> None:
        self._app, self._service, self._on_loopback = app, service, on_loopback
        self._with_cors = CORSMiddleware(  # for any origin that has not been refused by then
            self._with_key, ["*"], ["*"], ["*"], allow_credentials=True, expose_headers=EXPOSED_HEADERS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif not (problem := check_host_and_origin(scope, self._service.settings, self._on_loopback)):
            await self._with_cors(scope, receive, send)
        elif problem.code == "bad_origin" and self._may_use_built_in_voices(scope):
            await self._with_cors({**scope, BUILT_IN_ONLY: True}, receive, send)
        else:
            await _refuse(problem, scope, receive, send)

    def _may_use_built_in_voices(self, scope: Scope) -> bool:
        """A page under development on another localhost port needs no setting, since built-in voices are public."""
        return self._service.settings.api_key is None and is_local_page(scope) and _only_speaks_or_lists(scope)

    async def _with_key(self, scope: Scope, receive: Receive, send: Send) -> None:
        key, path = self._service.settings.api_key, scope["path"]
        changes_voices = path.startswith(VOICES_PATH) and scope.get("method") not in ("GET", "HEAD")
        if (changes_voices or not _is_open(path)) and not has_key(scope, key):
            await _refuse(NO_KEY, scope, receive, send)
        elif changes_voices and key is None and not self._is_local(scope):
            await _refuse(NOT_LOCAL, scope, receive, send)
        elif scope["type"] == "websocket":
            await self._app(scope, receive, send)
        else:
            await self._with_limits(scope, receive, send)

    def _is_local(self, scope: Scope) -> bool:
        """The client's address would not tell: a proxy on this machine brings strangers from loopback."""
        return self._on_loopback and not any(name in Headers(scope=scope) for name in PROXY_HEADERS)

    async def _with_limits(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_upload, most = scope["path"] in MOST_FILE_BYTES, MOST_FILE_BYTES.get(scope["path"], MAX_MESSAGE_BYTES)
        too_large = f"The {'file' if is_upload else 'body'} is over the limit of {most // 10**6} MB. Send less."
        stated = Headers(scope=scope).get("content-length", "")
        if stated.isdecimal() and int(stated) > most:
            await _refuse(ApiError(413, too_large, "too_large"), scope, receive, send)
            return
        received, complete, idle = 0, False, self._service.settings.idle_seconds
        began = time.monotonic()

        async def receive_within_limits() -> Message:
            nonlocal received, complete
            behind = max(0.0, time.monotonic() - began - received / SLOWEST_BODY)
            try:
                async with asyncio.timeout(None if complete else idle - behind):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The body did not arrive in time.") from None
            received, complete = received + len(message.get("body", b"")), not message.get("more_body")
            if received > most:
                raise HTTPException(413, too_large)
            return message

        await self._app(scope, receive_within_limits, send)
