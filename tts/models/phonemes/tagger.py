"""Splits English text into tokens, and tags their parts of speech with gruut's conditional random field (CRF)."""

import base64
import functools
import re
import string
import threading
from collections.abc import Sequence

import gruut_lang_en
import pycrfsuite

from tts.models.phonemes.locks import fork_safe

CONTEXT_TOKENS = 10  # on each side of a word, so that the work per word is bounded

# The tagger was trained on Penn Treebank tokens, where "don't" is "do" and "n't".
_TOKEN = re.compile(r"[^\W_]+?(?=n't\b)|n't\b|(?<=\w)'(?:s|d|m|ll|re|ve)\b|[^\W_]+|\.\.\.|\S")
_WORD_CLASSES = {
    "verb": ("VB", "VBP", "VBZ"),
    "past": ("VBD", "VBN"),
    "noun": ("NN", "NNS"),
    "name": ("NNP", "NNPS"),
    "modifier": ("JJ", "RB"),
}
_LOCK = fork_safe(threading.Lock())  # The tagger holds the sentence that it is working on.

Token = re.Match[str]


def tokenize(text: str) -> list[Token]:
    return list(_TOKEN.finditer(text))


def context_of(words: Sequence[str], index: int) -> tuple[Sequence[str], int]:
    """Return the tokens around `words[index]`, and its index among them."""
    start = max(0, index - CONTEXT_TOKENS)
    return words[start : index + CONTEXT_TOKENS + 1], index - start


def tag_of(words: Sequence[str], index: int) -> str:
    """Return the Penn Treebank tag of `words[index]`. Thread-safe."""
    words, index = context_of(words, index)
    return tag(words, index)[0][index]


def tag(words: Sequence[str], index: int) -> tuple[list[str], dict[str, float]]:
    """Return each word's Penn Treebank tag, and the probability of each word class at `index`. Thread-safe."""
    features = [_features(words, position) for position in range(len(words))]
    with _LOCK:
        tagger = _tagger()
        tags = tagger.tag(features)
        return tags, {name: sum(tagger.marginal(tag, index) for tag in group) for name, group in _WORD_CLASSES.items()}


@functools.cache
def _tagger() -> pycrfsuite.Tagger:
    tagger = pycrfsuite.Tagger()
    tagger.open(str(gruut_lang_en.get_lang_dir() / "pos" / "model.crf"))
    return tagger


def _features(words: Sequence[str], position: int) -> dict[str, float]:
    """The features of one position, under the names that the model file has for them."""
    features = {"BOS": float(position == 0), "EOS": float(position == len(words) - 1)}
    for neighbour in range(max(0, position - 2), min(len(words), position + 3)):
        word = words[neighbour]
        prefix = f"{neighbour - position:+}:" if neighbour != position else ""
        features |= {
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
    return features
