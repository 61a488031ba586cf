"""What the page asks of the server. These routes are no public API, and keep nothing for a visit but its clones.

The page sends no Gradio event: after one that meets a broken connection, Gradio sends no other, and reloads the page.
"""

import asyncio
import base64
import shutil
import tempfile
from collections.abc import Coroutine, Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import APIRouter, Body, Depends, FastAPI, Form, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tts.audio.captions import Mark, render_captions
from tts.audio.encode import save
from tts.audio.formats import check_output
from tts.errors import InputError, ShiftvoiceError
from tts.files import safe_name
from tts.synthesis.text_range import TextRange
from tts.voices.library import NO_CONSENT
from tts.web.context import RequestContext, until_first
from tts.web.errors import to_api_error
from tts.web.middleware import PAGE_PATH
from tts.web.page.choices import choices_of, load_model
from tts.web.page.documents import open_chapters
from tts.web.page.files import scratch_folder
from tts.web.page.gradio_api import design_files, design_voice
from tts.web.page.speech import StretchResponse
from tts.web.service import Service
from tts.web.streaming import hang_up

PCM_BLOCK = 2**20

Result = TypeVar("Result")

router = APIRouter(prefix=PAGE_PATH)


async def _service(request: Request) -> Service:
    return request.app.state.service


def _folder() -> Iterator[Path]:
    """For one request's files. It goes once the reply has been sent."""
    with scratch_folder() as folder:
        yield folder


Serving = Annotated[Service, Depends(_service)]
Folder = Annotated[Path, Depends(_folder)]
Seconds = Annotated[float, Field(gt=-1e9, lt=1e9, allow_inf_nan=False)]


def build_routes(service: Service) -> FastAPI:
    async def answer(request: Request, error: Exception) -> Response:
        return to_api_error(error).response()

    routes = FastAPI(openapi_url=None, redirect_slashes=False)
    routes.state.service = service
    for kind in (RequestValidationError, HTTPException, ShiftvoiceError, OSError):
        routes.add_exception_handler(kind, answer)
    routes.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))
    routes.include_router(router)
    return routes


@router.get("/choices")
def choices(service: Serving) -> dict[str, Any]:
    return choices_of(service.models)


@router.post("/model")
async def model(service: Serving, name: Annotated[str, Body(embed=True)]) -> None:
    with RequestContext(service, "model") as ticket:
        await ticket.run(load_model, ticket, name)


@router.post("/speak")
async def speak(
    service: Serving,
    request: Annotated[dict[str, Any], Body()],
    first: Annotated[int, Body(ge=0)],
    last: Annotated[int, Body(ge=0)],
    index: Annotated[int | None, Body(ge=0, lt=2**31)] = None,
) -> Response:
    return StretchResponse(service, request, TextRange(first, last, index or 0, count_skipped=index is None))


@router.post("/document")
async def document(
    request: Request, service: Serving, folder: Folder, file: UploadFile, keep: Annotated[str, Form()] = ""
) -> dict[str, Any]:
    def read() -> dict[str, Any]:
        name = PureWindowsPath(file.filename or "")  # This kind splits at both slashes and backslashes.
        suffix = f".{safe_name(name.suffix[:10])}" if name.suffix else ""
        with (path := folder / (safe_name(name.stem) + suffix)).open("wb") as copy:
            shutil.copyfileobj(file.file, copy)
        return open_chapters(path, keep.split(), lambda: ticket.cancelled, service.models)

    with RequestContext(service, "document") as ticket:
        return await _while_present(request, ticket.run(read))


@router.post("/clone")
async def clone(
    service: Serving,
    clip: UploadFile,
    model: Annotated[str, Form()],
    consent: Annotated[bool, Form()] = False,
    transcript: Annotated[str, Form()] = "",
) -> dict[str, Any]:
    if not consent:
        raise InputError(NO_CONSENT)
    with RequestContext(service, "clone") as ticket:
        await ticket.run(load_model, ticket, service.models.cloner_of(model))
        voice = await ticket.clone(model, await clip.read(), transcript)
    return {"name": voice.name, "notice": voice.notice}


@router.post("/forget")
def forget(service: Serving, names: Annotated[list[str], Body(embed=True)]) -> None:
    """Delete unsaved clones. Their names cannot be guessed, so whoever knows one may delete it."""
    for name in names:
        service.models.forget_clone(name)


@router.post("/design")
async def design(
    request: Request, service: Serving, folder: Folder, given: Annotated[dict[str, Any], Body()]
) -> dict[str, Any]:
    asked = map(given.get, ("description", "language", "seed", "model"))
    voice, clip = await _while_present(request, design_voice(service, *asked))
    sample, file = (base64.b64encode(path.read_bytes()).decode() for path in design_files(clip, folder))
    return {"name": voice.name, "transcript": clip.transcript, "sample": sample, "file": file}


@router.post("/encode")
async def encode(
    request: Request, service: Serving, folder: Folder, source_rate: int, format: str, sample_rate: int | None = None
) -> Response:
    """The body is 16-bit PCM. The browser holds what was made, so no download depends on a file that we keep."""
    check_output("pcm", source_rate)
    check_output(format, sample_rate)
    with tempfile.TemporaryFile() as spool:
        async for data in request.stream():  # Before admission, so that a slow upload holds no slot.
            await asyncio.to_thread(spool.write, data)
        spool.seek(0)
        with RequestContext(service, "download") as ticket:
            blocks = iter(lambda: b"" if ticket.cancelled else spool.read(PCM_BLOCK), b"")
            samples = (np.frombuffer(block, "<i2", len(block) // 2) / np.float32(32767) for block in blocks)
            saving = ticket.run(save, samples, folder / "speech", source_rate, format, sample_rate)
            await _while_present(request, saving)
    return FileResponse(folder / "speech")


@router.post("/captions")
def captions(format: str, marks: list[tuple[str, Seconds, Seconds, int, int, int]]) -> Response:
    return Response("".join(render_captions((Mark(*mark) for mark in marks), format)), media_type="text/plain")


async def _while_present(request: Request, work: Coroutine[Any, Any, Result]) -> Result:
    """Call this once the body has been read."""
    results = []

    async def run() -> None:
        results.append(await work)

    await until_first(run(), hang_up(request.receive))
    if not results:
        raise HTTPException(400, "The client has left.")
    return results[0]
