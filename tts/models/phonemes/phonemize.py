"""Runs eSpeak, and replaces the words that it gets wrong."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tts.models.phonemes.espeak import BRITISH_ENGLISH, VOWELS, possessive_ending, to_ipa
from tts.models.phonemes.given import with_given_ipa
from tts.models.phonemes.homographs import Reading, choose_reading, homograph_positions, readings
from tts.models.phonemes.letter_a import is_letter_a
from tts.models.phonemes.names import corrected_name, ipa_if_initial_is_spelled, with_readable_letters
from tts.models.phonemes.speech_sounds import INTERJECTION, STAMMER, interjection_ipa, stammer_ipa
from tts.models.phonemes.tagger import Token, tag_of, tokenize

# eSpeak reads a made-up word in the place of each corrected one, so that it still sees the whole sentence.
# There are two placeholders because the sound of a word such as "the" depends on whether a vowel follows.
_CONSONANT_PLACEHOLDER, _VOWEL_PLACEHOLDER = "zoobzoob", "oobzoob"
_PLACEHOLDER_IPA = re.compile("z?[ˈˌ]?uːbz[ˈˌ]?uːb")
_ELLIPSIS_BEFORE_MARK = re.compile(r"(?:\.\.\.|…)(?=[?!,;:])")  # eSpeak would drop the mark.


class Correction(NamedTuple):
    start: int
    end: int
    ipa: str


def phonemize(text: str) -> str:
    """Convert English text to the phonemes that Piper's voices read. Thread-safe.

    Args:
        text: A sentence or a part of one, with its numbers and abbreviations already in words.

    Returns:
        British IPA in eSpeak's notation, with spaces and clause punctuation. It is exactly eSpeak's
        if no word needs a correction.
    """
    return with_given_ipa(text, BRITISH_ENGLISH, _corrected_ipa)


def _corrected_ipa(text: str) -> str:
    text = with_readable_letters(_ELLIPSIS_BEFORE_MARK.sub("", text))
    tokens = tokenize(text)
    words = [token[0] for token in tokens]
    corrections = [*_sound_corrections(text), *_word_corrections(tokens, words)]
    chosen = {index: choose_reading(words, index) for index in homograph_positions(words)}
    if not corrections:
        ipa = to_ipa(text)
        if all(_is_read_as(reading, words[index], ipa) for index, reading in chosen.items()):
            return ipa
    # A placeholder can change how eSpeak reads a homograph near it, so all of them are replaced.
    corrections += (_replace(tokens, index, reading.ipa) for index, reading in chosen.items())
    return _with_corrections(text, corrections) or to_ipa(text)


def warm_up() -> None:
    """Load eSpeak, the tagger, the weights and the lexicon, so that the first request does not wait. Thread-safe."""
    phonemize("Joaquin read it.")


def _sound_corrections(text: str) -> Iterator[Correction]:
    for match in STAMMER.finditer(text):
        if ipa := stammer_ipa(match):
            yield Correction(*match.span(), ipa)
    for match in INTERJECTION.finditer(text):
        if ipa := interjection_ipa(match[0]):
            is_repeated = text.startswith("-", match.end()) and INTERJECTION.match(text, match.end() + 1)  # "shh-shh"
            yield Correction(match.start(), match.end() + bool(is_repeated), ipa)


def _word_corrections(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[Correction]:
    for index, word in enumerate(words):
        if word in ("A", "a"):
            if is_letter_a(words, index):
                yield _replace(tokens, index, "ˈeɪ")
        elif len(word) > 2 and word.istitle() and word.lower() not in readings():
            ipa = corrected_name(word) or ipa_if_initial_is_spelled(word)
            if ipa and _is_name(words, index):
                yield _replace(tokens, index, ipa)


def _is_name(words: Sequence[str], index: int) -> bool:
    """Return whether a capitalized word may be a name. At the start of a sentence, its part of speech decides."""
    if words[index + 1 : index + 2] == ["n't"]:
        return False
    # The tagger takes many unknown words for adjectives.
    return (index > 0 and words[index - 1].isalpha()) or tag_of(words, index) in ("NN", "NNP", "NNPS", "JJ")


def _is_read_as(chosen: Reading, homograph: str, ipa: str) -> bool:
    """Return whether eSpeak's `ipa` for the sentence has the chosen reading of a homograph, and no other."""
    others = [reading for reading in readings()[homograph.lower()] if reading != chosen]
    # A whole word, which may end in a plural or a linking sound.
    has_other = any(re.search(rf"(?<!\w){other.pattern}(?![^\Wszʲɹ])", ipa) for other in others)
    return bool(re.search(chosen.pattern, ipa)) and not has_other


def _replace(tokens: Sequence[Token], index: int, ipa: str) -> Correction:
    """Correct one token, together with its possessive ending if it has one."""
    start, end = tokens[index].span()
    if index + 1 < len(tokens) and tokens[index + 1][0] == "'s":
        return Correction(start, tokens[index + 1].end(), ipa + possessive_ending(ipa))
    return Correction(start, end, ipa)


def _with_corrections(text: str, corrections: Sequence[Correction]) -> str | None:
    """Return the IPA for `text` with the corrections applied, or None if the text itself resembles a placeholder."""
    parts, replacements, position = [], [], 0
    for start, end, ipa in sorted(corrections, key=lambda correction: (correction.start, -correction.end)):
        if start < position:
            continue
        placeholder = _VOWEL_PLACEHOLDER if ipa.lstrip("ˈˌ")[0] in VOWELS else _CONSONANT_PLACEHOLDER
        # eSpeak needs the capital to end a sentence at a full stop.
        parts += [text[position:start], placeholder.title() if text[start].isupper() else placeholder]
        parts += [" "] * text[end : end + 1].isalpha()
        replacements.append(ipa)
        position = end
    first, *rest = _PLACEHOLDER_IPA.split(to_ipa("".join(parts) + text[position:]))
    if len(rest) != len(replacements):
        return None
    return first + "".join(ipa + after for ipa, after in zip(replacements, rest, strict=True))
