"""Decodes bytes to text, in the encoding that the user names or that chardet detects."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import chain

from tts.errors import InputError

USUAL_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    "cp1252",
)
LEGACY_ENCODINGS = (
    *("cp1250", "iso8859-2", "cp850", "mac-roman"),
    *("cp1251", "koi8-r", "koi8-u", "cp866"),
    *("cp932", "euc-jp", "gb18030", "big5", "cp949"),
)
MIN_NON_ASCII_BYTES = 4  # Fewer are no evidence for an unusual encoding.
# Another encoding must score this many times as high as Windows-1252, which is far more common. chardet's scores
# nearly tie for English with a few accents, and vary widely for one short line.
MIN_SCORE_RATIO, MIN_SCORE_RATIO_IF_SHORT = 1.05, 2.5
SHORT_BYTES = 64

_ASCII = bytes(range(128))
_NOT_TEXT = (
    "The file is PDF, RTF or binary data, not plain text. Export it as UTF-8 text. If it is text, give its --encoding."
)


def decode_text(data: bytes, encoding: str | None = None, *, is_prose: bool = True) -> str:
    """Return the text of a whole file, with plain line feeds.

    Args:
        data: The file's contents.
        encoding: A Python codec's name. By default it is detected.
        is_prose: False for a list of words, in which only the usual encodings can be told apart.

    Raises:
        InputError: The data is not text, or not in the named encoding.
    """
    name = _validate_encoding(encoding) if encoding else _detect_encoding(data, is_prose)
    try:
        text = data.decode(name, "strict" if encoding or name.startswith(("utf-16", "utf-32")) else "replace")
    except UnicodeError as error:
        cause = f"is not valid {encoding}" if encoding else "is cut short or damaged"
        raise InputError(f"The file {cause}. Save it again as UTF-8 text.") from error
    text = text.removeprefix("\ufeff").rstrip("\0\x1a")  # Padding, and the end mark of DOS.
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_stream(blocks: Iterable[bytes], encoding: str | None = None) -> Iterator[str]:
    """Yield the text of a pipe as it arrives. The first bytes that are not ASCII decide the encoding."""
    if encoding:
        yield from codecs.iterdecode(blocks, _validate_encoding(encoding), "replace")
        return
    blocks, held = iter(blocks), b""
    for block in blocks:
        held += block
        if block[-1:].isascii() or _has_enough_non_ascii(held):  # Otherwise the block may end within a character.
            if _detect_encoding(held) != "ascii":
                break
            yield held.decode()
            held = b""
    yield from codecs.iterdecode(chain([held], blocks), _detect_encoding(held), "replace")


def _has_enough_non_ascii(data: bytes) -> bool:
    return len(data.translate(None, _ASCII)) >= MIN_NON_ASCII_BYTES


def _detect_encoding(data: bytes, is_prose: bool = True) -> str:
    import chardet

    candidates = USUAL_ENCODINGS + (LEGACY_ENCODINGS if is_prose and _has_enough_non_ascii(data) else ())
    ranking = chardet.detect_all(
        data, ignore_threshold=True, max_bytes=len(data) + 1, include_encodings=candidates, compat_names=False
    )
    ratio = MIN_SCORE_RATIO_IF_SHORT if len(data) < SHORT_BYTES else MIN_SCORE_RATIO
    found = max(ranking, key=lambda each: each["confidence"] * (ratio if each["encoding"] == "cp1252" else 1))
    # chardet names no encoding for short text with a terminal's colour codes, which it takes for unknown binary data.
    is_text = found["encoding"] or (found["mime_type"] == "application/octet-stream" and b"\0" not in data)
    if not is_text or data.startswith(b"{\\rtf"):
        raise InputError(_NOT_TEXT)
    return found["encoding"] or "utf-8"


def _validate_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"Unknown encoding {encoding!r:.40}. Use a name such as utf-8, cp1250 or shift_jis.") from None
    return encoding
