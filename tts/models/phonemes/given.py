"""Puts the IPA that a user gave for some words into eSpeak's phonemes for the sentence, in any language."""

import re
import unicodedata
from collections.abc import Callable

from tts.models.phonemes.espeak import BRITISH_ENGLISH, possessive_ending
from tts.models.phonemes.names import to_british
from tts.text.ipa import IPA_VOWELS, english_sounds
from tts.text.types import GIVEN_IPA

# eSpeak reads a made-up word in each place, so that it still sees the whole sentence. "m" is the same in every
# language. The word starts with a vowel where the real one does, because that affects the word before it.
_PLACEHOLDER = "mamamamamamama"
_PLACEHOLDER_IPA = r"m(?:[^\sm]{1,6}m){6}[^\s.,;:!?]*"
_ADDED_VOWEL = f"[ˈˌʔ]*[{IPA_VOWELS}][ː\u0300-\u036f]*ˈ?$"
_CONTRACTIONS = {"": "", "d": "əd", "ll": "əl", "ve": "əv"}


def with_given_ipa(text: str, voice: str, convert: Callable[[str], str]) -> str:
    """Return `convert(text)`, with the given IPA for each word that `Word.pronounced` marked. `voice` is eSpeak's."""
    given: list[str] = []
    ending = "(?P<ending>['’](?:s|d|ll|ve)\\b)?" if voice.partition("-")[0] == "en" else "(?P<ending>)"

    def placeholder(found: re.Match[str]) -> str:
        ipa = _as_espeak_writes_it(found["ipa"], voice)
        suffix = (found["ending"] or "")[1:]
        given.append(ipa + (possessive_ending(ipa) if suffix == "s" else _CONTRACTIONS[suffix]))
        word = "a" * _starts_with_vowel(ipa) + _PLACEHOLDER
        word = word.title() if found["word"][0].isupper() else word  # eSpeak needs the capital to end a sentence.
        # eSpeak would run a hyphenated neighbour together with the placeholder.
        return " " * bool(found["before"]) + word + " " * bool(found["after"])

    converted = convert(re.sub(rf"(?P<before>-)?{GIVEN_IPA}{ending}(?P<after>[-'’](?=[\w\ue000]))?", placeholder, text))
    *befores, last = re.split(_PLACEHOLDER_IPA, converted) if given else [converted]
    if len(befores) != len(given):  # The text itself resembles the placeholder.
        return convert(re.sub(GIVEN_IPA, r"\g<word>", text))
    parts = (
        (re.sub(_ADDED_VOWEL, "", before) if _starts_with_vowel(ipa) else before) + ipa
        for before, ipa in zip(befores, given, strict=True)
    )
    return "".join(parts) + last


def _starts_with_vowel(ipa: str) -> bool:
    return ipa.lstrip("ˈˌ")[0] in IPA_VOWELS


def _as_espeak_writes_it(ipa: str, voice: str) -> str:
    """A voice knows only eSpeak's notation, which marks the stressed vowel and not the start of its syllable."""
    if voice in (BRITISH_ENGLISH, "en-gb", "en-gb-x-rp"):
        return to_british(english_sounds(ipa))
    if voice.startswith("en-"):
        american = "".join(english_sounds(ipa)).replace("ɒ", "ɑː").replace("eəɹ", "ɛɹ").replace("iəɹ", "ɪɹ")
        return re.sub(f"(?<=ɜː)ɹ(?![ˈˌ{IPA_VOWELS}])", "", re.sub(f"əɹ(?![ˈˌ{IPA_VOWELS}])", "ɚ", american))
    return unicodedata.normalize("NFD", re.sub(f"([ˈˌ])([^{IPA_VOWELS}]+)", r"\2\1", ipa))
