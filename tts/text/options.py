"""Defines the options that control how a request's text is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tts.errors import InputError
from tts.text.alphabet import LATIN, Scripts
from tts.text.patterns import word_map
from tts.text.pronunciations import check_pronunciations

LANGUAGE_CODES = word_map(
    "english en, french fr, german de, italian it, portuguese pt, spanish es, dutch nl, "
    "russian ru, chinese zh, japanese ja, korean ko"
)
LANGUAGES = tuple(LANGUAGE_CODES.values())


@dataclass(frozen=True)
class TextOptions:
    """The options of `read` and `read_stream`. Immutable.

    Args:
        language: One of `LANGUAGES`, or "" if it is unknown. Numbers are then left for the model to read.
        normalize: False turns off the clean-up and verbalization. Tags and pronunciations still work.
        pronunciations: Maps written words or phrases to their spoken forms.
        voices: The names that a voice tag may use. None allows any name.
        scripts: The Unicode scripts that the model reads.

    Raises:
        InputError: The language is unknown, or the pronunciations are invalid or over their limits.
    """

    language: str = "en"
    normalize: bool = True
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    voices: Collection[str] | None = None
    scripts: Scripts = LATIN

    def __post_init__(self) -> None:
        if self.language not in (*LANGUAGES, ""):
            raise InputError(f"The language {self.language!r:.40} is not known. Use one of: {', '.join(LANGUAGES)}.")
        check_pronunciations(self.pronunciations)

    @property
    def unspaced(self) -> bool:
        """Return True if the model reads Chinese or Japanese, whose punctuation ends a clause without a space."""
        return "Han" in self.scripts
