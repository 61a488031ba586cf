"""Turns the bytes of a text file into text, whichever usual encoding they are in."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tts.errors import InputError

MOST_TEXT = 20 * 1024 * 1024  # characters
TOO_MUCH_TEXT = "The document has more text than the limit of 20 MB. Split it into parts."

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE = 1 << 16
_BINARY = "The file holds binary data, not text. Save it as UTF-8 text and try again."


def read_bytes(path: Path, most: int, too_large: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path.name!r}: {error.strerror}. Check the path of the file.") from error
    if len(data) > most:
        raise InputError(too_large)
    return data


def decode_text(data: bytes) -> str:
    """The text of UTF-8, UTF-16, UTF-32 or Windows-1252 `data`, with plain line feeds."""
    if data.startswith((b"%PDF-", b"{\\rtf")):
        raise InputError("The file is a PDF or RTF document, not plain text. Export it as UTF-8 text and try again.")
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8":
            raise InputError("The file is cut short or damaged. Save it again as UTF-8 text.") from error
        text = _decode_legacy(data)
    text = text.rstrip("\0\x1a")  # padding, and the end mark of DOS
    _refuse_binary(text[:_SAMPLE])
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_stream(blocks: Iterable[bytes]) -> Iterator[str]:
    """`decode_text` for a pipe. The first block decides the encoding, and bytes that are not UTF-8 are Windows-1252."""
    codecs.register_error("cp1252", _as_cp1252)
    decoder = None
    for block in blocks:
        if decoder is None:
            encoding = _encoding(block)
            errors = "cp1252" if encoding.startswith("utf-8") else "replace"
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
        text = decoder.decode(block)
        _refuse_binary(text)
        yield text
    if decoder:
        yield decoder.decode(b"", final=True)


def _as_cp1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


def _refuse_binary(sample: str) -> None:
    if len(re.findall(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ue000-\uf8ff\ufffd]", sample)) > 1 + len(sample) // 50:
        raise InputError(_BINARY)


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # In UTF-16, Latin letters have a zero for every second byte.
    sample = data[:_SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) // 4 and min(even, odd) <= len(sample) // 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _decode_legacy(data: bytes) -> str:
    """Windows-1252, unless the data is UTF-8 but for a few stray bytes."""
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    return text if sound > broken else data.decode("cp1252", "replace")
