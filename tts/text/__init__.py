"""The text front end: written text in, sentences to speak out. No torch."""

import re
from collections.abc import Iterator

import sentencex

from tts.errors import InputError
from tts.text.script import Pause, Sentence, Word


def read(text: str, language: str = "en") -> Iterator[Sentence | Pause]:
    """The sentences of `text` that have something to say. Bad text is refused at the call."""
    if not text.strip():
        raise InputError("The text is blank. Give some words to speak.")
    return _sentences(text, language)


def _sentences(text: str, language: str) -> Iterator[Sentence]:
    tokens = re.finditer(r"\S+", text)
    for sentence in sentencex.segment(language, " ".join(text.split())):
        words = tuple(Word(m[0], m[0], m.start(), m.end()) for _, m in zip(sentence.split(), tokens, strict=False))
        if any(character.isalnum() for character in sentence):
            yield Sentence(words)
