"""Verbalizes ordinals and Roman numerals."""

import re
from functools import partial

from tts.text.normalize.localized.context import german_ending, next_word
from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import Rule, RuleMatch
from tts.text.numerals import NUMERAL, roman_value

_GROUPED = r"[1-9]\d{0,2}(?:[ .]\d{3}){1,2}"
_QUEENS = "Elisabeth|Élisabeth|Elizabeth|Elisabetta|Isabel|Katharina|Catherine|Catalina|Caterina|Catarina|Mar[ií]a"
_RULERS = (
    r"Lud[ow]\w+|Lodewijk|Louis|Lu[ií]s|Luigi|[KC]arl(?:os?)?|Karel|Charles|Heinrich|Henri\w*|Hendrik|Enri\w+|Otto|"
    r"Friedrich|Fe?r[eé]d[eé]ri\w+|Federico|Wil+h?e[lm]+|Guill\w+|Guglielmo|Ph?ilip\w*|Felipe|Filip\w+|Fe?r\w+nando?|"
    r"Fran[çcz]\w+|Al?fonso|Pedro|Peter|Pierre|Pietro|Juan|João|Jean|Johannes|Giovanni|Paul[ou]?s?|Pa[bo]lo|P[ií][eou]s?|"
    rf"Le[oóã]\w*|Ben[eo]\w+|Bento|Gr[eé]go\w+|Napol\w+|Emanuele|Manuel|Umberto|Albert|Rams[eèé]s|"
    rf"George?|Jorge|Giorgio|Ed[ouw]+ardo?|Ri[ch]+ardo?|Jaime|Jakob|Jacques|Joseph|José|Ale[jsx]+and\w+|T\w+mos\w+|{_QUEENS}"
)


def _suffixed(speller: Speller, found: RuleMatch) -> str | None:
    digits = re.sub(r"\D", "", found[1])
    number = int(digits) if digits else roman_value(found[1])
    suffix, noun = found[2].lstrip("."), next_word(found)
    if not digits and (number >= 40 or found[0] in ("Ver", "Vers", "Ie", "Vie", "Ire")):
        return None
    if suffix in "º°" and found.precedes(r" ?[CF]\b"):
        return None
    is_led = found.follows_word("el|del|al|il|nel|o|no|do|ao")
    if suffix == "°" and (
        found.follows("-") or not (is_led or speller.is_noun(noun)) or found.precedes(r" ?[NSEOW]\b")
    ):
        return None
    if speller.language == "de":
        return speller.ordinal(number, suffix[2:])
    if suffix.startswith("nd"):
        return f"seco{suffix}"
    if speller.language == "nl":
        return speller.ordinal(number)
    if suffix.endswith(("ª", "a", "re", "res")):
        return speller.ordinal(number, "feminine")
    shortens = speller.language == "es" and (suffix == "er" or speller.is_noun(noun))  # "el tercer piso"
    return speller.ordinal(number, "masculine-adjective" if shortens else "")


def _german_ordinal(speller: Speller, found: RuleMatch) -> str | None:
    """Read a German number with a period as an ordinal. At the end of a sentence, it must follow an article."""
    ends_sentence = not found.after.strip("\"')")
    is_grouped = not found[1].isdecimal()  # "Er zahlte die 5.000." has an article, but is an amount.
    if ends_sentence and (is_grouped or not found.follows_word("am|vom|zum|de[rmn]|die|das")):
        return None
    return speller.ordinal(int(re.sub(r"\D", "", found[1])), german_ending(speller, found))


def _roman(speller: Speller, found: RuleMatch) -> str | None:
    numeral, value, language, words = found[1], roman_value(found[1]), speller.language, speller.words
    point = "" if language == "de" and found.after else found[2]
    if found.follows_word(words.labels) and (len(numeral) > 1 or numeral in "IVX"):
        return speller.whole(value) + found[2]
    if value >= 40:
        return None
    is_ordinal = language == "it" or (language != "fr" and value <= 10) or value == 1
    century = rf"(?i:\b(?:{words.century})) (?:[IVX]+(?: \w{{1,2}} |-))?"
    if found.follows(century):
        return (speller.ordinal(value) if is_ordinal else speller.whole(value)) + point
    if found.precedes(rf" (?i:{words.century})\b"):
        return speller.ordinal(value, german_ending(speller, found) if language == "de" else "")
    if found.follows(rf"\b(?:{_RULERS}) "):
        is_queen = found.follows(rf"(?:{_QUEENS}) ")
        if language in ("de", "nl"):
            return f"{'de' if language == 'nl' else 'die' if is_queen else 'der'} {speller.ordinal(value)}{point}"
        return (speller.ordinal(value, "feminine" * is_queen) if is_ordinal else speller.whole(value)) + point
    noun = next_word(found)
    if len(numeral) > 1 and language in ("es", "it", "pt") and noun.istitle():  # la II Guerra Mundial
        return speller.ordinal(value, "feminine" * speller.is_feminine(noun)) + point
    is_named = len(numeral) > 1 and found.follows(r"\w [A-Z][a-z]+ ") and not re.fullmatch("X+", numeral)
    return speller.whole(value) + found[2] if is_named else None


def rules(speller: Speller) -> list[Rule]:
    ends, suffixed = speller.words.ordinal_ends, partial(_suffixed, speller)
    if "º" in ends:
        ends += r"|\.?°"  # People often type a degree sign for the ordinal indicator.
    own = {
        "de": [Rule(rf"(?<![\w,])(?<!\d\.)({_GROUPED}|\d{{1,3}})\.(?![\d.])", partial(_german_ordinal, speller))],
        "fr": [Rule(rf"(?<![\w'])({NUMERAL})({ends})\b", suffixed, prefilter=r"[IVX][eèr]")],
    }
    return [
        Rule(rf"(?<![\w.,])({_GROUPED}|\d{{1,4}})\^?({ends})(?!\w)", suffixed),
        *own.get(speller.language, []),
        Rule(rf"(?<![\w.'])({NUMERAL})(?![\w'])(\.?)", partial(_roman, speller), prefilter=r"[IVXLC]\b"),
    ]
