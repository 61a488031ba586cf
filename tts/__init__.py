"""Shiftvoice: streaming text-to-speech from a compiled autoregressive model."""

from tts.errors import InputError, ModelError, ShiftvoiceError, SynthesisError
from tts.speech import Audio, Chunk, Speech
from tts.synthesizer import Synthesizer, load

__all__ = [
    "Audio",
    "Chunk",
    "InputError",
    "ModelError",
    "ShiftvoiceError",
    "Speech",
    "SynthesisError",
    "Synthesizer",
    "load",
]
