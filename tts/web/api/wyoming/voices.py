"""The voices as Wyoming has them. It knows no models, so a voice of another language's model is named `model/voice`."""

from pathlib import Path

from wyoming.info import Attribution, Info, TtsProgram, TtsVoice
from wyoming.tts import SynthesizeVoice

from tts.settings import Settings
from tts.text import LANGUAGES
from tts.version import __version__
from tts.web.api.options import SpeechOptions
from tts.web.service import Service


def built_in_only(settings: Settings) -> bool:
    """Wyoming has no authentication, so it must not give away the saved voices that a key protects."""
    return bool(settings.api_key) and not settings.wyoming_saved_voices


def describe(service: Service) -> Info:
    """Those of the default model, and of its relatives for the languages that it lacks."""
    models, default = service.models, service.default.model
    relatives = (
        default.variant_for(language) for language in LANGUAGES if language not in default.capabilities.languages
    )
    others = [name for relative in relatives if relative and (name := Path(relative).name) in models.names]
    voices = []
    for model in dict.fromkeys([None, *others]):
        catalogue = models.catalogue(model, built_in_only(service.settings))
        voices += [
            TtsVoice(
                name=f"{model}/{voice.name}" if model else voice.name,
                attribution=Attribution(voice.credit, voice.source),
                installed=True,
                description=voice.label,
                version=None,
                languages=list(catalogue.model.capabilities.languages),
            )
            for voice in catalogue.voices()
        ]
    about = "Streaming text-to-speech"
    return Info(tts=[TtsProgram("shiftvoice", Attribution("Shiftvoice", ""), True, about, __version__, voices, True)])


def options_for(voice: SynthesizeVoice | None) -> SpeechOptions:
    name, language = (voice.name, voice.language) if voice else (None, None)
    model, _, name = name.rpartition("/") if isinstance(name, str) else (None, "", name)
    return SpeechOptions(model=model or None, voice=name, language=language, response_format="pcm").checked()
