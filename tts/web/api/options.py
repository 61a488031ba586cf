"""The options that every route takes, how OpenAI's names map to ours, and the audio that they ask for."""

from collections.abc import Generator, Iterator
from typing import Self

from pydantic import BaseModel, Field, StrictBool

from tts.audio.encode import Encoder
from tts.audio.formats import output_rate
from tts.audio.tempo import MAX_SPEED, MIN_SPEED
from tts.synthesis.request import MAX_TEMPERATURE, Request
from tts.web.api.parts import Part, parts_of, parts_of_file
from tts.web.context import RequestContext

PCM_RATE = 24_000  # clients assume it of headerless pcm
AUDIO_TOKENS_PER_SECOND = 20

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
    """Fields that we do not know are ignored."""

    # Only the types are checked here. A field with the name of one of `Request`'s goes to it.

    model: str | None = Field(
        default=None, description="One from /v1/models. OpenAI's model names mean the server's default."
    )
    voice: str | VoiceId | None = Field(default=None, description="One from /v1/audio/voices, or one of OpenAI's.")
    response_format: str | None = Field(default=None, description="mp3, opus, aac, m4a, flac, wav, pcm, mulaw or alaw")
    speed: float | None = Field(default=None, strict=True, description=f"{MIN_SPEED} to {MAX_SPEED}")
    seed: int | None = Field(default=None, strict=True, description="The same seed gives the same speech.")
    temperature: float | None = Field(default=None, strict=True, description=f"0 to {MAX_TEMPERATURE}")
    sample_rate: int | None = Field(default=None, description="By default 24,000; for mulaw and alaw 8,000.")
    normalize: StrictBool = Field(default=True, description="Clean up the text, and read numbers and dates as words.")
    pronunciations: dict[str, str] | str | None = Field(default=None, description="From written forms to spoken ones.")
    instructions: str | None = Field(default=None, description="How to speak, for a model that can be told.")
    language: str | None = Field(default=None, description="A code such as fr, or a name.")

    def checked(self) -> Self:
        """For a socket, whose options come before its text."""
        Request.of(dict(self) | {"text": "", "pronunciations": None})
        self.rate_for("pcm")
        return self

    def rate_for(self, format: str) -> int:
        """Refuses a format or a rate that cannot be had."""
        return output_rate(format, PCM_RATE, self.sample_rate)

    def audio(
        self, ticket: RequestContext, text: str | Iterator[str], format: str, as_file: bool = False
    ) -> Generator[Part, None, None]:
        """For `ticket.each`. The first part comes only with the first audio, so an error can still get a status.

        With `as_file`, it comes only when all the speech is made, and the header states the length.
        """
        rate, model = self.rate_for(format), ticket.service.models.name_of(self.model)
        voice = _our_voice(ticket, model, self.voice.id if isinstance(self.voice, VoiceId) else self.voice)
        chunks = ticket.start(dict(self) | {"text": text, "model": model, "voice": voice}, retry=as_file)
        if as_file:
            yield from parts_of_file(chunks, format, ticket.speech.sample_rate, rate)
        else:
            yield from parts_of(chunks, Encoder(format, ticket.speech.sample_rate, rate))


def usage_of(text: str, seconds: float) -> dict[str, int]:
    """Some clients insist on it."""
    given, made = len(text.split()), round(seconds * AUDIO_TOKENS_PER_SECOND)
    return {"input_tokens": given, "output_tokens": made, "total_tokens": given + made}


def _our_voice(ticket: RequestContext, model: str, voice: str | None) -> str | None:
    catalogue = ticket.service.models.catalogue(model, ticket.built_in_only)
    mapped = ticket.service.settings.voice_map.get(voice or "")
    # An entry that names a saved voice would reveal that name in the error.
    if mapped is not None and (not ticket.built_in_only or mapped in catalogue.presets()):
        return mapped
    if voice not in OPENAI_VOICES:
        return voice
    names = {each.name for each in catalogue.voices()}
    likes = OPENAI_VOICES[voice] if catalogue.model.language == "en" else ()  # the others have one native voice
    return next((name for name in (voice, *likes) if name in names), None)
