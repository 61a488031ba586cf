"""The text front end: written text in, sentences to speak out. No torch."""

from tts.text.options import LANGUAGES, TextOptions
from tts.text.reader import read, read_stream, warm_up
from tts.text.scan.source import FLUSH
from tts.text.scan.tags import voices_named
from tts.text.script import Ending, Pause, Sentence, Word

__all__ = [
    "FLUSH",
    "LANGUAGES",
    "Ending",
    "Pause",
    "Sentence",
    "TextOptions",
    "Word",
    "read",
    "read_stream",
    "voices_named",
    "warm_up",
]
