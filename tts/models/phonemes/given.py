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
_LEADING_VOWEL = f"[ˈˌʔ]*[{IPA_VOWELS}][ː\u0300-\u036f]*ˈ?"


def with_given_ipa(text: str, voice: str, convert: Callable[[str], str]) -> str:
    """Return `convert(text)`, with the given IPA for each word that `Word.pronounced` marked. `voice` is eSpeak's."""
    given: list[str] = []
    is_english = voice.partition("-")[0] == "en"

    def placeholder(found: re.Match[str]) -> str:
        ipa = _as_espeak_writes_it(found["ipa"], voice)
        given.append(ipa + (possessive_ending(ipa) if found["possessive"] else ""))
        word = "a" * (ipa.lstrip("ˈˌ")[0] in IPA_VOWELS) + _PLACEHOLDER
        return word.title() if found["word"][0].isupper() else word  # eSpeak needs the capital to end a sentence.

    pattern = f"{GIVEN_IPA}(?P<possessive>{'''['’]s''' if is_english else ''})?"
    converted = convert(re.sub(pattern, placeholder, text))
    if not given:
        return converted
    first, *rest = re.split(f"(?:{_LEADING_VOWEL})?{_PLACEHOLDER_IPA}", converted)
    if len(rest) != len(given):  # The text itself resembles the placeholder.
        return convert(re.sub(GIVEN_IPA, r"\g<word>", text))
    return first + "".join(ipa + after for ipa, after in zip(given, rest, strict=True))


def _as_espeak_writes_it(ipa: str, voice: str) -> str:
    """A voice knows only eSpeak's notation, which marks the stressed vowel and not the start of its syllable."""
    if voice in (BRITISH_ENGLISH, "en-gb", "en-gb-x-rp"):
        return to_british(english_sounds(ipa))
    if voice.startswith("en-"):
        american = "".join(english_sounds(ipa)).replace("ɒ", "ɑː").replace("eəɹ", "ɛɹ").replace("iəɹ", "ɪɹ")
        return re.sub(f"(?<=ɜː)ɹ(?![ˈˌ{IPA_VOWELS}])", "", re.sub(f"əɹ(?![ˈˌ{IPA_VOWELS}])", "ɚ", american))
    return unicodedata.normalize("NFD", re.sub(f"([ˈˌ])([^{IPA_VOWELS}]+)", r"\2\1", ipa))
