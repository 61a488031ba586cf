"""Formats text as it was in Pocket's training data, tokenizes it, and sets a segment's length cap."""

import math
import re
from collections.abc import Callable
from pathlib import Path

from tokenizers import Tokenizer

from tts.models.pocket.config import FRAME_RATE, Rules

FINAL_MARKS = tuple(".!?…")
WEAK_MARKS = ",;:-–— "
CLOSING = "\"'”’)]» "
SHORT_WORDS = 4


def read_tokenizer(file: Path) -> Callable[[str], list[int]]:
    """Return a function that tokenizes text. The small models ship only a SentencePiece file."""
    if file.suffix != ".model":
        tokenizer = Tokenizer.from_file(str(file))
        return lambda text: tokenizer.encode(text).ids
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor()
    pieces.load_from_serialized_proto(file.read_bytes())
    return pieces.encode


def prepare(text: str, rules: Rules) -> tuple[str, int]:
    """Return the text to tokenize, and the number of frames to keep after the end-of-speech signal."""
    text = " ".join(text.translate(str.maketrans(dict(rules.replace))).split())
    if rules.replace:  # Removing a quote can leave a comma directly after a question mark.
        text = re.sub(r"(?<=[.!?…]) ?[,;:]", "", text)
    if rules.semicolons_to_commas:
        text = text.replace(";", ",")
    tail = rules.tail_frames or (5 if len(text.split()) <= SHORT_WORDS else 3)
    if rules.capitalize:
        text = text[:1].upper() + text[1:]
    if rules.end_with_mark:
        text = _as_sentence(text)
    if rules.pad_short_text and len(text.split()) <= SHORT_WORDS:
        text = " " * 8 + text
    return text, tail


def frame_cap(tokens: int) -> int:
    """Return the length cap: three tokens a second, which is slower than any voice, plus two seconds."""
    return math.ceil((tokens / 3 + 2) * FRAME_RATE)


def _as_sentence(text: str) -> str:
    body = text.rstrip(CLOSING)
    if not body or body.endswith(FINAL_MARKS):
        return text
    if body[-1] in WEAK_MARKS:
        return f"{body.rstrip(WEAK_MARKS)}.{text[len(body) :].strip()}"
    return f"{text}."
