"""Verbalizes telephone numbers, fractions, ranges, symbols, and finally any number that other rules have left."""

import re
from functools import partial

from tts.text.normalize.localized.context import counted_noun, is_dative, next_word
from tts.text.normalize.localized.speller import NUMBER, Speller
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.normalize.signs import GREEK, greek_name, power_words

_CALL = r"(?i:\b(?:t[eé]l|ll[aá]m|chiam|lig[au]|bel\b|ruf|appel|m[oó]vil|cel+ular|handy|fax|whatsapp)).{0,20}"
_YEAR_LEADS = "jahre?s?|seit|bis|ab|anno|sommer|winter|herbst|frühjahr|anfang|ende"
_SIGN_ALIASES = {"−": "-", "x": "×", "*": "×", "·": "×", "<=": "≤", ">=": "≥", "!=": "≠", "~": "≈", "§§": "§"}
_OPERAND = r"(?:[\d)]|\b[A-Za-z]) ?"


def _telephone(speller: Speller, found: RuleMatch) -> str | None:
    count = len(re.findall(r"\d", found[0]))
    if count < 7 or not (found[0][0] in "+0(" or found.follows(_CALL)):
        return None
    groups = re.findall(r"\d+", found[0])
    in_pairs = speller.language == "fr"
    words = ", ".join(
        speller.cardinal(each) if in_pairs and len(each) == 2 else speller.digits(each) for each in groups
    )
    return f"{speller.signs['+']} {words}" if "+" in found[0] else words


def _fraction(speller: Speller, found: RuleMatch) -> str:
    if len(found[2]) == 4:  # a season, or the number of a law
        return f"{speller.year(int(found[2]))} {speller.year(int(found[3]))}"
    words = speller.fraction(found[2], found[3])
    if found[1]:
        return f"{speller.cardinal(found[1])} {speller.signs['&']} {words}"
    noun = next_word(found)
    is_half_of_noun = found[0] == "1/2" and (speller.is_noun(noun) or noun in ("l", "kg"))
    if is_half_of_noun and speller.language in ("de", "es", "it", "pt"):
        feminine = speller.is_feminine(noun)
        if speller.language == "de":
            return "eine halbe" if feminine else "ein halber"
        return speller.words.parts[0].partition("o|")[0] + ("a" if feminine else "o")
    return words


def _dash(speller: Speller, found: RuleMatch) -> str | None:
    left, right = re.search(r"[\d.,]*$", found.before), re.match(r"[\d.,]*", found.after)
    assert left and right
    if found.follows(_OPERAND) and (found.precedes(r"[\w.,]+(?: ?[-+×*] ?[\w.,]+)* ?=") or found.follows(r"= ?\w+")):
        return f" {speller.signs['-']} "
    if not found.precedes(r"[€$£]?\d"):
        return None
    if found.follows(r"^|[ (=:]") or (found[0][0] == " " and found[0][-1] != " "):
        return f" {speller.signs['-']} " if found[0][-1] != " " else None
    if not found.follows(r"\d(?:\.|h| ?[%€°])?") or found.follows(r"[A-Za-z]-?\d+|\d-\d+") or found.precedes(r"\d+-\d"):
        return None
    if found.follows(rf"(?i:\b(?:{speller.words.between})) \S+"):
        return f" {speller.signs['&']} "
    is_score = (
        len(left[0]) == 1 == len(right[0].rstrip(".,")) and left[0] >= right[0][0] and found.follows(r"(?<![^\s(])\d")
    )
    return f" {speller.words.score if is_score else speller.signs['to']} "


