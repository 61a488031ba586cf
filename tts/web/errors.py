"""Converts exceptions to errors in OpenAI's format, which every protocol uses."""

import errno
import json
import logging
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tts.errors import BusyError, DownloadError, InputError, ModelError, ShiftvoiceError, UnwritablePathError
from tts.web.redaction import redact_paths

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


class ErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class ErrorBody(BaseModel):
    error: ErrorDetail


@dataclass(frozen=True)
class ApiError:
    """An error that is safe to show to a client."""

    status: int
    message: str
    code: str | None = None
    param: str | None = None
    headers: Mapping[str, str] | None = None

    def to_json(self) -> dict[str, Any]:
        client_error = "rate_limit_error" if self.status == 429 else "invalid_request_error"
        kind = "server_error" if self.status >= 500 else client_error
        return {"message": self.message, "type": kind, "param": self.param, "code": self.code}

    def to_response(self) -> Response:
        # `JSONResponse` encodes as UTF-8, which fails if the message quotes a lone surrogate.
        return Response(json.dumps({"error": self.to_json()}), self.status, self.headers, "application/json")


def to_api_error(error: Exception) -> ApiError:
    """Convert an exception for a client, and log any details that only the operator may see."""
    match error:
        case RequestValidationError() | ValidationError():
            first = error.errors()[0]
            if first["type"] == "json_invalid":
                return ApiError(400, "The body is not valid JSON.", "invalid_json")
            fields = [str(part) for part in first["loc"] if part != "body"]
            hint = "" if fields else " Send a JSON object, with Content-Type: application/json."
            message = f"{'.'.join(fields) or 'body'}: {first['msg']}.{hint}"
            return ApiError(400, message, "invalid_value", next(iter(fields), None))
        case HTTPException():
            return ApiError(error.status_code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return ApiError(400, "The client has disconnected.")
        case UnwritablePathError():
            log.error("%s", error)
            return ApiError(500, "The server cannot write to one of its folders. Its log names it.", "internal_error")
        case InputError():
            return ApiError(400, _public_message(error), "invalid_value", error.option)
        case BusyError():
            status, code = (503, "shutting_down") if error.draining else (429, "server_busy")
            return ApiError(status, _public_message(error), code, headers={"Retry-After": str(RETRY_SECONDS)})
        case DownloadError() if (error.status or 500) >= 500:
            return ApiError(503, _public_message(error), "model_unavailable", "model")
        case ModelError():  # Clients would retry a 5xx status, and a retry cannot help here.
            return ApiError(404, _public_message(error), "model_not_found", "model")
        case ShiftvoiceError():
            return ApiError(500, _public_message(error), "speech_failed")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            log.error("The disk is full.")
            return ApiError(507, "The server's disk is full. Try again once it has free space.", "disk_full")
    # The exception's message is not logged, because it may quote a user's text.
    log.error("A request failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return ApiError(500, "The server failed. Its log has the details.", "internal_error")


def _public_message(error: ShiftvoiceError) -> str:
    """Remove the paths, and log them for the operator. An `InputError` is not logged, as it may quote a user's text."""
    message = redact_paths(str(error))
    if message != str(error) and not isinstance(error, InputError):
        log.warning("%s", error)
    return message
