"""Detects text in a script that the model cannot read, and rejects a text that is mostly in such a script."""

import unicodedata

from tts.errors import InputError
from tts.text.patterns import compiled

Scripts = tuple[str, ...]  # Unicode script names, such as "Latin" or "Han".
LATIN: Scripts = ("Latin",)

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}"  # In these scripts, two letters count as a word.
_SYMBOL = r"\p{Greek}(?![\p{Greek}\p{M}])"  # A single Greek letter is a mathematical symbol.
_SAMPLE_CHARS = 1024
_MAX_SAMPLES = 256


def letters_of(scripts: Scripts) -> str:
    """Return the contents of a regex character class that matches these scripts."""
    return "".join(rf"\p{{{script}}}" for script in scripts)


def foreign_letter(scripts: Scripts) -> str:
    """Return a pattern for one letter that is in none of these scripts."""
    return rf"[^\P{{L}}{letters_of(scripts)}\p{{Common}}\p{{Inherited}}]"


class ScriptCounter:
    """Counts the words of a text that are in the given scripts, and those that are not."""

    def __init__(self, scripts: Scripts) -> None:
        supported, foreign = f"[{letters_of(scripts)}]", foreign_letter(scripts)
        self._supported_word = rf"(?={supported})(?:{_UNSPACED}|{supported}+)"
        self._foreign_word = rf"(?={foreign})(?:{_UNSPACED}|(?!{_SYMBOL})(?:{foreign}\p{{M}}*)+)"
        self._description = "the Latin alphabet" if scripts == LATIN else f"these scripts: {', '.join(scripts)}"
        self._supported = 0
        self._foreign = 0
        self._script = ""

    def add(self, text: str) -> None:
        self._supported += len(compiled(self._supported_word).findall(text))
        if not text.isascii() and (words := compiled(self._foreign_word).findall(text)):
            self._foreign += len(words)
            self._script = unicodedata.name(words[0][0], "non-Latin").split()[0].title().replace("Cjk", "Chinese")

    def check(self, allowance: float = 0) -> None:
        """Raise `InputError` if the foreign words outnumber the others by more than `allowance`."""
        if self._foreign > self._supported + allowance:
            raise InputError(
                f"The text is mostly in {self._script} script, and the voices read only {self._description}. "
                "Translate it, write it in Latin letters, or choose a model that reads it."
            )

    @property
    def notice(self) -> str | None:
        """Return a message about the words that will not be spoken, or None if there are none."""
        notice = f"Words in {self._script} script are left out: the voices read only {self._description}."
        return notice if self._foreign else None


def sample_scripts(text: str, scripts: Scripts) -> ScriptCounter:
    """Count the words in evenly spaced samples of `text`, so that a long text does not delay its first sentence."""
    counter = ScriptCounter(scripts)
    if not text.isascii():
        for start in range(0, len(text), max(_SAMPLE_CHARS, len(text) // _MAX_SAMPLES)):
            counter.add(text[start : start + _SAMPLE_CHARS])
    return counter
