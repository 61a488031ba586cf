"""Text to the phoneme ids that Piper's voices use, by way of eSpeak NG."""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from tts.models.mini.config import SAMPLE_RATE, SYMBOLS

PAD, START, END, SPACE = 0, 1, 2, 3

Clauses = list[tuple[str, str, bool]]  # the phonemes, the closing mark, and whether a sentence ends


def without_spare_references(read: Callable[[str], Clauses]) -> Callable[[str], Clauses]:
    """Piper's C bridge never gives up its own reference to a clause, which costs 2.6 MB for an hour of speech.

    The count is compared with a sound list's, so that a Piper without the leak is left alone.
    """

    def mended(text: str) -> Clauses:
        clauses, sound = read(text), [(text, "", False)]
        for index in range(len(clauses)):
            if sys.getrefcount(clauses[index]) == sys.getrefcount(sound[0]) + 1:
                ctypes.pythonapi.Py_DecRef(ctypes.py_object(clauses[index]))
        return clauses

    return mended


@functools.cache
def _reader() -> Any:
    """eSpeak keeps global state, and starting it a second time crashes the process later.

    Going through a voice shares Piper's one instance, and its lock, with any other user of Piper.
    """
    # Piper loads onnxruntime, which only mini's users should pay for.
    from piper import PhonemeType, PiperConfig, PiperVoice, espeakbridge
    from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

    bridge: Any = espeakbridge
    # Piper sets the voice again for each text, and eSpeak leaks over a kilobyte each time.
    bridge.set_voice = functools.lru_cache(1)(bridge.set_voice)
    bridge.get_phonemes = without_spare_references(bridge.get_phonemes)
    known = {symbol: ids for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if ids[0] < SYMBOLS}
    no_session: Any = None
    return PiperVoice(no_session, PiperConfig(SYMBOLS, 1, SAMPLE_RATE, "en", known, PhonemeType.ESPEAK))


def phoneme_ids(text: str) -> list[int]:
    """The ids for `text`, between START and END."""
    sentences = _reader().phonemize(text.replace("[", "[ ") if "[[" in text else text)  # [[...]] would be raw phonemes
    symbols = " ".join("".join(sentence) for sentence in sentences)
    ids = _reader().config.phoneme_id_map
    return [START, *(ids[symbol][0] for symbol in symbols if symbol in ids), END]