def _symbol(speller: Speller, found: RuleMatch) -> str | None:
    sign = _SIGN_ALIASES.get(found[0], found[0])
    between = found.follows(_OPERAND) and found.precedes(r" ?(?:[\d(]|[a-z]\b)")
    if found[0] == "x":
        between = (found.follows(r"\d ?") and found.precedes(r" ?\d")) or (found.follows(r"\d") and found.precedes(" "))
    if found[0] == "/" and found.follows(r"[A-Za-z]") and found.precedes("[a-z]"):  # as in "t/m" and "s/n"
        return None
    if found[0] in "x*·/<>~" and not (between or (found[0] in "<>~" and found.precedes(r" ?\d"))):
        return None
    return f" {speller.signs[sign]} "


def _number(speller: Speller, found: RuleMatch) -> str:
    noun = counted_noun(speller, found)
    if re.fullmatch(r"0[1-9]", found[0]) and found.follows_word(speller.words.labels):
        return speller.whole(int(found[0]))
    if re.fullmatch(r"1\d{3}", found[0]) and (not speller.is_noun(noun) or found.follows_word(_YEAR_LEADS)):
        return speller.year(int(found[0]))
    if len(found[0]) > 9 and found[0].isdecimal() and not found[0].endswith("000"):
        return speller.digits(found[0])
    if speller.language == "de" and found[0] == "1" and found.precedes(r"-[a-z]| Uhr\b"):
        return "ein"
    return speller.cardinal(found[0], noun, is_dative(found))


def _in_parts(speller: Speller, found: RuleMatch) -> str:
    """Read a version number, a list without spaces, or a score, one number at a time."""
    joint = {".": speller.words.point, ",": ",", ":": speller.words.score}[found[1]]
    return f" {joint} ".join(map(speller.cardinal, found[0].split(found[1])))


def codes(speller: Speller) -> list[Rule]:
    """Return the rules that must run before those for amounts, which would otherwise match a part of their text."""
    short_forms = speller.words.before_numbers
    return [
        Rule(
            rf"(?<![\w.'])(?!(?<=\d )s\.)((?i:{any_of(short_forms)}))(?:\.|(?<=[º°]))(?= ?[\d\0+(])",
            lambda found: short_forms[found[1].lower()],
        ),
        Rule(
            r"(?<![\w.,/-])(?:\+\d{1,3} ?)?(?:\(\d{1,4}\) ?)?\d+(?:(?:[ /-]| / |\.(?=\d\d\b))\d{2,})*(?!\w|[.,:]\d)",
            partial(_telephone, speller),
        ),
        Rule(
            r"(?<![\w/.,])(?:(\d{1,3}) (?=\d/\d\b))?(\d{1,4})/([1-9]\d{0,3})(?![\w/]|[.,]\d)",
            partial(_fraction, speller),
        ),
    ]


def rules(speller: Speller) -> list[Rule]:
    signs = [*"+−=×÷±<>≤≥≠≈√∞%°&§x*·/~", "<=", ">=", "!=", "§§"]
    return [
        Rule(r" ?[-–] ?", partial(_dash, speller), prefilter=r"[-–]"),
        Rule(r"\^(-?)(\d+)", partial(power_words, speller.signs, speller.cardinal)),
        Rule(any_of(signs), partial(_symbol, speller), prefilter=r"[^\w\s.,;:!?'\"()-]|\d ?x"),
        Rule(rf"(?<![{GREEK}])[{GREEK}](?![^\W\dA-Za-z])", lambda found: greek_name(found[0]), prefilter=f"[{GREEK}]"),
        Rule(
            r"(?<![\w.,])(\d{2,4})(ern?|mal|fach\w*)\b",
            lambda found: speller.year(int(found[1])) + found[2] if speller.language == "de" else None,
        ),
        Rule(r"(?<!\w)'(\d\d)(?![\w'])", lambda found: speller.cardinal(found[1])),
        Rule(r"(?<![\d:])\d+(:)\d+(?::\d+)*(?![.,]?\d)", partial(_in_parts, speller)),
        Rule(NUMBER, partial(_number, speller)),
        Rule(r"\d+([.,])\d+(?:\1\d+)*", partial(_in_parts, speller)),
        Rule(r"\d+", lambda found: speller.cardinal(found[0])),
    ]
