"""Reads Pocket's tokenizers. The small models ship only a SentencePiece file."""

from collections.abc import Callable
from pathlib import Path

from tokenizers import Tokenizer


def read_tokenizer(file: Path) -> Callable[[str], list[int]]:
    if file.suffix != ".model":
        tokenizer = Tokenizer.from_file(str(file))
        return lambda text: tokenizer.encode(text).ids
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor()
    pieces.load_from_serialized_proto(file.read_bytes())
    return pieces.encode
