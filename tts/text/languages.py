"""The codes, English names and scripts of languages. Babel is slow to import, so the common ones are listed here."""

import functools
import re
from collections.abc import Mapping

from tts.text.alphabet import LATIN, Scripts
from tts.text.patterns import word_map

LANGUAGE_CODES = word_map(
    "english en, french fr, german de, italian it, portuguese pt, spanish es, dutch nl, "
    "russian ru, chinese zh, japanese ja, korean ko"
)
LANGUAGES = tuple(LANGUAGE_CODES.values())
_ALIASES = word_map("nb no, nn no, iw he, cmn zh, farsi fa, bengali bn, mandarin zh, fil tl, filipino tl, lao lo")
# The ISO 15924 codes that stand for several Unicode scripts, or that Unicode does not use.
_UNICODE_SCRIPTS: Mapping[str, Scripts] = {
    "Hans": ("Han",),
    "Hant": ("Han",),
    "Jpan": ("Han", "Hiragana", "Katakana"),
    "Kore": ("Hangul", "Han"),
    "Aran": ("Arabic",),
    "Beng": ("Bengali",),
    "Orya": ("Oriya",),
}


def language_code(given: str) -> str:
    """Return the code for a tag such as `pt-BR`, or for an English name. Anything else is only made lower case."""
    name = re.split("[-_]", given.strip().lower())[0]
    if name in LANGUAGE_CODES or name in _ALIASES or len(name) <= 3:
        return LANGUAGE_CODES.get(name) or _ALIASES.get(name, name)
    code = next((code for code, known in _names().items() if known.lower() == name), name)
    return _ALIASES.get(code, code)


def is_language(code: str) -> bool:
    return code in LANGUAGES or code in _names()


def language_name(code: str) -> str:
    """Return the language's English name, or else the quoted code."""
    common = (name.title() for name, known in LANGUAGE_CODES.items() if known == code)
    return next(common, None) or _names().get(code, f"{code!r:.20}")


@functools.cache
def scripts_of(code: str) -> Scripts:
    """Return the Unicode scripts in which the language is usually written, and Latin for the names in its texts."""
    if code == "en":
        return LATIN
    from babel import Locale
    from babel.core import get_global, parse_locale

    script = parse_locale(get_global("likely_subtags").get(code, "und_Latn"))[2] or "Latn"
    own = _UNICODE_SCRIPTS.get(script) or (Locale("en").scripts[script].replace(" ", "_"),)
    return tuple(dict.fromkeys([*own, *LATIN]))


@functools.cache
def _names() -> Mapping[str, str]:
    from babel import Locale

    return {code: name for code, name in Locale("en").languages.items() if "_" not in code}
