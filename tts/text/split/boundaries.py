"""Decides whether a token ends a sentence, looking at the next one only where it must."""

import re

from tts.text.characters import CLOSERS, EMOJI, OPENERS, last_mark
from tts.text.normalize.english.abbreviations import abbreviation_ends_sentence
from tts.text.patterns import word_set
from tts.text.scan.tokens import Lookahead

_SPEECH_VERBS = word_set("said says asked asks cried shouted yelled whispered replied called exclaimed demanded")


def ends_sentence(previous: str, text: str, ahead: Lookahead, language: str) -> bool:
    mark = last_mark(text)
    if not mark or mark not in ".!?…":
        return False

    def following() -> str:
        token = ahead.token()
        return token.text if token else ""

    word = text.lstrip(OPENERS).rstrip(CLOSERS + EMOJI)
    closed = text.rstrip(EMOJI)[-1] in CLOSERS
    if word.endswith(("..", "…")) or word == ".":  # "Well... I suppose" and ". . ." trail on
        return re.match(r"(?!I\b)[A-ZÀ-Þ]", following().lstrip(OPENERS)) is not None
    if closed and following().lstrip(OPENERS)[:1].islower():  # "Stop!" she said.
        return False
    if closed and mark != "." and following().isalpha() and (verb := ahead.token(1)):  # "Why?" Tom asked.
        return verb.text.rstrip(".,;") not in _SPEECH_VERBS
    if mark != ".":
        return True
    if language == "en":
        return abbreviation_ends_sentence(previous, word[:-1], following)
    import sentencex  # it knows the abbreviations of the other languages

    if re.fullmatch(r"(?:[^\W\d]\.)+", word):
        return False
    if language == "de" and re.fullmatch(r"\d{1,2}\.", word):  # an ordinal
        return False
    return len(list(sentencex.segment(language, f"{word} Xyz"))) > 1
