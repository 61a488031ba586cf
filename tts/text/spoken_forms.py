"""Turns a pronunciation that a user gave as IPA or as a respelling into what one model can read.

The text always gets an ordinary word, so that the later stages need not know about IPA. For a model that takes IPA,
that word also carries its phonemes, which `Word.pronounced` puts back.
"""

import re
from typing import NamedTuple

from tts.errors import InputError, Notice
from tts.text.ipa import parse_ipa
from tts.text.respellings import ipa_of_respelling, marks_stress, plain_spelling, without_stress
from tts.text.types import Phonemes

_SLASHED = r"(?<!\S)/(?P<ipa>[^\s/](?:[^/]*[^\s/])?)/(?!\w)"
_HYPHENATED = r"(?<![\w-])\w+(?:-\w+)+"


class SpokenForm(NamedTuple):
    text: str
    phonemes: Phonemes = ()


def check_ipa(spoken: str, place: str) -> None:
    """Raise `InputError` if the spoken side of an entry has invalid IPA, or has IPA outside slashes."""
    for found in re.finditer(_SLASHED, spoken):
        parse_ipa(found["ipa"], place)
    if re.search("[ˈˌːɪʊʃʒɑɒʌɜɹɐ]", re.sub(_SLASHED, "", spoken)):
        raise InputError(f"{place} has IPA that is not between slashes. Write it as in: Siobhan = /ʃɪˈvɔːn/")


class Pronouncer:
    """Converts pronunciations for a model. `language` is a code, or "" if the model infers the language."""

    def __init__(self, language: str, takes_ipa: bool) -> None:
        self._is_english, self._takes_ipa = language in ("en", ""), takes_ipa

    @property
    def can_use_ipa(self) -> bool:
        """Whether the model takes IPA, or would understand an English spelling of it."""
        return self._takes_ipa or self._is_english

    def of_ipa(self, words: list[str], written: str) -> SpokenForm:
        spellings = [_in_case_of(written, plain_spelling(word)) for word in words]
        return SpokenForm(" ".join(spellings), tuple(zip(spellings, words, strict=True)) if self._takes_ipa else ())

    def of_entry(self, written: str, spoken: str) -> SpokenForm | None:
        """Return the form of an entry that passed `check_ipa`, or None if it has IPA that the model cannot use."""
        if not self.can_use_ipa and re.search(_SLASHED, spoken):
            return None
        phonemes: list[tuple[str, str]] = []

        def convert(found: re.Match[str]) -> str:
            if found["ipa"]:
                form = self.of_ipa(parse_ipa(found["ipa"], written), written)
            else:
                form = self._of_respelling(found[0], written)
            phonemes.extend(form.phonemes)
            return form.text

        return SpokenForm(re.sub(f"{_SLASHED}|{_HYPHENATED}", convert, spoken), tuple(phonemes))

    def _of_respelling(self, word: str, written: str) -> SpokenForm:
        if not marks_stress(word, written):
            return SpokenForm(word)
        if self._is_english and (ipa := ipa_of_respelling(word)):
            return self.of_ipa([ipa], written)
        return SpokenForm(_in_case_of(written, without_stress(word)))


def unusable_ipa_notice(written: str) -> Notice:
    cause = (
        f"The IPA for {written!r:.60} has no effect, because this model reads letters and the text is not in English"
    )
    return Notice(f"{cause}. Respell the word in the text's language instead.", "ignored")


def _in_case_of(written: str, word: str) -> str:
    """Keep an initial capital, on which the detection of a sentence's start depends."""
    return word.capitalize() if written[:1].isupper() else word
