"""Shiftvoice: streaming text-to-speech from a compiled autoregressive model."""

from tts.errors import InputError, ModelError, ShiftvoiceError, SynthesisError
from tts.synthesis.speech import Audio, Chunk, Speech
from tts.synthesis.synthesizer import Synthesizer, load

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
