"""Splits English text into tokens, and tags their parts of speech with gruut's conditional random field (CRF)."""

import base64
import functools
import re
import string
from collections.abc import Sequence

import gruut_lang_en
import pycrfsuite

from tts.models.phonemes.locks import fork_safe_lock

# The tagger was trained on Penn Treebank tokens, where "don't" is "do" and "n't".
_TOKEN = re.compile(r"[^\W_]+?(?=n't\b)|n't\b|(?<=\w)'(?:s|d|m|ll|re|ve)\b|[^\W_]+|\.\.\.|\S")
_WORD_CLASSES = {
    "verb": ("VB", "VBP", "VBZ"),
    "past": ("VBD", "VBN"),
    "noun": ("NN", "NNS"),
    "name": ("NNP", "NNPS"),
    "modifier": ("JJ", "RB"),
}
_LOCK = fork_safe_lock()  # The tagger holds the sentence that it is working on.

Token = re.Match[str]


def tokenize(text: str) -> list[Token]:
    return list(_TOKEN.finditer(text))


def tag_of(words: Sequence[str], index: int) -> str:
    """Return the Penn Treebank tag of `words[index]`. Thread-safe."""
    return tag(tuple(words), ())[0][index]


# Several words of a text need its tags, and a segment is converted twice: to measure it, and to speak it.
@functools.lru_cache(4)
def tag(words: tuple[str, ...], positions: tuple[int, ...]) -> tuple[list[str], dict[int, dict[str, float]]]:
    """Return each word's Penn Treebank tag, and the probability of each word class at `positions`. Thread-safe."""
    features = [_features(words, position) for position in range(len(words))]
    with _LOCK:
        tagger = _tagger()
        tags = tagger.tag(features)
        return tags, {
            position: {
                name: sum(tagger.marginal(tag, position) for tag in group) for name, group in _WORD_CLASSES.items()
            }
            for position in positions
        }


@functools.cache
def _tagger() -> pycrfsuite.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(gruut_lang_en.get_lang_dir() / "pos" / "model.crf"))
    return tagger


def _features(words: Sequence[str], position: int) -> dict[str, float]:
    """Return the features of one position, under the names that the model file has for them."""
    features = {"BOS": float(position == 0), "EOS": float(position == len(words) - 1)}
    for neighbour in range(max(0, position - 2), min(len(words), position + 3)):
        features |= _word_features(words[neighbour], neighbour - position)
    return features


@functools.lru_cache(1024)
def _word_features(word: str, offset: int) -> dict[str, float]:
    prefix = f"{offset:+}:" if offset else ""
    return {
        f"{prefix}bias": 1,
        f"{prefix}word:{base64.b64encode(word.encode()).decode()}": 1,
        f"{prefix}len(word)": len(word),
        f"{prefix}word.ispunctuation": word in string.punctuation,
        f"{prefix}word.isdigit()": word.isdigit(),
        f"{prefix}word[:2]:{word[:2]}": 1,
        f"{prefix}word[:3]:{word[:3]}": 1,
        f"{prefix}word[-2:]:{word[-2:]}": 1,
        f"{prefix}word[-3:]:{word[-3:]}": 1,
    }
