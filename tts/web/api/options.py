"""The options that every route takes, and how OpenAI's names map to ours."""

from collections.abc import Iterator

from pydantic import BaseModel, Field, StrictBool

from tts.audio.formats import MAX_RATE, MIN_RATE
from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.models.registry import FAMILIES
from tts.synthesis.planning import MAX_TEMPERATURE
from tts.web.call import Ask
from tts.web.service import Service

PCM_RATE = 24_000  # clients assume it of headerless pcm

# Each OpenAI voice takes the first of these that the model has. TTS_VOICE_MAP overrides it.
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
    """Fields that we do not know, such as `instructions`, are ignored."""

    model: str | None = Field(
        default=None, description="One from /v1/models. Any other name means the server's default."
    )
    voice: str | VoiceId | None = Field(default=None, description="One from /v1/audio/voices, or one of OpenAI's.")
    response_format: str | None = Field(default=None, description="mp3, opus, aac, flac, wav, pcm or mulaw")
    speed: float | None = Field(default=None, ge=MIN_SPEED, le=MAX_SPEED, strict=True)
    seed: int | None = Field(default=None, ge=0, strict=True, description="The same seed gives the same speech.")
    temperature: float | None = Field(default=None, ge=0, le=MAX_TEMPERATURE, strict=True)
    sample_rate: int | None = Field(
        default=None, ge=MIN_RATE, le=MAX_RATE, description="By default 24,000; for mulaw 8,000."
    )
    normalize: StrictBool = Field(default=True, description="Clean up the text, and read numbers and dates as words.")
    pronunciations: dict[str, str] | str | None = Field(default=None, description="From written forms to spoken ones.")

    def rate_for(self, format: str) -> int | None:
        return self.sample_rate or (None if format == "mulaw" else PCM_RATE)

    def ask(self, service: Service, text: str | Iterator[str]) -> Ask:
        is_ours = self.model is not None and (
            self.model in service.models.names or self.model.partition(":")[0] in FAMILIES
        )
        model = self.model if is_ours else None
        voice = self.voice.id if isinstance(self.voice, VoiceId) else self.voice
        return Ask(
            text, _our_voice(service, model, voice), self.seed, model,
            self.speed, self.temperature, self.normalize, self.pronunciations,
        )  # fmt: skip


def _our_voice(service: Service, model: str | None, voice: str | None) -> str | None:
    if voice is not None and voice in service.settings.voice_map:
        return service.settings.voice_map[voice]
    if voice not in OPENAI_VOICES:
        return voice
    catalogue = service.models.catalogue(model)
    names = {each.name for each in catalogue.voices()}
    likes = OPENAI_VOICES[voice] if catalogue.model.language == "en" else ()  # the others have one native voice
    return next((name for name in (voice, *likes) if name in names), None)
