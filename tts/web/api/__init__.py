"""The HTTP and WebSocket APIs, as an ASGI application that does not need Gradio."""

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tts.version import __version__
from tts.web.api import listings, speech, text_socket, voices
from tts.web.api.realtime import session as realtime
from tts.web.errors import to_api_error
from tts.web.metrics import log_request
from tts.web.middleware import ErrorMiddleware
from tts.web.service import Service

PATH_PREFIXES = ("/v1", "/health", "/metrics", "/docs", "/openapi.json")


def build_api(service: Service, *extra_routers: APIRouter) -> FastAPI:
    """Create the application. Its own routes are under `PATH_PREFIXES`. Serve it behind `AccessMiddleware`."""
    api = FastAPI(title="Shiftvoice", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    api.state.service = service
    api.add_middleware(ErrorMiddleware)
    for kind in (RequestValidationError, HTTPException):
        api.add_exception_handler(kind, _handle_error)
    for router in (speech.router, voices.router, listings.router, realtime.router, text_socket.router, *extra_routers):
        api.include_router(router)
    return api


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError) and request.scope["path"].startswith("/v1/"):
        request.app.state.service.metrics.errors.labels("input").inc()
        log_request("http", "input")
    return to_api_error(error).to_response()
