"""Which voices a model has. This loads no weights."""

from pathlib import Path

from tts.errors import InputError
from tts.models.protocols import Model
from tts.voices import saved
from tts.voices.manifests import Voice, manifests

CLIP_SUFFIXES = (".wav", ".mp3", ".flac", ".ogg", ".opus", ".m4a", ".webm")
EXPORT_SUFFIX = ".safetensors"
SUFFIXES = (*CLIP_SUFFIXES, EXPORT_SUFFIX, saved.SUFFIX)  # of files with one name, the later kind counts


class Catalogue:
    def __init__(self, model: Model, folder: Path) -> None:
        self.model, self.folder = model, folder

    def presets(self) -> dict[str, Voice]:
        family, names = self.model.family, self.model.preset_names()
        known = {name: voice for name, voice in manifests().items() if voice.model == family}
        ordered = sorted(names, key=lambda name: name != self.model.default_voice)
        return {name: known.get(name, Voice(name, family)) for name in ordered}

    def files(self) -> dict[str, Path]:
        """The user's own voices. A name is only ever looked up here, and never made into a path."""
        if not self.folder.is_dir():
            return {}
        files = [file for file in self.folder.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
        return {file.stem: file for file in sorted(files, key=lambda f: (f.stem, SUFFIXES.index(f.suffix.lower())))}

    def voices(self) -> list[Voice]:
        """The default first. A user's file takes the place of a preset with its name."""
        own = self.files() if self.model.takes_clips else {}
        return list((self.presets() | {name: Voice(name, self.model.family, built_in=False) for name in own}).values())

    def unknown(self, name: object) -> InputError:
        family, shown = self.model.family, f"{name!r:.60}"
        if isinstance(name, str) and name in manifests() and manifests()[name].model != family:
            cause = f"The voice {shown} is for the {manifests()[name].model} model, not {family}."
        elif isinstance(name, str) and name in self.files():
            cause = f"The voice {shown} is a clone, which the {family} model cannot speak."
        else:
            cause = f"Unknown voice {shown}."
        names = [voice.name + ("" if voice.commercial else " (non-commercial)") for voice in self.voices()]
        return InputError(f"{cause} Choose one of: {', '.join(names)}.")
