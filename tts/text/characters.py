"""Brings the characters of a word down to those that the models know."""

import re
import unicodedata

from tts.spacing import WIDE, WIDE_CLOSERS, WIDE_MARKS, WIDE_OPENERS
from tts.text.alphabet import LATIN, Scripts, foreign_letter, letters_of
from tts.text.omissions import Omission, Omissions
from tts.text.patterns import compiled

EMOJI = "\ufffc"  # stands for a run of emoji, which is heard as a comma
OPENERS = "\"'([{«‹“‘„¿¡" + WIDE_OPENERS
CLOSERS = "\"')]}»›”’" + WIDE_CLOSERS

_UNSAFE = r"[\p{Cc}\p{Cs}\p{Co}\p{Cn}\ufffc\ufffd]|(?!\u200d)\p{Cf}"
_EMOJI_RUN = (
    r"(?:[0-9#*]\ufe0f?\u20e3|(?!↔(?!\ufe0f))"
    r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}✓✗★☆])+"
)
_FIELDS = "alt|target|param|type|returns?|rtype|raises|width|height|align|caption"  # of reStructuredText
_SHORTCODES = rf"(?<![\w:])(?!:(?:{_FIELDS}):)(?::(?:[a-z][a-z\d_-]+|[-+]1|100):)+(?![\w:])"
_EMOTICON = rf"(?<![^ ])(?:[:;]-?[()DPp]+|<3+|\^_*\^)(?![^ ])|{_SHORTCODES}"
_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛′´ʼ‹›", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒−", "-"),
    **dict.fromkeys("―⸺⸻", "—"),
    **dict.fromkeys("™®℠\xa0\u2009\u202f\u200d\ufe0e", ""),
    **{"⁄": "/", "∕": "/", "‼": "!", "⁉": "?", "‽": "?", "。": ".", "、": ",", "©": "(c)", "№": "#"},
}
# A raised number after a word or a mark, unless the word is a unit or a function that takes a power.
_FOOTNOTE_MARK = (
    r"(?:(?<=[^\W\d]{3})|(?<=[.,;:!?]))"
    r"(?!(?<=\b(?:inch(?:es)?|miles?|f[oe][oe]t|yards?|\w*met(?:er|re)s?|sec|sin|cos|tan|mol))[²³](?![⁰¹²³⁴-⁹]))[⁰¹²³⁴-⁹]+"
)
_PLAIN = str.maketrans(_PLAIN_FORMS)


def safe(word: str) -> str:
    """Without control characters, lone surrogates and invisible marks."""
    return word if word.isascii() and word.isprintable() else str(compiled(_UNSAFE).sub("", word))


def one_line(text: str) -> str:
    """Safe words with single spaces, for text that goes to a model without being read aloud."""
    return " ".join(filter(None, map(safe, text.split())))


def clean(word: str, keep_wide: bool = False) -> str:
    """A safe word or phrase with plain quotes, letters and digits in place of their decorated forms."""
    if keep_wide and not word.isascii():
        return "".join(part if part in WIDE else clean(part) for part in re.split(f"([{WIDE}])", word))
    word = re.sub(_EMOTICON, EMOJI, word)
    if word.isascii() or word == "−":  # alone, a minus sign must not become a dash
        return word
    word = compiled(_EMOJI_RUN).sub(EMOJI, word.translate(_PLAIN)).replace("\ufe0f", "")
    word = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", word)  # or 1½ would become 11/2
    word = re.sub(r"(?<![^\W\d])[º˚](?=[CF]\b)", "°", word)
    word = compiled(_FOOTNOTE_MARK).sub("", word)
    word = re.sub(r"(?<=[\w)])(?<![⁰¹²³⁴-⁹ⁿˣ])(?=[⁻⁰¹²³⁴-⁹ⁿˣ])", "^", word)
    word = "".join(part if part in "ºª" else unicodedata.normalize("NFKC", part) for part in re.split("([ºª])", word))
    return re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), word).translate(_PLAIN)


def count_removed_by_clean(word: str, omissions: Omissions) -> None:
    """Count what `clean` would remove from a safe word."""
    omissions.add(Omission.EMOJI, len(re.findall(_EMOTICON, word)))
    if not word.isascii():
        omissions.add_symbols(re.findall("[™®℠]", word))
        runs = compiled(_EMOJI_RUN).findall(re.sub("[™®©‼⁉]|\u200d.", "", word).replace("\ufe0f\u20e3", "\u20e3"))
        omissions.add(Omission.EMOJI, sum(len(compiled(r"\X").findall(run)) for run in runs))
        omissions.add(Omission.CITATION, len(compiled(_FOOTNOTE_MARK).findall(word)))


def count_unreadable(word: str, omissions: Omissions) -> None:
    """Count the visible characters that `safe` would remove."""
    if not word.isascii():
        omissions.add(Omission.UNREADABLE, len(compiled(r"[\p{Cs}\p{Co}\p{Cn}\ufffc\ufffd]").findall(word)))


def lost_symbols(text: str, spoken: str) -> list[str]:
    """Return the symbols that `speakable` removed from `text`. Punctuation, and ASCII used as such, do not count."""
    if text.isalpha():
        return []
    symbols = compiled(rf"(?![{EMOJI}^`|~<>])[\p{{S}}\p{{No}}\p{{Nl}}†‡‰‱§¶※%&@]").findall(text)
    return [symbol for symbol in symbols if symbol not in spoken]


def speakable(text: str, symbols: str, scripts: Scripts = LATIN) -> str:
    """`text` with only words in `scripts`, digits, the punctuation that shapes a phrase, and the class `symbols`."""
    if text.isascii() and text.isalpha():
        return text
    text = re.sub(rf"(?<=\w){EMOJI}+(?=\w)|—+|--+|(?<!\S)[-–](?!\S)", ", ", text)
    text = re.sub(r"[\[{]", "(", re.sub(r"[\]}]", ")", text))
    text = compiled(rf"{foreign_letter(scripts)}\p{{M}}*|(?<![\p{{L}}\p{{M}}])\p{{M}}+").sub(" ", text)
    symbols += f"{WIDE}ー・" if "Han" in scripts else ""  # Unicode gives the last two to no script
    text = compiled(rf"[^{letters_of(scripts)}\p{{M}}0-9.,;:!?'\"()¿¡{symbols}-]").sub(" ", text)
    text = re.sub(r"([,;:!?()\"-])\1+", r"\1", re.sub(r"\.{4,}", "...", text))
    text = re.sub(r"(?<=[^\W\d])([,;:!?])(?=[^\W\d])", r"\1 ", text)
    text = re.sub(r" +(?=[.,;:!?)])|(?<=\() +|\( *\)", "", text)
    return " ".join(re.sub(r"(?<=[,;:!?]),", "", text).split())


def has_speech(text: str) -> bool:
    return any(map(str.isalnum, text))


def last_mark(text: str) -> str:
    """The last character, not counting closing quotes, brackets and emoji. A wide mark comes as its ASCII twin."""
    mark = text.rstrip(CLOSERS + EMOJI + " ")[-1:]
    return WIDE_MARKS.get(mark, mark)
