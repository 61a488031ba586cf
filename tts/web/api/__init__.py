"""The HTTP and WebSocket routes, as an application that needs no page."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from tts.errors import ShiftvoiceError
from tts.version import __version__
from tts.web.api import listings, realtime, reference, speech, text_socket, voices
from tts.web.errors import to_api_error
from tts.web.health import add_gauges
from tts.web.request_log import log_request
from tts.web.service import Service

PATHS = ("/v1", "/health", "/metrics", "/docs", "/openapi.json")  # all that the application serves lies under these


def build_api(service: Service) -> FastAPI:
    api = FastAPI(title="Shiftvoice", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    api.state.service = service
    add_gauges(service)
    for kind in (RequestValidationError, HTTPException, ShiftvoiceError):
        api.add_exception_handler(kind, _answer_error)
    for module in (speech, voices, listings, realtime, text_socket, reference):
        api.include_router(module.router)
    return api


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        request.app.state.service.metrics.errors.labels("input").inc()
        log_request("http", "input")
    return to_api_error(error).response()
