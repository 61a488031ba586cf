"""Text to the phoneme ids that Piper's voices use, by way of eSpeak NG."""

from typing import Any

from piper import PhonemeType, PiperConfig, PiperVoice
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

from tts.models.mini.config import SAMPLE_RATE, SYMBOLS

PAD, START, END, SPACE = 0, 1, 2, 3

_IDS = {symbol: ids[0] for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if ids[0] < SYMBOLS}
_NO_SESSION: Any = None
# eSpeak keeps global state, and starting it a second time crashes the process later. Going through a voice
# shares Piper's one instance, and its lock, with any other user of Piper.
_READER = PiperVoice(
    _NO_SESSION, PiperConfig(SYMBOLS, 1, SAMPLE_RATE, "en", DEFAULT_PHONEME_ID_MAP, PhonemeType.ESPEAK)
)


def phoneme_ids(text: str) -> list[int]:
    """The ids for `text`, between START and END."""
    sentences = _READER.phonemize(text.replace("[", "[ ") if "[[" in text else text)  # [[...]] would be raw phonemes
    symbols = " ".join("".join(sentence) for sentence in sentences)
    return [START, *(_IDS[symbol] for symbol in symbols if symbol in _IDS), END]
