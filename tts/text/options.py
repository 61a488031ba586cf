"""How a request's text is to be read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tts.errors import InputError
from tts.text.alphabet import LATIN, Scripts
from tts.text.patterns import table
from tts.text.pronunciations import check_pronunciations

LANGUAGE_CODES = table(
    "english en, french fr, german de, italian it, portuguese pt, spanish es, dutch nl, "
    "russian ru, chinese zh, japanese ja, korean ko"
)
LANGUAGES = tuple(LANGUAGE_CODES.values())


@dataclass(frozen=True)
class TextOptions:
    language: str = "en"  # empty if it is not known: no language's numbers are then put into words
    normalize: bool = True  # False: no clean-up and no number words; tags and pronunciations still work
    pronunciations: Mapping[str, str] = field(default_factory=dict)  # written -> spoken
    voices: Collection[str] | None = None  # the names that a voice tag may use; None allows any
    scripts: Scripts = LATIN  # those that the model reads

    def __post_init__(self) -> None:
        if self.language not in (*LANGUAGES, ""):
            raise InputError(f"The language {self.language!r:.40} is not known. Use one of: {', '.join(LANGUAGES)}.")
        check_pronunciations(self.pronunciations)

    @property
    def unspaced(self) -> bool:
        """Whether the model reads Chinese or Japanese, whose marks then count, with no space after them."""
        return "Han" in self.scripts
