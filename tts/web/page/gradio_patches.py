"""What we need from Gradio beyond its public interface, kept in one place."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable
from typing import Any, TypeVar

import gradio as gr
from fastapi.routing import APIRoute
from gradio import processing_utils, route_utils, routes
from gradio.context import LocalContext
from gradio.data_classes import ResetBody
from gradio.exceptions import InvalidPathError
from gradio.server_messages import ProcessCompletedMessage

from tts.errors import InputError
from tts.web.errors import to_api_error
from tts.web.redaction import redact_paths

BACKLOG = 16  # messages that may wait for one reader
POLL_SECONDS = 0.02

Result = TypeVar("Result")


class Reader:
    """The client of the running event. Gradio would queue any amount for one that is slow, or gone."""

    def __init__(self, idle_seconds: float) -> None:
        blocks, event = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
        self._idle_seconds = idle_seconds
        self._queue = None if blocks is None else blocks._queue
        self._event = None if self._queue is None else self._queue.event_ids_to_events.get(str(event))

    async def paced(self, items: AsyncIterator[Result]) -> AsyncIterator[Result]:
        while (item := await self.while_present(anext(items, None))) is not None:
            yield item
            deadline = time.monotonic() + self._idle_seconds
            while self._backlog() > BACKLOG:
                if time.monotonic() > deadline:
                    raise InputError(f"Nothing was read for {self._idle_seconds:g} s, so the speech was stopped.")
                await asyncio.sleep(POLL_SECONDS)

    async def while_present(self, work: Awaitable[Result]) -> Result:
        task = asyncio.ensure_future(work)
        try:
            while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
                self._backlog()
            return task.result()
        finally:
            task.cancel()

    def _backlog(self) -> int:
        if self._queue is None or self._event is None:
            return 0
        messages = self._queue.pending_messages_per_session.get(self._event.session_hash)
        if messages is None or not self._event.alive:
            raise ConnectionError
        return messages.qsize()


class _Upload(route_utils.GradioUploadFile):
    """Gradio names an upload by its contents, so two clients with one file would take it from each other."""

    def __init__(self, *args: Any, **more: Any) -> None:
        super().__init__(*args, **more)
        self.sha.update(secrets.token_bytes(16))


def mend(page: gr.Blocks) -> None:
    """Call this before launch."""
    queue: Any = page._queue
    process, unqueue = page.process_api, queue.remove_from_queue

    async def process_api(block_fn: Any, inputs: list[Any], **rest: Any) -> dict[str, Any]:
        """Gradio would fail a call that leaves out its defaults, and log any error with the values in it."""
        inputs = [*inputs, *(block.value for block in block_fn.inputs[len(inputs) :])]
        try:
            return await process(block_fn, inputs, **rest)
        except gr.Error as error:
            message = redact_paths(error.message)
        except ConnectionError:
            message = "The client has left."
        except InvalidPathError:
            message = "That file was not uploaded. Upload it; with gradio_client, use `handle_file`."
        except Exception as error:
            message = to_api_error(error).message
        raise gr.Error(message, print_exception=False)

    async def cancel_event(event_id: str) -> None:
        tasks = [task for task in queue._asyncio_tasks if task.get_name().endswith(f">{event_id}") and task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)
        await unqueue(event_id)

    async def refuse_url(*args: Any, **options: Any) -> str:
        raise InputError("Files are not fetched from URLs. Upload the file itself.")

    vars(page)["process_api"] = process_api
    # Gradio would cancel all of a client's jobs on the endpoint, and tell it of only one.
    vars(routes)["cancel_tasks"], queue.remove_from_queue = lambda _: asyncio.sleep(0), cancel_event
    # It would download any input that looks like a file at a URL, whatever its size, before our code runs.
    processing_utils.async_ssrf_protected_download = refuse_url
    vars(routes)["secure_url_stream_response"] = refuse_url  # `/gradio_api/file=URL` would be an open proxy.
    vars(route_utils)["GradioUploadFile"] = _Upload
    vars(routes)["CustomCORSMiddleware"] = lambda app, **_: app  # it would answer before our guard does
    queue.ANALYTICS_MAX_EVENTS = 0  # after every event it would run pandas over the last 10,000
    queue.sleep_when_free = 0.005  # it polls, and takes the GIL each time


def cancel_on_reset(page: gr.Blocks) -> None:
    """Make `/reset`, which Gradio ignores, cancel its event. Call this after launch.

    If a job is cancelled before it has an event id, `gradio_client` sends `/cancel` with no id and submits the job
    anyway. It then sends `/reset` with the id, which is the only message that identifies the job.
    """
    queue = page._queue

    async def reset(body: ResetBody) -> dict[str, bool]:
        if event := queue.event_ids_to_events.get(body.event_id):
            await queue.remove_from_queue(body.event_id)
            if (messages := queue.pending_messages_per_session.get(event.session_hash)) is not None:
                messages.put_nowait(ProcessCompletedMessage(output={}, success=True, event_id=body.event_id))
        return {"success": True}

    page.app.router.routes.insert(0, APIRoute("/gradio_api/reset", reset, methods=["POST"]))


def forget_finished(page: gr.Blocks) -> None:
    """Gradio keeps a note of every session, cancelled event and file for ever."""
    queue = page._queue
    for session in set(queue.pending_event_ids_session) - set(queue.pending_messages_per_session):
        del queue.pending_event_ids_session[session]
    page.app.iterators_to_reset.intersection_update(queue.event_ids_to_events)
    for names in page.temp_file_sets:
        names.clear()
