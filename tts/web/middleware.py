"""ASGI middleware: host and origin checks, CORS, the API key, limits on request bodies, and unhandled errors."""

import asyncio
import base64
import hmac
import html
import time
from contextlib import suppress
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import HTMLResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tts.audio.clips import MAX_BYTES as MAX_FILE_BYTES
from tts.web.errors import ApiError, to_api_error
from tts.web.metrics import log_request
from tts.web.origins import PROXY_HEADERS, check_host_and_origin, has_proxy_headers, is_local_page
from tts.web.service import Service

MAX_MESSAGE_BYTES = 2 * 2**20  # This holds the longest text, even if every character is escaped.
MAX_PCM_BYTES = 500_000_000  # This is about three hours of audio, which the page uploads to convert its format.
MIN_BODY_BYTES_PER_SECOND = 4000  # A body may fall `TTS_IDLE_SECONDS` behind this rate.
EXPOSED_HEADERS = ("X-Seed", "X-Sample-Rate", "X-Notice", "Retry-After")
KEY_SUBPROTOCOL = "openai-insecure-api-key."  # A browser cannot add a header to a WebSocket handshake.
BUILT_IN_ONLY, IS_OWNER = "shiftvoice.built_in_only", "shiftvoice.is_owner"  # These are keys in the ASGI scope.

PAGE_PATH = "/gradio_api/page"  # The page's routes are under /gradio_api, which a Space's proxies always forward.
AUDIOBOOKS_PATH = f"{PAGE_PATH}/audiobooks"
VOICES_PATH = "/v1/audio/voices"
PUBLIC_PATHS = ("/health", VOICES_PATH, "/v1/audio/models", "/v1/models")
SPEECH_PATHS = ("/v1/audio/speech", "/v1/audio/speech/stream", "/v1/realtime")
PAGE_UPLOADS = ("document", "clone", "audiobooks/words", "audiobooks/make")
UPLOAD_PATHS = ("/gradio_api/upload", VOICES_PATH, *(f"{PAGE_PATH}/{name}" for name in PAGE_UPLOADS))
# The extra 64 KiB are for the multipart form around the file.
MAX_UPLOAD_BYTES = dict.fromkeys(UPLOAD_PATHS, MAX_FILE_BYTES + 2**16) | {f"{PAGE_PATH}/encode": MAX_PCM_BYTES}

INVALID_KEY = ApiError(
    401,
    "The API key is missing or wrong. Send `Authorization: Bearer KEY`; in a browser, give it as the password.",
    "invalid_api_key",
    headers={"WWW-Authenticate": 'Basic realm="Shiftvoice", charset="UTF-8"'},
)
WRONG_KEY_FOR_PEOPLE = (
    "This server needs its API key. Reload the page, and give the key as the password, with any user name."
)
REFUSAL_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Shiftvoice</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<main style="font: 16px/1.5 system-ui; max-width: 36em; margin: 15vh auto; padding: 1em"><h1>Shiftvoice</h1><p>%s</p>"""
NOT_LOCAL = ApiError(
    403, "With no API key, only a server on loopback changes voices and makes audiobooks. Set TTS_API_KEY.", "not_local"
)
MALFORMED_CALL = ApiError(400, "That call is malformed. /gradio_api/info lists the endpoints and their arguments.")


def has_key(scope: Scope, key: str | None) -> bool:
    """Return True if the server has no key, or if the request carries it in any of the documented ways."""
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


def is_owner(scope: Scope) -> bool:
    """Return True if `AccessMiddleware` found that this request has the key, or comes from the server's own machine."""
    return bool(scope.get(IS_OWNER))


def is_limited_to_built_in_voices(scope: Scope) -> bool:
    """Return True if `AccessMiddleware` accepted this request on condition that it cannot use or list saved voices."""
    return BUILT_IN_ONLY in scope


