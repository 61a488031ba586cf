"""Checks that a take says its sentence, from Whisper's transcript of it.

Whisper misspells names and writes numbers in digits, so the words are not required to match. Wherever the transcript
differs from the text, only the amounts of speech on the two sides are compared. Whisper also skips noise, and often a
repetition, so the take must have no long sound that its transcript does not account for.
"""

import math
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tts.audio.level import active_rms
from tts.audio.pcm import Resampler, Samples
from tts.spacing import UNSPACED, join_words
from tts.text.patterns import compiled

ENGLISH_MODEL, MULTILINGUAL_MODEL = "openai/whisper-base", "openai/whisper-small"
BATCH_SIZE = 24
GROUP_SIZE = 8  # Clips of similar lengths are decoded together.
MIN_WINDOW_SECONDS = 8

MIN_FAULT_LETTERS = 6
MISHEARD_SHARE = 0.25  # The two sides of a misheard phrase may differ by this share of the shorter one's length.
MAX_CHANCE_LETTERS = 3
MIN_SAME_WORD_SIMILARITY = 0.75
MIN_GARBLED_LETTERS = 25
MIN_SIMILARITY = 0.35  # Of the letters of a long misheard phrase.
MAX_LETTERS_PER_DIGIT = 12
LETTERS_PER_SYLLABLE = 3  # A Chinese, Japanese or Korean character counts as this many.

MAX_UNEXPLAINED_SECONDS = 0.9
SOUND_RATIO = 10 ** (-20 / 20)  # Relative to the speech's RMS.
BLOCK_SECONDS = 0.02
LETTERS_PER_SECOND = 12

_SYLLABLE = f"[{UNSPACED}\uac00-\ud7a3]"
_NUMERIC = r"[\d%\p{Sc}°]"


class Verdict(NamedTuple):
    size: float = 0.0  # How much is wrong, in letters. The smallest marks the best take.
    fault: str = ""  # A description for the user, or "" if the take is good.


class Verifier:
    """Loads Whisper, which `model` may name. Raises `ModelError`, or `InputError` for a language that it lacks."""

    def __init__(self, model: str | None, language: str, sample_rate: int) -> None:
        from tts.models import whisper

        self.name = model or (ENGLISH_MODEL if language == "en" else MULTILINGUAL_MODEL)
        self._whisper = whisper.Whisper(self.name, language)
        self._source_rate, self._rate, self._max_seconds = sample_rate, whisper.SAMPLE_RATE, whisper.MAX_SECONDS

    def check(self, takes: Sequence[tuple[str, Samples]]) -> list[Verdict]:
        """Judge each take against its words. A quick pass clears most, and a full window decides the rest."""
        texts = [text for text, _ in takes]
        clips = [Resampler(self._source_rate, self._rate).push(samples, last=True) for _, samples in takes]
        verdicts = [Verdict(math.inf, "unchecked")] * len(takes)
        for is_quick in (True, False):
            pending = sorted((at for at, each in enumerate(verdicts) if each.fault), key=lambda at: len(clips[at]))
            for group in (pending[start : start + GROUP_SIZE] for start in range(0, len(pending), GROUP_SIZE)):
                quick_window = max(MIN_WINDOW_SECONDS, len(clips[group[-1]]) // self._rate + 3)
                window = min(quick_window if is_quick else self._max_seconds, self._max_seconds)
                for at, heard in zip(group, self._whisper.transcribe([clips[at] for at in group], window), strict=True):
                    sound = unexplained_sound(clips[at], self._rate, heard.times, heard.text)
                    verdicts[at] = max(compare(texts[at], heard.text), sound)
        return verdicts


def compare(text: str, transcript: str) -> Verdict:
    """Return the total size of the missing, extra and garbled words, with a description of the largest fault."""
    faults = [_difference(*sides) for sides in _differing_phrases(_words(text), _words(transcript))]
    return Verdict(sum(each.size for each in faults), max(faults, default=Verdict()).fault)


def _differing_phrases(expected: list[str], heard: list[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield both sides of each difference. A short word that matches between two of them may do so by chance."""
    *inner, last = SequenceMatcher(None, expected, heard, autojunk=False).get_matching_blocks()
    anchors = [each for each in inner if each.size > 1 or len(expected[each.a]) > MAX_CHANCE_LETTERS]
    for before, after in pairwise([Match(0, 0, 0), *anchors, last]):
        left, right = expected[before.a + before.size : after.a], heard[before.b + before.size : after.b]
        for end in (0, -1):  # A misspelt name beside a fault must not widen its tolerance.
            while left and right and SequenceMatcher(None, left[end], right[end]).ratio() >= MIN_SAME_WORD_SIMILARITY:
                del left[end], right[end]
        yield left, right


def _difference(expected: list[str], heard: list[str]) -> Verdict:
    (least_expected, most_expected), (least_heard, most_heard) = _letter_range(expected), _letter_range(heard)
    shorter, excess = min(least_expected, least_heard), max(least_expected - most_heard, least_heard - most_expected)
    text, transcript = join_words(expected), join_words(heard)
    is_garbled = shorter >= MIN_GARBLED_LETTERS and SequenceMatcher(None, text, transcript).ratio() < MIN_SIMILARITY
    is_phrase = not (expected and heard) and len(expected + heard) > 1 and excess > MAX_CHANCE_LETTERS
    if not (is_garbled or is_phrase or excess >= MIN_FAULT_LETTERS + MISHEARD_SHARE * shorter):
        return Verdict()
    if expected and heard:
        return Verdict(max(least_expected, least_heard), f'"{text:.80}" was heard as "{transcript:.80}"')
    return Verdict(excess, f'"{text:.80}" is missing' if expected else f'"{transcript:.80}" is extra')


def _words(text: str) -> list[str]:
    text = compiled(r"['’]|(?<=\p{Latin})\p{M}").sub("", unicodedata.normalize("NFD", text.casefold()))
    pattern = rf"{_SYLLABLE}|(?:(?!{_SYLLABLE})[\p{{L}}\p{{M}}]|{_NUMERIC})+"
    return list(compiled(pattern).findall(unicodedata.normalize("NFC", text)))


def _letter_range(words: list[str]) -> tuple[int, int]:
    """Return the fewest and the most letters that the words can stand for."""
    text = "".join(words)
    least = len(text) + (LETTERS_PER_SYLLABLE - 1) * len(compiled(_SYLLABLE).findall(text))
    return least, least + (MAX_LETTERS_PER_DIGIT - 1) * len(compiled(_NUMERIC).findall(text))


def unexplained_sound(clip: Samples, rate: int, times: Sequence[float], transcript: str) -> Verdict:
    """Find the longest sound between two of the transcript's `times`, or at either end."""
    size = round(BLOCK_SECONDS * rate)
    powers = np.square(clip[: len(clip) // size * size].reshape(-1, size)).mean(1)
    elapsed = np.concatenate([[0], np.cumsum(powers > (SOUND_RATIO * active_rms(clip, rate)) ** 2)]) * BLOCK_SECONDS
    edges = [0, *sorted(min(round(time / BLOCK_SECONDS), len(powers)) for time in times), len(powers)]
    seconds = max(float(elapsed[end] - elapsed[start]) for start, end in pairwise(edges))
    # One token of digits can stand for several words.
    if seconds <= MAX_UNEXPLAINED_SECONDS * (1 + bool(compiled(_NUMERIC).search(transcript))):
        return Verdict()
    return Verdict(LETTERS_PER_SECOND * seconds, f"{seconds:.1f} s of its sound is not words")
