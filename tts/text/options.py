"""Defines the options that control how a request's text is read."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tts.errors import InputError
from tts.text.alphabet import LATIN, Scripts
from tts.text.languages import is_language
from tts.text.pronunciations import check_pronunciations


@dataclass(frozen=True)
class TextOptions:
    """The options of `read` and `read_stream`. Immutable.

    Args:
        language: A language's code, or "" if it is unknown. Without rules for it, numbers are left for the model.
        normalize: False turns off the clean-up and verbalization. Tags and pronunciations still work.
        pronunciations: Maps written words or phrases to their spoken forms.
        voices: The names that a voice tag may use. None allows any name.
        scripts: The Unicode scripts that the model reads.
        takes_ipa: Whether the model can be given a word's IPA. If not, IPA becomes a plain English spelling.

    Raises:
        InputError: The language is unknown, or the pronunciations are invalid or over their limits.
    """

    language: str = "en"
    normalize: bool = True
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    voices: Collection[str] | None = None
    scripts: Scripts = LATIN
    takes_ipa: bool = False

    def __post_init__(self) -> None:
        if self.language and not is_language(self.language):
            raise InputError(f"The language {self.language!r:.40} is not known. Use a code such as en or pl.")
        check_pronunciations(self.pronunciations)

    @property
    def unspaced(self) -> bool:
        """Return True if the model reads Chinese or Japanese, whose punctuation ends a clause without a space."""
        return "Han" in self.scripts
