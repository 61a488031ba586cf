"""Everything that depends on Gradio's internals. This module is why requirements.txt pins Gradio."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from typing import Annotated, Any

import gradio as gr
from fastapi import APIRouter, Body
from gradio import processing_utils, route_utils, routes
from gradio.context import LocalContext
from gradio.exceptions import InvalidPathError
from gradio.server_messages import ProcessCompletedMessage

from tts.errors import InputError
from tts.web.context import RequestContext, wait_for_http_disconnect
from tts.web.errors import to_api_error
from tts.web.redaction import redact_paths
from tts.web.service import Service

CANCEL_PATHS = ("/gradio_api/cancel", "/gradio_api/reset")
# Gradio's own routes raise these for a malformed POST. An exception in one of our endpoints never gets that far.
MALFORMED_CALL_ERRORS = (TypeError, ValueError, LookupError, route_utils.FnIndexInferError)
MAX_UNREAD_MESSAGES = 16
POLL_SECONDS = 0.02

cancel_router = APIRouter(include_in_schema=False)


class GradioContext(RequestContext):
    """The context of the Gradio call that is running.

    Gradio does not tell an endpoint that its client is slow or gone, so this class polls Gradio's queue.
    """

    def __init__(self, service: Service, route: str) -> None:
        super().__init__(service, route, self._poll_for_disconnect)
        self._queue = _current_queue()
        self._event = self._queue.event_ids_to_events.get(LocalContext.event_id.get(None))

    async def wait_for_reader(self) -> None:
        """Apply backpressure: wait until the client has read most of its messages, or raise if it has stopped."""
        idle_seconds, started_at = self.service.settings.idle_seconds, time.monotonic()
        while (self._unread_messages() or 0) > MAX_UNREAD_MESSAGES:
            if time.monotonic() > started_at + idle_seconds:
                raise InputError(f"The client read nothing for {idle_seconds:g} s, so the speech was stopped.")
            await asyncio.sleep(POLL_SECONDS)

    async def _poll_for_disconnect(self) -> None:
        if self._event is None:  # The call bypassed the queue, so it lasts as long as its HTTP request.
            request: Any = LocalContext.request.get()
            await wait_for_http_disconnect(request.request)
            return
        while self._unread_messages() is not None:
            await asyncio.sleep(POLL_SECONDS)

    def _unread_messages(self) -> int | None:
        """Return the number of messages that are queued for the client, or None if it has cancelled or left."""
        if self._event is None:
            return 0
        messages = self._queue.pending_messages_per_session.get(self._event.session_hash)
        return messages.qsize() if messages is not None and self._event.alive else None


@cancel_router.post(CANCEL_PATHS[0])
@cancel_router.post(CANCEL_PATHS[1])
async def cancel_call(event_id: Annotated[str | None, Body(embed=True)] = None) -> dict[str, bool]:
    """Cancel one call, which its `GradioContext` sees as a disconnect. This takes precedence over Gradio's routes.

    Gradio's `/cancel` would cancel all of the client's calls to the endpoint, and its `/reset` does nothing. If a job
    is cancelled before it has an event id, `gradio_client` submits it anyway, and only its `/reset` carries the id.
    """
    queue = _current_queue()
    if event := queue.event_ids_to_events.get(event_id):
        if event.session_hash in queue.pending_messages_per_session:
            queue.send_message(event, ProcessCompletedMessage(output={}, success=True))
        await queue.clean_events(event_id=event_id)
    return {"success": True}


class _UniqueUpload(route_utils.GradioUploadFile):
    """Gradio names an upload by its hash. Without a salt, a client could delete another's upload of the same file."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sha.update(secrets.token_bytes(16))


def apply(page: gr.Blocks) -> None:
    """Apply the patches. Call this before `page.launch`."""
    process = page.process_api

    async def process_api(block_fn: Any, inputs: list[Any], **kwargs: Any) -> dict[str, Any]:
        """Gradio would refuse a call that omits its defaults, and would log exceptions that quote a user's text."""
        inputs = [*inputs, *(block.value for block in block_fn.inputs[len(inputs) :])]
        try:
            return await process(block_fn, inputs, **kwargs)
        except gr.Error as error:
            message = redact_paths(error.message)
        except InvalidPathError:
            message = "That file was not uploaded. Upload it first; with gradio_client, use `handle_file`."
        except Exception as error:
            message = to_api_error(error).message
        raise gr.Error(message, print_exception=False)

    async def refuse_url(*args: Any, **kwargs: Any) -> str:
        raise InputError("Files are not fetched from URLs. Upload the file itself.")

    vars(page)["process_api"] = process_api
    # Before our code runs, Gradio would download any input that looks like a file's URL, whatever its size.
    processing_utils.async_ssrf_protected_download = refuse_url
    vars(routes)["secure_url_stream_response"] = refuse_url  # `/gradio_api/file=URL` would be an open proxy.
    vars(route_utils)["GradioUploadFile"] = _UniqueUpload
    vars(routes)["CustomCORSMiddleware"] = lambda app, **_: app  # It would answer preflights before our checks run.
    page._queue.ANALYTICS_MAX_EVENTS = 0  # After every call, Gradio would run pandas over the last 10,000.
    page._queue.sleep_when_free = 0.005  # The queue polls, and takes the GIL from the engine each time.


def choose_mcp_tools(page: gr.Blocks, endpoints: Mapping[str, str]) -> None:
    """Offer only these endpoints as MCP tools, under these names. Call this after `page.launch`."""
    if server := page.mcp_server_obj:
        server.api_info = page.get_api_info(all_endpoints=True)
        server.tool_to_endpoint = {server.tool_prefix + tool: endpoint for tool, endpoint in endpoints.items()}


def prune_state(page: gr.Blocks) -> None:
    """Drop Gradio's records of closed sessions and of files, which it never frees. Call this on the event loop."""
    queue = page._queue
    for session in set(queue.pending_event_ids_session) - set(queue.pending_messages_per_session):
        del queue.pending_event_ids_session[session]
    for names in page.temp_file_sets:
        names.clear()


def _current_queue() -> Any:
    page = LocalContext.blocks.get()
    assert page is not None
    return page._queue
