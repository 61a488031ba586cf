"""Refuses text that is mostly in a script that the models cannot read."""

import unicodedata

from tts.errors import InputError
from tts.text.patterns import compiled

FOREIGN_LETTER = r"[^\P{L}\p{Latin}\p{Common}\p{Inherited}]"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# A script without spaces counts two letters as a word. A lone Greek letter is a symbol.
_FOREIGN_WORD = rf"[{_UNSPACED}]{{1,2}}|(?!\p{{Greek}}(?![\p{{Greek}}\p{{M}}]))(?:{FOREIGN_LETTER}\p{{M}}*)+"
_SAMPLE = 1024  # characters
_MOST_SAMPLES = 256


class AlphabetTally:
    """Counts the words of a text that are in Latin letters, and those that are not."""

    def __init__(self) -> None:
        self._latin = 0
        self._foreign = 0
        self._script = ""

    def add(self, text: str) -> None:
        self._latin += len(compiled(r"\p{Latin}+").findall(text))
        if not text.isascii() and (words := compiled(_FOREIGN_WORD).findall(text)):
            self._foreign += len(words)
            self._script = unicodedata.name(words[0][0], "non-Latin").split()[0].title().replace("Cjk", "Chinese")

    def check(self, allowance: int = 0) -> None:
        """Refuse the text if its foreign words outnumber its Latin ones by more than `allowance`."""
        if self._foreign > self._latin + allowance:
            raise InputError(
                f"The text is mostly in {self._script} script, and the voices read only the Latin alphabet. "
                "Translate it or write it in Latin letters."
            )

    @property
    def notice(self) -> str | None:
        """For a text that passes `check`, but has some words that will not be spoken."""
        return (
            f"Words in {self._script} script are left out: the voices read only the Latin alphabet."
            if self._foreign
            else None
        )


def tally_alphabet(text: str) -> AlphabetTally:
    """A long text is judged by evenly spread samples, so that its first sentence need not wait."""
    tally = AlphabetTally()
    if not text.isascii():
        for start in range(0, len(text), max(_SAMPLE, len(text) // _MOST_SAMPLES)):
            tally.add(text[start : start + _SAMPLE])
    return tally
