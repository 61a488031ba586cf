"""Calls the eSpeak NG library that `piper-tts` ships, through its C API.

Piper's own Python bridge leaks every clause that it returns, and loads the voice again for every text, which leaks too.
"""

import ctypes
import functools
import re
import unicodedata
from collections.abc import Iterator

from tts.models.phonemes.locks import fork_safe_lock

BRITISH_ENGLISH = "en"
UTF8_INPUT, IPA_OUTPUT = 1, 2
VOWELS = "aeiouæɐɑɒɔəɚɛɜɪʊʌ"

# A clause's terminator packs a pause length, an intonation and a clause type. See eSpeak's translate.h.
TERMINATOR_MASK = 0xFFFFF
SENTENCE_END = 0x80000
MARKS = {0x80028: ".", 0x82028: "?", 0x8302D: "!", 0x41014: ",", 0x4001E: ":", 0x4101E: ";"}

_LOCK = fork_safe_lock()  # Taken around Piper's lock, so that no fork happens while we hold that one.
_identifiers: dict[str, bytes] = {}  # What eSpeak reports as its current voice, by the name that selected it.
_LANGUAGE_SWITCH = re.compile(r"\([^)]+\)")


class _Voice(ctypes.Structure):
    """The first fields of `espeak_VOICE`."""

    _fields_ = (("name", ctypes.c_char_p), ("languages", ctypes.c_char_p), ("identifier", ctypes.c_char_p))


def to_ipa(text: str, voice: str = BRITISH_ENGLISH) -> str:
    """Return eSpeak's IPA for `text`, with the punctuation that ends each clause. Thread-safe.

    Raises:
        ValueError: eSpeak has no such voice.
    """
    sentences = [""]
    clauses = _clauses(text, voice)
    for number, (phonemes, terminator) in enumerate(clauses, 1):
        mark = MARKS.get(terminator, "")
        if terminator & SENTENCE_END:
            sentences[-1] += phonemes + mark
            sentences.append("")
            continue
        if phonemes and not mark and any(later for later, _ in clauses[number:]):
            mark = ","  # Piper's voices have no symbol for an ellipsis, and a comma gives a similar pause.
        sentences[-1] += f"{phonemes}{mark} " if mark else phonemes
    return unicodedata.normalize("NFD", " ".join(filter(None, sentences)))


def possessive_ending(ipa: str) -> str:
    """Return the sound of "'s" after an English word."""
    return "ɪz" if ipa[-1] in "szʃʒ" else "s" if ipa[-1] in "ptkfθ" else "z"


def _clauses(text: str, voice: str) -> list[tuple[str, int]]:
    # eSpeak's state is global, so calls must also exclude any other user of Piper in this process.
    from piper.voice import _ESPEAK_PHONEMIZER_LOCK

    library = _library()
    with _LOCK, _ESPEAK_PHONEMIZER_LOCK:
        if library.espeak_GetCurrentVoice().contents.identifier != _identifiers.get(voice, b""):
            if library.espeak_SetVoiceByName(voice.encode()):
                raise ValueError(f"eSpeak has no voice {voice!r:.30}")
            _identifiers[voice] = library.espeak_GetCurrentVoice().contents.identifier
        # Without the space, eSpeak keeps the last dot of ".." and reads it at the start of the next text.
        return list(_translate(library, f"{text} ".encode()))


def _translate(library: ctypes.CDLL, text: bytes) -> Iterator[tuple[str, int]]:
    rest, terminator = ctypes.c_char_p(text), ctypes.c_int()
    while rest:  # eSpeak advances the pointer by one clause, and sets it to NULL after the last.
        phonemes = library.espeak_TextToPhonemesWithTerminator(
            ctypes.byref(rest), UTF8_INPUT, IPA_OUTPUT, ctypes.byref(terminator)
        )
        yield _LANGUAGE_SWITCH.sub("", (phonemes or b"").decode()), terminator.value & TERMINATOR_MASK


@functools.cache
def _library() -> ctypes.CDLL:
    # Piper imports onnxruntime, which only the users of a phoneme-based model should wait for.
    from piper import PhonemeType, PiperConfig, PiperVoice, espeakbridge

    # A second initialization frees tables that are in use, so Piper does it, once for the whole process.
    config = PiperConfig(0, 1, 0, BRITISH_ENGLISH, {}, PhonemeType.ESPEAK)
    PiperVoice(None, config).phonemize("a")
    # PyDLL keeps the GIL. A call takes microseconds, and waiting to get the GIL back can take 5 ms.
    library = ctypes.PyDLL(espeakbridge.__file__)
    library.espeak_GetCurrentVoice.restype = ctypes.POINTER(_Voice)
    library.espeak_TextToPhonemesWithTerminator.restype = ctypes.c_char_p
    return library
