"""Shiftvoice: streaming text-to-speech from a compiled autoregressive model."""

from tts import telemetry
from tts.books import make_audiobook
from tts.errors import InputError, ModelError, ShiftvoiceError, SpeechCancelledError, SynthesisError
from tts.synthesis.results import Audio, Chunk
from tts.synthesis.speech import Speech
from tts.synthesis.synthesizer import Synthesizer, load
from tts.synthesis.transcript import Transcript
from tts.text import FLUSH
from tts.version import __version__

__all__ = [
    "FLUSH",
    "Audio",
    "Chunk",
    "InputError",
    "ModelError",
    "ShiftvoiceError",
    "Speech",
    "SpeechCancelledError",
    "SynthesisError",
    "Synthesizer",
    "Transcript",
    "__version__",
    "load",
    "make_audiobook",
]

telemetry.disable_by_default()
