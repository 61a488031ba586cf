"""The built-in voices, each described by a small file in `voices/`."""

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts.files import CHECKOUT
from tts.models.base import NON_COMMERCIAL

INSTALLED_VOICES = Path(__file__).with_name("builtin")  # A wheel installs `voices/` here.


@dataclass(frozen=True)
class Voice:
    """A voice's name and description. Pass it, or its name, to `speak` or `stream`."""

    name: str
    model: str  # The model family that speaks it.
    language: str = ""
    licence: str = ""
    credit: str = ""
    source: str = ""
    commercial: bool | None = True  # None if only its licence can tell.
    built_in: bool = True
    notice: str | None = None  # A message from cloning, such as that the clip was trimmed.
    title: str = ""  # The name to show, if it is not just `name` with capitals.
    description: str = ""

    @property
    def label(self) -> str:
        """The name for a menu, with what a user should know before choosing it."""
        notes = [self.language, self.terms, "" if self.built_in else "cloned"]
        return f"{self.name} ({', '.join(filter(None, notes))})" if any(notes) else self.name

    @property
    def terms(self) -> str:
        """The words "non-commercial" if that is known to apply, and otherwise an empty string."""
        return NON_COMMERCIAL if self.commercial is False else ""

    def listing(self) -> dict[str, Any]:
        """Return the voice as the APIs list it. Clients show `name` and send `id`."""
        facts = {
            key: getattr(self, key)
            for key in ("model", "language", "licence", "credit", "source", "commercial", "description")
        }
        return {"id": self.name, "name": self.label, "built_in": self.built_in, **facts}


@functools.cache
def manifests() -> Mapping[str, Voice]:
    folder = INSTALLED_VOICES if any(INSTALLED_VOICES.glob("*.toml")) else CHECKOUT / "voices"
    files = sorted(folder.glob("*.toml"))
    return {file.stem: Voice(file.stem, **tomllib.loads(file.read_text(encoding="utf-8-sig"))) for file in files}
