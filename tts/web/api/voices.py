"""`/v1/audio/voices`: list the voices, and add or delete saved ones. `AccessMiddleware` decides who may change them."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, UploadFile
from starlette.exceptions import HTTPException

from tts.web.context import RequestContext
from tts.web.errors import ErrorBody
from tts.web.metrics import log_request
from tts.web.middleware import VOICES_PATH, has_key, is_limited_to_built_in_voices
from tts.web.voices import clone_voice

router = APIRouter(responses={"default": {"model": ErrorBody, "description": "An error"}})


@router.get(VOICES_PATH)
def list_voices(request: Request, model: str | None = None) -> dict[str, Any]:
    """List a model's voices, default first. Saved voices need the API key, unless `TTS_LIST_SAVED_VOICES` is set."""
    service = request.app.state.service
    may_list_saved = service.settings.list_saved_voices or has_key(request.scope, service.settings.api_key)
    built_in_only = not may_list_saved or is_limited_to_built_in_voices(request.scope)
    return {"voices": [voice.listing() for voice in service.models.catalogue(model, built_in_only).voices()]}


@router.post(VOICES_PATH)
async def add_voice(
    request: Request,
    name: Annotated[str, Form()],
    audio_sample: UploadFile,
    consent: Annotated[str, Form(description="`true` states that the speaker has agreed to this use.")] = "",
    transcript: Annotated[str | None, Form(description="The words in the clip.")] = None,
    model: Annotated[str | None, Form()] = None,
) -> dict[str, Any]:
    """Save a voice from a clip of 1 to 30 s. Every client of this server can then use it."""
    # A disconnect is ignored, because cloning cannot be interrupted and the name must stay reserved until it ends.
    context, clip = RequestContext(request.app.state.service, "clone"), await audio_sample.read()
    voice = await clone_voice(context, clip, consent.lower() == "true", model, transcript, name)
    fields = {"object": "audio.voice", "type": "audio_sample", "created_at": int(time.time())}
    return {"id": name, "name": name, **fields, "notice": voice.notice}


@router.delete(VOICES_PATH + "/{name}")
async def delete_voice(request: Request, name: str) -> dict[str, Any]:
    """Delete a saved voice. Requests that are already using it continue."""
    if not request.app.state.service.models.catalogue().delete(name):
        raise HTTPException(404, f"There is no saved voice {name!r:.60}.")
    log_request("delete_voice", "done")
    return {"id": name, "object": "audio.voice.deleted", "deleted": True}
