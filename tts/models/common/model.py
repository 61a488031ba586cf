"""The base class of a family whose one checkpoint designs, clones and follows instructions, and has no presets."""

from pathlib import Path
from types import MappingProxyType
from typing import ClassVar, Self

from tts.errors import InputError
from tts.models.base import ANYONE, CLONING, DESIGN, Model
from tts.models.common.repository import CONFIG, FolderRepository, HubRepository, Repository

DEFAULT_VOICE = "default"
DEFAULT_VOICE_DESCRIPTION = "A clear, warm adult female voice, calm and natural, at a moderate pace."


class SingleCheckpointModel(Model):
    release: ClassVar[HubRepository]
    distinctive_file: ClassVar[str]  # With config.json, it identifies a folder of this family.

    default_language = ""
    default_voice = DEFAULT_VOICE
    designed_presets = MappingProxyType({DEFAULT_VOICE: DEFAULT_VOICE_DESCRIPTION})

    def __init__(self, name: str, files: Repository) -> None:
        self.name, self._files = name, files

    @classmethod
    def named(cls, config: str) -> Self:
        if config:
            raise InputError(f"Shiftvoice has no checkpoint {config!r:.40} of {cls.family}. Use `{cls.family}`.")
        return cls(cls.family, cls.release)

    @classmethod
    def in_folder(cls, folder: Path) -> Self | None:
        is_ours = (folder / CONFIG).exists() and (folder / cls.distinctive_file).exists()
        return cls(str(folder), FolderRepository(folder)) if is_ours else None

    def variant_for(self, purpose: str) -> str | None:
        return self.name if purpose in (CLONING, DESIGN) else None

    def preset_names(self) -> list[str]:
        return [DEFAULT_VOICE, ANYONE]


def within_limit(tokens: tuple[int, ...], limit: int, model: str, what: str) -> tuple[int, ...]:
    """Return the tokens of the instructions or the transcript. Raise `InputError` if there are too many."""
    if len(tokens) > limit:
        message = f"{model} takes {limit} tokens of {what}, about {limit * 2 // 3} words, and got {len(tokens)}."
        raise InputError(f"{message} Use fewer words.")
    return tokens
