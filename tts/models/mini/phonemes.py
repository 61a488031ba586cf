"""Text to the phoneme ids that Piper's voices use, by way of eSpeak NG."""

import functools
import threading

from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from piper.phonemize_espeak import EspeakPhonemizer

from tts.models.mini.config import SYMBOLS

PAD, START, END, SPACE = 0, 1, 2, 3

_IDS = {symbol: ids[0] for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if ids[0] < SYMBOLS}

_espeak_lock = threading.Lock()  # eSpeak NG keeps global state


@functools.cache
def _espeak() -> EspeakPhonemizer:
    return EspeakPhonemizer()


def phoneme_ids(text: str) -> list[int]:
    """The ids for `text`, between START and END."""
    with _espeak_lock:
        sentences = _espeak().phonemize("en", text)
    symbols = " ".join("".join(sentence) for sentence in sentences)
    return [START, *(_IDS[symbol] for symbol in symbols if symbol in _IDS), END]
