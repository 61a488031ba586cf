"""`/v1/audio/voices`: list the voices, and add or delete saved ones. The guard decides who may change them."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, UploadFile
from starlette.exceptions import HTTPException

from tts.errors import InputError
from tts.voices.library import NO_CONSENT, check_name
from tts.web.context import RequestContext
from tts.web.errors import ErrorBody
from tts.web.middleware import VOICES_PATH, has_key, is_limited_to_built_in_voices
from tts.web.request_log import log_request
from tts.web.service import Service

router = APIRouter(responses={"default": {"model": ErrorBody, "description": "An error"}})

_being_added: set[str] = set()


@router.get(VOICES_PATH)
async def list_voices(request: Request, model: str | None = None) -> dict[str, Any]:
    """A model's voices, the default first. Saved ones need the API key, unless `TTS_LIST_SAVED_VOICES` is set."""
    service: Service = request.app.state.service
    all_of_them = service.settings.list_saved_voices or has_key(request.scope, service.settings.api_key)
    built_in_only = not all_of_them or is_limited_to_built_in_voices(request.scope)
    voices = service.models.catalogue(model, built_in_only).voices()
    return {"voices": [voice.listing() for voice in voices]}


@router.post(VOICES_PATH)
async def add_voice(
    request: Request,
    name: Annotated[str, Form()],
    audio_sample: UploadFile,
    consent: Annotated[str, Form(description="`true`: the speaker has agreed to this use of their voice.")] = "",
    transcript: Annotated[str | None, Form(description="The clip's words.")] = None,
    model: Annotated[str | None, Form()] = None,
) -> dict[str, Any]:
    """Save a voice from a clip of 1 to 30 s, for all who use this server."""
    service: Service = request.app.state.service
    if consent.lower() != "true":
        raise InputError(f"{NO_CONSENT} Send consent=true.", "consent")
    check_name(name)
    if name in _being_added or name in service.models.catalogue().files():
        message = f"The voice {name!r} exists. Delete it first, or choose another name."
        raise HTTPException(409, message, {"x-should-retry": "false"})  # OpenAI's SDK would try again

    _being_added.add(name)
    try:
        with RequestContext(service, "clone") as ticket:
            voice = await ticket.clone(model, await audio_sample.read(), transcript, name)
    finally:
        _being_added.discard(name)
    facts = {"object": "audio.voice", "type": "audio_sample", "created_at": int(time.time())}
    return {"id": name, "name": name, **facts, "notice": voice.notice}


@router.delete(VOICES_PATH + "/{name}")
async def delete_voice(request: Request, name: str) -> dict[str, Any]:
    """Delete a saved voice. Speech that is using it goes on."""
    if not request.app.state.service.models.catalogue().delete(name):
        raise HTTPException(404, f"There is no saved voice {name!r:.60}.")
    log_request("delete_voice", "done")
    return {"id": name, "object": "audio.voice.deleted", "deleted": True}
