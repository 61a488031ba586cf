"""`/docs`: the OpenAPI description as plain HTML.

FastAPI's own page loads Swagger UI from a CDN, and that script could use saved voices as our own page can.
"""

from html import escape
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

router = APIRouter()

HEADER = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Shiftvoice API</title><body style="font-family: system-ui; max-width: 50rem; margin: auto; padding: 1rem">
<h1>Shiftvoice API</h1><p>The types and replies are in <a href="openapi.json">openapi.json</a>.</p>"""


@router.get("/docs", include_in_schema=False)
async def reference(request: Request) -> HTMLResponse:
    description, html = request.app.openapi(), [HEADER]
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            html.append(f"<h2>{method.upper()} {escape(path)}</h2><p>{escape(operation.get('description', ''))}</p>")
            fields = _fields(operation, description["components"]["schemas"])
            items = (
                f"<li><code>{name}</code> {escape(field.get('description', ''))}" for name, field in fields.items()
            )
            html.append(f"<ul>{''.join(items)}</ul>")
    return HTMLResponse("\n".join(html))


def _fields(operation: dict[str, Any], schemas: dict[str, Any]) -> dict[str, Any]:
    """Return the operation's parameters and the fields of its body, by name."""
    fields = {parameter["name"]: parameter for parameter in operation.get("parameters", ())}
    for content in operation.get("requestBody", {}).get("content", {}).values():
        fields |= schemas[content["schema"]["$ref"].rpartition("/")[2]]["properties"]
    return fields
