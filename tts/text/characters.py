"""Normalizes characters, and removes those that the models cannot speak."""

import re
import unicodedata

from tts.spacing import SCRIPT_MARKS, WIDE, WIDE_CLOSERS, WIDE_MARKS, WIDE_OPENERS
from tts.text.alphabet import Scripts, foreign_letter, letters_of
from tts.text.omissions import Omission, OmissionCounter
from tts.text.patterns import compiled

EMOJI = "\ufffc"  # The placeholder for a run of emoji. Between words, it becomes a comma.
OPENERS = "\"'([{«‹“‘„¿¡" + WIDE_OPENERS
CLOSERS = "\"')]}»›”’" + WIDE_CLOSERS

# A zero-width non-joiner is part of the spelling in Persian and in Indic scripts, so captions must keep it there.
_UNSAFE = r"[\p{Cc}\p{Cs}\p{Co}\p{Cn}\ufffc\ufffd]|(?!\u200d|(?<=[\p{Arabic}\p{M}])\u200c)\p{Cf}"
_EMOJI_RUN = (
    r"(?:[0-9#*]\ufe0f?\u20e3|(?!↔(?!\ufe0f))"
    r"[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}✓✗★☆])+"
)
_FIELDS = "alt|target|param|type|returns?|rtype|raises|width|height|align|caption"  # reStructuredText fields.
_SHORTCODES = rf"(?<![\w:])(?!:(?:{_FIELDS}):)(?::(?:[a-z][a-z\d_-]+|[-+]1|100):)+(?![\w:])"
_EMOTICON = rf"(?<![^ ])(?:[:;]-?[()DPp]+|<3+|\^_*\^)(?![^ ])|{_SHORTCODES}"
_PLAIN_FORMS = {
    **dict.fromkeys("‘’‚‛′´ʼ‹›", "'"),
    **dict.fromkeys("“”„‟″", '"'),
    **dict.fromkeys("‐‑‒−", "-"),
    **dict.fromkeys("―⸺⸻", "—"),
    **dict.fromkeys("™®℠\xa0\u2009\u202f\u0640\ufe0e", ""),
    **SCRIPT_MARKS,
    **{"⁄": "/", "∕": "/", "‼": "!", "⁉": "?", "‽": "?", "。": ".", "、": ",", "©": "(c)", "№": "#"},
}
# After one of these units or functions, a raised 2 or 3 is an exponent and not a footnote mark.
POWER_WORDS = r"inch(?:es)?|miles?|f[oe][oe]t|yards?|\w*met(?:er|re)s?|sec|sin|cos|tan"
# A raised number after a word or a mark, unless the word is a unit or a function that takes a power.
_FOOTNOTE_MARK = (
    r"(?:(?<=[^\W\d]{3})|(?<=[.,;:!?]))"
    rf"(?!(?<=\b(?:{POWER_WORDS}|mol))[²³](?![⁰¹²³⁴-⁹]))[⁰¹²³⁴-⁹]+"
)
# After an Indic virama, a zero-width joiner or non-joiner can change the sound. Elsewhere it only affects the shapes.
_SILENT_JOINER = "(?<![\u094d\u09cd\u0acd\u0bcd\u0c4d\u0ccd\u0d4d\u0dca])[\u200c\u200d]"
_PLAIN = str.maketrans(_PLAIN_FORMS)


def strip_invisible(word: str) -> str:
    """Return `word` without control characters, lone surrogates and invisible characters."""
    return word if word.isascii() and word.isprintable() else str(compiled(_UNSAFE).sub("", word))


def one_line(text: str) -> str:
    """Return `text` with single spaces and no invisible characters, for titles, names and instructions."""
    return " ".join(filter(None, map(strip_invisible, text.split())))


