"""Lists a model's voices, without loading its weights."""

import functools
import logging
import os
import re
from pathlib import Path

from tts.errors import InputError
from tts.files import explain_write_errors
from tts.models.base import ANYONE, Model
from tts.voices import saved
from tts.voices.manifests import Voice, manifests

log = logging.getLogger(__name__)

CLIP_SUFFIXES = (".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".webm")
EXPORT_SUFFIX = ".safetensors"
# Among files with the same name, the later suffix in this tuple wins.
SUFFIXES = (*CLIP_SUFFIXES, EXPORT_SUFFIX, saved.SUFFIX)
MAX_LISTED_VOICES = 60  # In an error message. One model has 904.


class Catalogue:
    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.folder = model, folder

    def presets(self) -> dict[str, Voice]:
        family, names = self.model.family, self.model.preset_names()
        known = {name: voice for name, voice in manifests().items() if voice.model == family}
        ordered = sorted(names, key=lambda name: name != self.model.default_voice)
        return {name: known.get(name) or self._without_manifest(name) for name in ordered}

    def _without_manifest(self, name: str) -> Voice:
        model = self.model
        if not model.licence_url:
            return Voice(name, model.family)
        return Voice(name, model.family, model.default_language, model.licence_url, commercial=model.commercial)

    def own_voice(self, name: str, commercial: bool, notice: str | None = None) -> Voice:
        """Describe a user's voice. The model's terms apply to its speech too."""
        commercial = commercial and self.model.commercial is not False
        return Voice(name, self.model.family, commercial=commercial, built_in=False, notice=notice)

    def files(self) -> dict[str, Path]:
        """Return the user's voice files. Names are only looked up in this, and never turned into paths."""
        files = voice_files(self.folder)
        if ANYONE in files and ANYONE in self.model.preset_names():  # Every designed voice would become that speaker.
            del files[ANYONE]
        return files

    def voices(self) -> list[Voice]:
        """Return all voices, with the default first. A user's file replaces a preset of the same name."""
        files = self.files() if self.model.capabilities.supports_cloning else {}
        own = {name: self.own_voice(name, saved.is_commercial(file)) for name, file in files.items()}
        return list((self.presets() | own).values())

    def delete(self, name: str) -> bool:
        """Delete a saved voice, and return whether it existed. A raw clip is refused: it may be the only copy."""
        if (file := self.files().get(name)) is None:
            return False
        if file.suffix.lower() != saved.SUFFIX:
            raise InputError(f"The voice {name!r} is a file that was put in the voices folder. Remove it there.")
        with explain_write_errors(file):
            file.unlink(missing_ok=True)
        return True

    def unknown_voice_error(self, name: object) -> InputError:
        family, shown = self.model.family, f"{name!r:.60}"
        if isinstance(name, str) and name in manifests() and manifests()[name].model != family:
            cause = f"The voice {shown} is for the {manifests()[name].model} model, not {family}."
        elif isinstance(name, str) and name in manifests():
            cause = f"The voice {shown} is not among those of {Path(self.model.name).name}, which speaks this text."
        elif isinstance(name, str) and name in self.files():
            cause = f"The voice {shown} is a clone, which the {family} model cannot speak."
        else:
            cause = f"Unknown voice {shown}."
        names = [voice.name + (f" ({voice.terms})" if voice.terms else "") for voice in self.voices()]
        more = f", and {len(names) - MAX_LISTED_VOICES} more" if len(names) > MAX_LISTED_VOICES else ""
        return InputError(f"{cause} Choose one of: {', '.join(names[:MAX_LISTED_VOICES])}{more}.")


class BuiltInCatalogue(Catalogue):
    """The catalogue for a client that may not know about saved voices, so that no lookup or error finds one."""

    def files(self) -> dict[str, Path]:
        return {}


def voice_files(folder: Path) -> dict[str, Path]:
    """Return the voice files in `folder`, by the voice's name."""
    try:
        found = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
    except OSError as error:
        if not isinstance(error, FileNotFoundError):
            _warn_once(f"Cannot list the voices in {folder}: {error.strerror}. Check TTS_VOICES_DIR.")
        return {}
    files = {}
    for file in sorted(found, key=lambda file: (file.stem, SUFFIXES.index(file.suffix.lower()))):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a link into a closed folder)
            files[_name_of(file)] = file
        else:
            _warn_once(f"The voice {_name_of(file)!r} is left out: it is a folder, or a broken link.")
    return files


def _name_of(file: Path) -> str:
    """Return the voice's name. Bytes that are not UTF-8 are read as Windows-1252, so that clients can receive it."""
    return re.sub(r"[\udc80-\udcff]", lambda byte: bytes([ord(byte[0]) & 0xFF]).decode("cp1252", "replace"), file.stem)


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
