"""Turns bytes into text. chardet tells which encoding they are in."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from tts.errors import InputError

ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "utf-32-le",
    "utf-32-be",
    "cp1252",
)

_LEAST_SAMPLE = 10  # bytes; chardet looks for UTF-16 in no fewer, so a shorter text is shown to it repeated
_TERMINAL_CODES = bytes.maketrans(b"\a\b\v\f\x1a\x1b", b"      ")  # text has these, but they would count as binary


def decode_text(data: bytes) -> str:
    """The text of a whole file, with plain line feeds."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding, "strict" if encoding.startswith(("utf-16", "utf-32")) else "replace")
    except UnicodeDecodeError as error:
        raise InputError("The file is cut short or damaged. Save it again as UTF-8 text.") from error
    return text.rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n")  # padding, and the end mark of DOS


def decode_stream(blocks: Iterable[bytes]) -> Iterator[str]:
    """The text of a pipe, as it arrives. The first bytes that are not ASCII decide the encoding."""
    blocks, held = iter(blocks), b""
    for block in blocks:
        held += block
        if block[-1:].isascii() or sum(byte > 127 for byte in held) > 5:  # or we may have only part of a character
            if _encoding(held) != "ascii":
                break
            yield held.decode()
            held = b""
    yield from codecs.iterdecode(chain([held], blocks), _encoding(held), "replace")


def _encoding(data: bytes) -> str:
    import chardet

    sample = data.translate(_TERMINAL_CODES) * (_LEAST_SAMPLE if len(data) < _LEAST_SAMPLE else 1)
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=ENCODINGS, compat_names=False)
    if not found["encoding"] or data.startswith(b"{\\rtf"):
        raise InputError("The file is PDF, RTF or binary data, not plain text. Export it as UTF-8 text and try again.")
    return found["encoding"]
