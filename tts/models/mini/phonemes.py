"""Text to the phoneme ids that Piper's voices use, by way of eSpeak NG."""

import functools
from typing import Any

from tts.models.mini.config import SAMPLE_RATE, SYMBOLS

PAD, START, END, SPACE = 0, 1, 2, 3


@functools.cache
def _reader() -> Any:
    """eSpeak keeps global state, and starting it a second time crashes the process later.

    Going through a voice shares Piper's one instance, and its lock, with any other user of Piper.
    """
    # Piper loads onnxruntime, which only mini's users should pay for.
    from piper import PhonemeType, PiperConfig, PiperVoice, espeakbridge
    from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP

    # Piper sets the voice again for each text, and eSpeak leaks over a kilobyte each time.
    espeakbridge.set_voice = functools.lru_cache(1)(espeakbridge.set_voice)
    known = {symbol: ids for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if ids[0] < SYMBOLS}
    no_session: Any = None
    return PiperVoice(no_session, PiperConfig(SYMBOLS, 1, SAMPLE_RATE, "en", known, PhonemeType.ESPEAK))


def phoneme_ids(text: str) -> list[int]:
    """The ids for `text`, between START and END."""
    sentences = _reader().phonemize(text.replace("[", "[ ") if "[[" in text else text)  # [[...]] would be raw phonemes
    symbols = " ".join("".join(sentence) for sentence in sentences)
    ids = _reader().config.phoneme_id_map
    return [START, *(ids[symbol][0] for symbol in symbols if symbol in ids), END]
