"""Routes that only report: models, health and metrics."""

from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tts.errors import InputError
from tts.web.errors import ApiError, ErrorBody
from tts.web.health import health_of

router = APIRouter(responses={"default": {"model": ErrorBody, "description": "An error"}})


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "shiftvoice"}


def _models(request: Request) -> list[dict[str, Any]]:
    return [_model(name) for name in request.app.state.service.models.names]


@router.get("/v1/models")
async def list_models(request: Request) -> dict[str, Any]:
    """The default first. The others are fetched and loaded when they are first asked for."""
    return {"object": "list", "data": _models(request)}


@router.get("/v1/models/{name}", response_model=dict[str, Any])
async def get_model(request: Request, name: str) -> dict[str, Any] | Response:
    """One model. For one of OpenAI's names, it is the default model."""
    try:
        return _model(request.app.state.service.models.name_of(name))
    except InputError as error:
        return ApiError(404, str(error), "model_not_found", "model").response()


@router.get("/v1/audio/models")
async def list_audio_models(request: Request) -> dict[str, Any]:
    """The list of /v1/models, where Open WebUI looks for it."""
    return {"models": _models(request)}


@router.get("/health")
async def health(request: Request, response: Response) -> dict[str, Any]:
    """The model and path in use, and the load. 503 while the engine is stuck or the server is shutting down."""
    report = health_of(request.app.state.service)
    response.status_code = 200 if report["status"] == "ok" else 503
    return report


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.service.metrics.registry), media_type=CONTENT_TYPE_LATEST)