class AccessMiddleware:
    """Checks, in this order, a request's host and origin, its API key, and its body's size and transfer rate."""

    def __init__(self, app: ASGIApp, service: Service, on_loopback: bool) -> None:
        self._app, self._service, self._on_loopback = app, service, on_loopback
        # CORS allows every origin that gets this far. It precedes the key check, because a preflight has no key.
        self._cors = CORSMiddleware(
            self._check_key, ["*"], ["*"], ["*"], allow_credentials=True, expose_headers=EXPOSED_HEADERS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        settings = self._service.settings
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif not (error := check_host_and_origin(scope, settings, self._on_loopback)):
            await self._cors(scope, receive, send)
        elif error.code == "bad_origin" and settings.api_key is None and _is_open_to_local_page(scope):
            await self._cors({**scope, BUILT_IN_ONLY: True}, receive, send)
        else:
            await _refuse(error, scope, receive, send)

    async def _check_key(self, scope: Scope, receive: Receive, send: Send) -> None:
        key, path = self._service.settings.api_key, scope["path"]
        changes_voices = path.startswith(VOICES_PATH) and scope.get("method") not in ("GET", "HEAD")
        # The client's address proves nothing, because remote clients of a local proxy also connect from loopback.
        scope[IS_OWNER] = has_key(scope, key) if key else self._on_loopback and not has_proxy_headers(scope)
        if (changes_voices or not _is_public(path)) and not has_key(scope, key):
            await _refuse(INVALID_KEY, scope, receive, send)
        elif (changes_voices or path.startswith(AUDIOBOOKS_PATH)) and not is_owner(scope):
            await _refuse(NOT_LOCAL, scope, receive, send)
        elif scope["type"] == "websocket":
            await self._app(scope, receive, send)
        else:
            await self._limit_body(scope, receive, send)

    async def _limit_body(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Enforce the limits. Starlette's `RequestBodyLimitMiddleware` has no timeout, and answers in plain text."""
        limit = MAX_UPLOAD_BYTES.get(scope["path"], MAX_MESSAGE_BYTES)
        kind = "file" if scope["path"] in MAX_UPLOAD_BYTES else "body"
        too_large = f"The {kind} is over the limit of {limit // 10**6} MB. Send a smaller one."
        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            await _refuse(ApiError(413, too_large, "too_large"), scope, receive, send)
            return
        received, complete, started_at = 0, False, time.monotonic()

        async def receive_within_limits() -> Message:
            nonlocal received, complete
            lag = max(0.0, time.monotonic() - started_at - received / MIN_BODY_BYTES_PER_SECOND)
            try:
                async with asyncio.timeout(None if complete else self._service.settings.idle_seconds - lag):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The body did not arrive in time.") from None
            received, complete = received + len(message.get("body", b"")), not message.get("more_body")
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        await self._app(scope, receive_within_limits, send)


@dataclass(frozen=True)
class ErrorMiddleware:
    """Answers an unhandled exception in OpenAI's format.

    Starlette's handler for `Exception` raises it again, and Uvicorn then logs its message, which may quote user text.
    """

    app: ASGIApp
    malformed_call_errors: tuple[type[Exception], ...] = ()  # In a POST, these exceptions are the client's fault.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = False

        async def send_and_record(message: Message) -> None:
            nonlocal started
            started = True
            await send(message)

        try:
            await self.app(scope, receive, send_and_record)
        except Exception as error:
            is_malformed = isinstance(error, self.malformed_call_errors) and scope.get("method") == "POST"
            api_error = MALFORMED_CALL if is_malformed else to_api_error(error)
            if not started:
                await api_error.to_response()(scope, receive, send)


def _is_open_to_local_page(scope: Scope) -> bool:
    """Return True if a page on another localhost port asks to speak or to list. Built-in voices are public."""
    method, headers = scope.get("method"), Headers(scope=scope)
    if method == "OPTIONS":
        method = headers.get("access-control-request-method")
        # If this preflight passed, the page could send a proxy's headers and be taken for the server's own page.
        if any(name in headers.get("access-control-request-headers", "").lower() for name in PROXY_HEADERS):
            return False
    return is_local_page(scope) and (scope["path"] in SPEECH_PATHS or (_is_public(scope["path"]) and method == "GET"))


def _is_public(path: str) -> bool:
    return path in PUBLIC_PATHS or path.startswith("/v1/models/")


async def _refuse(error: ApiError, scope: Scope, receive: Receive, send: Send) -> None:
    log_request(scope["type"], str(error.code))
    if scope.get("method") == "GET" and "text/html" in Headers(scope=scope).get("accept", ""):  # A person sees this.
        text = WRONG_KEY_FOR_PEOPLE if error is INVALID_KEY else error.message
        await HTMLResponse(REFUSAL_PAGE % html.escape(text), error.status, error.headers)(scope, receive, send)
    else:
        await error.to_response()(scope, receive, send)
