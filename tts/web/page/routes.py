"""The routes that the page's scripts call. They are not a public API, and keep no state except private clones.

The page does not use Gradio's events. After one of them meets a broken connection, Gradio reloads the page.
"""

import asyncio
import base64
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Form, Request, Response, UploadFile
from fastapi.responses import FileResponse
from pydantic import Field

from tts.audio.captions import Mark, render_captions
from tts.audio.encode import save
from tts.audio.formats import check_output
from tts.audio.pcm import Samples
from tts.errors import DownloadError, ModelError, SpeechCancelledError
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.text_range import TextRange
from tts.text.pronunciations import parse_pronunciations, with_entry
from tts.web.context import RequestContext
from tts.web.middleware import PAGE_PATH, is_owner
from tts.web.page.choices import describe_choices
from tts.web.page.documents import IsCancelled, open_chapters, parse_upload
from tts.web.page.files import Folder
from tts.web.page.speech import PageSpeechResponse
from tts.web.voices import clone_voice, design_voice

log = logging.getLogger(__name__)
router = APIRouter(prefix=PAGE_PATH, include_in_schema=False)

PCM_BLOCK_BYTES = 2**20


class _PageContext(RequestContext):
    def load_model(self, model: object) -> Synthesizer:
        """Give the visitor a short error. The full one names files and settings, and is logged for the operator."""
        try:
            return super().load_model(model)
        except ModelError as error:
            log.warning("The model %s could not be loaded. %s", model, error)
            cause = "could not be downloaded" if isinstance(error, DownloadError) else "has missing or damaged files"
            raise ModelError(f"The model {model} {cause}. The server's log has the details.") from error


Seconds = Annotated[float, Field(gt=-1e9, lt=1e9, allow_inf_nan=False)]


@router.get("/choices")
def choices(request: Request) -> dict[str, Any]:
    return describe_choices(request.app.state.service.models) | {"makes_audiobooks": is_owner(request.scope)}


@router.post("/model")
async def load_model(request: Request, name: Annotated[str, Body(embed=True)]) -> None:
    with _PageContext.for_http(request, "model") as context:
        await context.run(context.load_model, name)


@router.post("/model_for")
def model_for(request: Request, language: Annotated[str, Body(embed=True, max_length=20)]) -> dict[str, str | None]:
    """Return the model that `auto` chooses for a language, or None if the server's own model was named."""
    models = request.app.state.service.models
    return {"name": models.name_for_language(None, language) if models.is_auto else None}


@router.post("/speak")
async def speak(
    request: Request,
    fields: Annotated[dict[str, Any], Body(alias="request")],
    first: Annotated[int, Body(ge=0)],
    last: Annotated[int, Body(ge=0)],
    index: Annotated[int | None, Body(ge=0, lt=2**31)] = None,
) -> Response:
    """Speak the sentences that overlap `text[first:last]`. `index` is that of their first segment, if it is known."""
    text_range = TextRange(first, last, index or 0, count_skipped=index is None)
    return PageSpeechResponse(_PageContext.for_http(request, "page"), fields, text_range)


@router.post("/document")
async def document(
    request: Request, folder: Folder, file: UploadFile, keep: Annotated[str, Form()] = ""
) -> dict[str, Any]:
    def parse(path: Path, is_cancelled: IsCancelled) -> dict[str, Any]:
        return open_chapters(path, keep.split(), is_cancelled, request.app.state.service.models)

    return await parse_upload(_PageContext.for_http(request, "document"), file, folder, parse)


@router.post("/pronunciations")
def pronunciations(
    text: Annotated[str, Body()], written: Annotated[str, Body()] = "", spoken: Annotated[str, Body()] = ""
) -> dict[str, Any]:
    """Return the list with one entry changed, if `written` is given, and all of its entries."""
    text = with_entry(text, written, spoken) if written else text
    return {"text": text, "entries": parse_pronunciations(text)}


@router.post("/clone")
async def clone(
    request: Request,
    clip: UploadFile,
    model: Annotated[str, Form()],
    consent: Annotated[bool, Form()] = False,
    transcript: Annotated[str, Form()] = "",
) -> dict[str, Any]:
    voice = await clone_voice(_PageContext.for_http(request, "clone"), await clip.read(), consent, model, transcript)
    return {"name": voice.name, "notice": voice.notice}


@router.post("/forget")
def forget(request: Request, names: Annotated[list[str], Body(embed=True)]) -> None:
    """Delete private clones. Their names cannot be guessed, so whoever knows one may delete it."""
    for name in names:
        request.app.state.service.models.cache.forget_clone(name)


@router.post("/design")
async def design(request: Request, folder: Folder, fields: Annotated[dict[str, Any], Body()]) -> dict[str, Any]:
    arguments = map(fields.get, ("description", "language", "seed", "model"))
    voice, clip, paths = await design_voice(_PageContext.for_http(request, "design"), folder, *arguments)
    sample, file = (base64.b64encode(path.read_bytes()).decode() for path in paths)
    return {"name": voice.name, "transcript": clip.transcript, "sample": sample, "file": file}


@router.post("/encode")
async def encode(
    request: Request, folder: Folder, source_rate: int, format: str, sample_rate: int | None = None
) -> Response:
    """Convert a body of 16-bit PCM. The browser holds the audio, so no download depends on a file that we keep."""
    check_output("pcm", source_rate)
    check_output(format, sample_rate)
    with tempfile.TemporaryFile() as spool:
        async for data in request.stream():  # This comes before admission, so that a slow upload holds no slot.
            await asyncio.to_thread(spool.write, data)
        spool.seek(0)
        with _PageContext.for_http(request, "download") as context:
            await context.run(save, _read_pcm(spool, context), folder / "speech", source_rate, format, sample_rate)
    return FileResponse(folder / "speech")


@router.post("/captions")
def captions(format: str, marks: list[tuple[str, Seconds, Seconds, int, int, int]]) -> Response:
    return Response("".join(render_captions((Mark(*mark) for mark in marks), format)), media_type="text/plain")


def _read_pcm(file: IO[bytes], context: RequestContext) -> Iterator[Samples]:
    while block := file.read(PCM_BLOCK_BYTES):
        if context.cancelled:
            raise SpeechCancelledError("The conversion was stopped before it was complete. Try again.")
        yield np.frombuffer(block, "<i2", len(block) // 2) / np.float32(32767)