def normalize_characters(word: str, keep_wide: bool = False) -> str:
    """Replace typographic quotes, letters and digits with plain ones, and each run of emoji with `EMOJI`.

    The input must have been through `strip_invisible`. With `keep_wide`, full-width punctuation is left unchanged.
    """
    if keep_wide and not word.isascii():
        return "".join(part if part in WIDE else normalize_characters(part) for part in re.split(f"([{WIDE}])", word))
    word = re.sub(_EMOTICON, EMOJI, word)
    if word.isascii() or word == "−":  # A minus sign on its own must not become a dash.
        return word
    word = compiled(_EMOJI_RUN).sub(EMOJI, re.sub(_SILENT_JOINER, "", word).translate(_PLAIN)).replace("\ufe0f", "")
    word = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", word)  # Otherwise 1½ would become 11/2.
    word = re.sub(r"(?<![^\W\d])[º˚](?=[CF]\b)", "°", word)
    word = compiled(_FOOTNOTE_MARK).sub("", word)
    word = re.sub(r"(?<=[\w)])(?<![⁰¹²³⁴-⁹ⁿˣ])(?=[⁻⁰¹²³⁴-⁹ⁿˣ])", "^", word)
    word = "".join(part if part in "ºª" else unicodedata.normalize("NFKC", part) for part in re.split("([ºª])", word))
    return re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), word).translate(_PLAIN)


def count_removed_characters(word: str, omissions: OmissionCounter) -> None:
    """Count the emoji, symbols and footnote marks that `normalize_characters` would remove from `word`."""
    omissions.add(Omission.EMOJI, len(re.findall(_EMOTICON, word)))
    if not word.isascii():
        omissions.add_symbols(re.findall("[™®℠]", word))
        runs = compiled(_EMOJI_RUN).findall(re.sub("[™®©‼⁉]|\u200d.", "", word).replace("\ufe0f\u20e3", "\u20e3"))
        omissions.add(Omission.EMOJI, sum(len(compiled(r"\X").findall(run)) for run in runs))
        omissions.add(Omission.CITATION, len(compiled(_FOOTNOTE_MARK).findall(word)))


def count_unreadable(word: str, omissions: OmissionCounter) -> None:
    """Count the visible characters that `strip_invisible` would remove."""
    if not word.isascii():
        omissions.add(Omission.UNREADABLE, len(compiled(r"[\p{Cs}\p{Co}\p{Cn}\ufffc\ufffd]").findall(word)))


def lost_symbols(text: str, spoken: str) -> list[str]:
    """Return the symbols that `keep_speakable` removed from `text`. Punctuation does not count."""
    if text.isalpha():
        return []
    symbols = compiled(rf"(?![{EMOJI}^`|~<>])[\p{{S}}\p{{No}}\p{{Nl}}†‡‰‱§¶※%&@*#]").findall(text)
    return [symbol for symbol in symbols if symbol not in spoken]


def keep_speakable(text: str, symbols: str, scripts: Scripts, inner_marks: str = "") -> str:
    """Keep only words in `scripts`, digits, prosodic punctuation, and the regex character class `symbols`.

    Punctuation between two letters gets a space after it, unless it is one of `inner_marks`.
    """
    if text.isascii() and text.isalpha():
        return text
    text = re.sub(rf"(?<=\w){EMOJI}+(?=\w)|—+|--+|(?<!\S)[-–](?!\S)", ", ", text)
    text = re.sub(r"[\[{]", "(", re.sub(r"[\]}]", ")", text))
    text = compiled(rf"{foreign_letter(scripts)}\p{{M}}*|(?<![\p{{L}}\p{{M}}])\p{{M}}+").sub(" ", text)
    symbols += f"{WIDE}ー・" if "Han" in scripts else ""  # Unicode assigns the last two to no script.
    text = compiled(rf"[^{letters_of(scripts)}\p{{M}}\u200c\u200d0-9.,;:!?'\"()¿¡{symbols}-]").sub(" ", text)
    text = re.sub(r"([,;:!?()\"-])\1+", r"\1", re.sub(r"\.{4,}", "...", text))
    text = re.sub(r"(?<=[^\W\d])([,;:!?])(?=[^\W\d])", lambda mark: mark[0] + " " * (mark[0] not in inner_marks), text)
    text = re.sub(r" +(?=[.,;:!?)])|(?<=\() +|\( *\)", "", text)
    return " ".join(re.sub(r"(?<=[,;:!?]),", "", text).split())


def is_combining(character: str) -> bool:
    """Return True for a mark that belongs to the letter before it, such as a Thai vowel sign."""
    return unicodedata.category(character).startswith("M")


def has_speech(text: str) -> bool:
    return any(map(str.isalnum, text))


def last_mark(text: str) -> str:
    """Return the last character before any closing quotes, brackets and emoji. Punctuation becomes ASCII."""
    mark = text.rstrip(CLOSERS + EMOJI + " ")[-1:]
    return WIDE_MARKS.get(mark) or SCRIPT_MARKS.get(mark, mark)
