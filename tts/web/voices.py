"""Voice cloning and voice design, for the HTTP API, the Gradio API and the page."""

from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from tts.audio.clips import Clip
from tts.audio.encode import save
from tts.errors import InputError
from tts.synthesis.design import check_description, clip_of, design_request
from tts.voices.library import NO_CONSENT, check_name
from tts.voices.manifests import Voice
from tts.voices.saved import SUFFIX, SavedVoice, write_voice
from tts.web.context import RequestContext
from tts.web.events import start_speech


async def clone_voice(
    context: RequestContext,
    clip: bytes | Path,
    consent: object,
    model: object,
    transcript: str | None,
    name: str | None = None,
) -> Voice:
    """Make a voice from a recording.

    Args:
        context: A context that has not been entered.
        clip: The contents or the path of an audio file.
        consent: Must be True, which states that the speaker has agreed.
        model: The model that will speak. If it cannot clone, its cloning variant is used.
        transcript: The words in the clip.
        name: The name to save the voice under. Without one, the voice is private and is kept only in memory.

    Raises:
        InputError: Consent is missing, or the name, the model or the clip is unusable.
        HTTPException: The name is taken (409).
    """
    if consent is not True:
        raise InputError(f"{NO_CONSENT} Send consent=true.", "consent")
    models, reserved = context.service.models, context.service.reserved_voice_names
    if name is not None:
        check_name(name)
        if name in reserved or name in models.catalogue().files():
            message = f"The voice {name!r} exists. Delete it first, or choose another name."
            raise HTTPException(409, message, {"x-should-retry": "false"})  # OpenAI's SDK retries a 409 by default.
    with context:
        if name is not None:
            reserved.add(name)
        try:
            return await context.run(
                lambda: context.load_model(models.cloning_model(model)).clone(clip, name, transcript)
            )
        finally:
            reserved.discard(name or "")


async def design_voice(
    context: RequestContext, folder: Path, description: Any, language: Any, seed: Any, model: object
) -> tuple[Voice, Clip, tuple[Path, Path]]:
    """Make a private voice from a description. The last four arguments are the client's, and are validated here.

    Returns:
        The voice, the clip that defines it, and two new files in `folder`: the clip as WAV, and the `.voice` file.
    """
    models, sample, voice_file = context.service.models, folder / "sample.wav", folder / f"designed{SUFFIX}"

    def design() -> tuple[Voice, Clip, tuple[Path, Path]]:
        check_description(description)
        designer = models.design_model(model)
        request = design_request(design_model := models.catalogue(designer).model, description, language, seed)
        library = context.load_model(models.cloning_model(model)).library
        library.check_can_keep(None)
        clip = clip_of(design_model, request, start_speech(context, vars(request) | {"model": designer}))
        save([clip.samples], sample, clip.sample_rate)
        write_voice(voice_file, SavedVoice.of(clip))
        return library.keep(clip), clip, (sample, voice_file)

    with context:
        return await context.run(design)
