"""Converts between text, IPA and the phoneme ids of Piper's voices."""

import functools
from collections.abc import Sequence

from tts.models.mini.config import SYMBOLS
from tts.models.phonemes import alignment, phonemize

PAD, START, END, SPACE = 0, 1, 2, 3


def phoneme_ids(text: str) -> list[int]:
    """Return the phoneme ids for `text`, between START and END."""
    ids = _ids_by_symbol()
    return [START, *(ids[symbol] for symbol in phonemize(text) if symbol in ids), END]


def ipa_of(ids: Sequence[int]) -> str:
    """Return the IPA symbols for `ids`, without START and END."""
    symbols = {number: symbol for symbol, number in _ids_by_symbol().items()}
    return "".join(symbols[number] for number in ids if number not in (START, END))


def word_starts(words: Sequence[str], phonemes: Sequence[int]) -> list[int]:
    """Return the index in `phonemes` at which each word starts, and then the end of the last word."""
    alone = [[*phoneme_ids(word)[1:-1], SPACE] if word else [] for word in words]
    return [1 + index for index in alignment.word_starts(alone, phonemes[1:-1])]


@functools.cache
def _ids_by_symbol() -> dict[str, int]:
    from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP  # Piper imports onnxruntime, which is slow.

    return {symbol: ids[0] for symbol, ids in DEFAULT_PHONEME_ID_MAP.items() if ids[0] < SYMBOLS}
