"""The speech options of the HTTP, WebSocket and Wyoming APIs, and the mapping from OpenAI's voices to ours."""

from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel, Field, StrictBool

from tts.audio.formats import check_output, output_rate
from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.synthesis.request import MAX_TEMPERATURE, Request
from tts.web.context import RequestContext
from tts.web.events import SpeechTask

PCM_RATE = 24_000  # OpenAI's clients assume this rate for PCM, which has no header.
AUDIO_TOKENS_PER_SECOND = 20

# Each OpenAI voice maps to the first of these that the model has, or else to its default. TTS_VOICE_MAP overrides this.
OPENAI_VOICES = {
    "alloy": (),
    "marin": (),
    "ash": ("charles", "john"),
    "ballad": ("paul", "john"),
    "cedar": ("peter_yearsley", "john"),
    "echo": ("michael", "john"),
    "fable": ("stuart_bell", "john"),
    "onyx": ("george", "john"),
    "verse": ("bill_boerst", "john"),
    "coral": ("anna",),
    "nova": ("eve",),
    "sage": ("vera",),
    "shimmer": ("mary",),
}


class VoiceId(BaseModel):
    id: str


class SpeechOptions(BaseModel):
    """Unknown fields are ignored."""

    # Only the types are checked here. `Request` receives the fields that it shares by name, and checks their values.

    model: str | None = Field(default=None, description="One from /v1/models. OpenAI's names mean the default model.")
    voice: str | VoiceId | None = Field(default=None, description="One from /v1/audio/voices, or one of OpenAI's.")
    response_format: str | None = Field(default=None, description="mp3, opus, aac, m4a, flac, wav, pcm, mulaw or alaw")
    speed: float | None = Field(default=None, strict=True, description=f"{MIN_SPEED} to {MAX_SPEED}")
    seed: int | None = Field(default=None, strict=True, description="Makes the speech repeatable.")
    temperature: float | None = Field(default=None, strict=True, description=f"0 to {MAX_TEMPERATURE}")
    sample_rate: int | None = Field(default=None, description="The default is 24,000, or 8,000 for mulaw and alaw.")
    normalize: StrictBool = Field(default=True, description="Clean up the text, and read numbers and dates as words.")
    pronunciations: dict[str, str] | str | None = Field(default=None, description="Maps written forms to spoken ones.")
    instructions: str | None = Field(default=None, description="How to speak, if the model supports instructions.")
    language: str | None = Field(default=None, description="A code such as fr, or a name.")

    def validated(self) -> Self:
        """Check the values now, and return `self`. A socket receives its options before it has any text."""
        Request.of(dict(self) | {"text": "", "pronunciations": None})
        check_output("pcm", self.sample_rate)
        return self

    def to_task(
        self, context: RequestContext, text: str | Iterator[str], format: str, whole_file: bool = False
    ) -> SpeechTask:
        """Resolve the sample rate, the model and the voice. This reads the voices folder, so it blocks."""
        rate = output_rate(format, PCM_RATE, self.sample_rate)
        model = context.service.models.name_for_language(self.model, self.language)
        voice = _resolve_voice(context, model, self.voice.id if isinstance(self.voice, VoiceId) else self.voice)
        return SpeechTask(dict(self) | {"text": text, "model": model, "voice": voice}, format, rate, whole_file)


def estimate_usage(text: str, seconds: float) -> dict[str, int]:
    """Return plausible token counts for OpenAI's `usage` field, which some clients require."""
    words, audio_tokens = len(text.split()), round(seconds * AUDIO_TOKENS_PER_SECOND)
    return {"input_tokens": words, "output_tokens": audio_tokens, "total_tokens": words + audio_tokens}


def _resolve_voice(context: RequestContext, model: str, voice: str | None) -> str | None:
    catalogue = context.service.models.catalogue(model, context.built_in_only)
    mapped = context.service.settings.voice_map.get(voice or "")
    # For a restricted client, an entry that names a saved voice would reveal that name in the error.
    if mapped is not None and (not context.built_in_only or mapped in catalogue.presets()):
        return mapped
    if voice not in OPENAI_VOICES:
        return voice
    names = {each.name for each in catalogue.voices()}
    # A model for another language has only one native voice, which is its default.
    similar = OPENAI_VOICES[voice] if catalogue.model.default_language == "en" else ()
    return next((name for name in (voice, *similar) if name in names), None)
