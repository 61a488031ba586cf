"""Plain text and Markdown, which `read` takes as they are."""

import re
from pathlib import Path

from tts.errors import InputError
from tts.files import read_bytes
from tts.text.encoding import decode_text

MOST_TEXT = 20 * 1024 * 1024  # characters
TOO_MUCH_TEXT = "The document has more text than the limit of 20 MB. Split it into parts."

_FRONT_MATTER = r"\s*+---[ \t]*\n[\w-]+:.*\n(?:(?:[\w-]+:|[ \t-]).*\n){0,100}?---[ \t]*\n"


def read_plain(path: Path) -> str:
    text = decode_text(read_bytes(path, 2 * MOST_TEXT + 2, TOO_MUCH_TEXT))  # UTF-16 takes two bytes a letter
    if len(text) > MOST_TEXT:
        raise InputError(TOO_MUCH_TEXT)
    return text


def read_markdown(path: Path) -> str:
    return re.sub(rf"\A{_FRONT_MATTER}", "", read_plain(path))
