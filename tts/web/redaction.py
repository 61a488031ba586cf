"""Removes file system paths from errors and notices before they are sent to a client."""

import functools
import re
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import constants as hub_constants

from tts.settings import Settings
from tts.synthesis.synthesizer import Synthesizer

# Everything after the root is optional. A match that could fail late would take quadratic time on a client's input.
ABSOLUTE_PATH = re.compile(
    r"""
    (?<![\w:/\\.<\[~])                          # not inside a URL, a relative path or a closing tag
    (?:/|[A-Za-z]:[\\/]|\\\\)                   # the root, on POSIX or Windows
    (?:(?:[^\s/\\]*\w\ ){0,3}[^\s/\\]+[/\\]+)*  # folders, whose names may have up to four words
    (?:[^\s/\\]*\w)?                            # the last name, without the punctuation that follows it
    """,
    re.VERBOSE,
)
IPA_SYMBOL = re.compile("[\u0250-\u02ff]")  # Messages about pronunciations have IPA between slashes.


@functools.cache
def _known_folders() -> re.Pattern[str]:
    """Match paths in the server's own folders, whose names may have punctuation that `ABSOLUTE_PATH` stops at."""
    settings = Settings.from_env()
    folders = [settings.cache_dir, settings.voices_dir, Path(hub_constants.HF_HUB_CACHE), Path(sys.prefix)]
    folders += [Path(name).expanduser() for name in ("~", settings.model, *settings.models)]
    names = [str(folder) for folder in folders if folder.is_absolute() and len(folder.parts) > 2]
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?:{alternatives})(?:[/\\]\S*\w)?")


def redact_paths(text: str) -> str:
    """Replace each absolute path in `text` with "[path]"."""
    text = _known_folders().sub("[path]", text)
    return ABSOLUTE_PATH.sub(lambda found: "[path]" if _is_path(found[0]) else found[0], text)


def _is_path(candidate: str) -> bool:
    is_ipa = candidate.count("/") == 2 and candidate.endswith("/") and IPA_SYMBOL.search(candidate)
    return any(map(str.isalnum, candidate)) and not is_ipa


def public_status(synthesizer: Synthesizer, on_cpu: bool = False) -> dict[str, Any]:
    """Return `synthesizer.describe()` with no paths in its notices."""
    status = synthesizer.describe(on_cpu)
    return status | {"notices": [redact_paths(notice) for notice in status["notices"]]}
