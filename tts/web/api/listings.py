"""Read-only routes: models, health, metrics and the API reference."""

from html import escape
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tts.errors import InputError
from tts.text.languages import language_code
from tts.web.errors import ApiError, ErrorBody
from tts.web.pool import ModelPool

router = APIRouter(responses={"default": {"model": ErrorBody, "description": "An error"}})

DOCS_HEADER = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Shiftvoice API</title><body style="font-family: system-ui; max-width: 50rem; margin: auto; padding: 1rem">
<h1>Shiftvoice API</h1><p>The types and replies are in <a href="openapi.json">openapi.json</a>.</p>"""


def _model_object(models: ModelPool, name: str) -> dict[str, Any]:
    model = models.catalogue(name).model
    facts = {"quality": model.quality, "licence": model.licence_url, "terms": model.terms}
    entry: dict[str, Any] = {"id": name, "object": "model", "created": 0, "owned_by": "shiftvoice"}
    entry |= {"languages": model.capabilities.languages, "commercial": model.commercial}
    return entry | {key: value for key, value in facts.items() if value}


@router.get("/v1/models")
def list_models(request: Request, language: str | None = None) -> dict[str, Any]:
    """List the models, starting with the default. The others are downloaded and loaded on first use.

    With `language`, list only those that speak it, the best first.
    """
    models = request.app.state.service.models
    names = models.names_for_language(language_code(language)) if language else models.names
    return {"object": "list", "data": [_model_object(models, name) for name in names]}


@router.get("/v1/models/{name}", response_model=dict[str, Any])
async def get_model(request: Request, name: str) -> dict[str, Any] | Response:
    """Describe one model. OpenAI's model names refer to the default model."""
    models = request.app.state.service.models
    try:
        return _model_object(models, models.name_of(name))
    except InputError as error:
        return ApiError(404, str(error), "model_not_found", "model").to_response()


@router.get("/v1/audio/models")
def list_audio_models(request: Request) -> dict[str, Any]:
    """List the same models as /v1/models, at the path that Open WebUI uses."""
    return {"models": list_models(request)["data"]}


@router.get("/health")
async def health(request: Request, response: Response) -> dict[str, Any]:
    """Report the model in use and the load. The status is 503 if the engine is stuck or the server is shutting down."""
    report = request.app.state.service.health()
    response.status_code = 200 if report["status"] == "ok" else 503
    return report


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """Export the metrics for Prometheus."""
    return Response(generate_latest(request.app.state.service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/docs", include_in_schema=False)
async def reference(request: Request) -> HTMLResponse:
    """Render the OpenAPI schema as plain HTML.

    FastAPI's own page loads Swagger UI from a CDN. That script would run in our origin, and could use saved voices.
    """
    schema, html = request.app.openapi(), [DOCS_HEADER]
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            html.append(f"<h2>{method.upper()} {escape(path)}</h2><p>{escape(operation.get('description', ''))}</p>")
            fields = {parameter["name"]: parameter for parameter in operation.get("parameters", ())}
            for content in operation.get("requestBody", {}).get("content", {}).values():
                fields |= schema["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]["properties"]
            items = (f"<li><code>{name}</code> {escape(each.get('description', ''))}" for name, each in fields.items())
            html.append(f"<ul>{''.join(items)}</ul>")
    return HTMLResponse("\n".join(html))
