"""Verbalizes Roman numerals where the context shows that they are not letters or the pronoun "I"."""

from tts.text.normalize.english.spelling import cardinal, ordinal
from tts.text.normalize.rules import Rule, RuleMatch
from tts.text.numerals import NUMERAL, roman_value

_NUMERAL = rf"(?<![\w.-]){NUMERAL}(?!\w|-[a-z]|'[^s])"
_LABELS = (
    "Chapter|Part|Book|Volume|Vol\\.|Ch\\.|Act|Scene|Section|Article|Title|Appendix|Phase|Stage|Type|Class|Level|Grade|"
    "Tier|Episode|Canto|Psalm|Table|Figure|Plate|Schedule|Division|Mark|Round|Unit|Lesson|Category|Series|War|Bowl|Page"
)
_RULERS = (
    "Henry|Edward|George|William|Charles|James|Richard|Elizabeth|Mary|Louis|Philip|John|Paul|Pius|Leo|Benedict|Gregory|"
    "Clement|Innocent|Urban|Alexander|Nicholas|Peter|Ivan|Catherine|Frederick|Wilhelm|Ferdinand|Francis|Napoleon|"
    "Ramses|Ramesses|Thutmose|Felipe|Carlos|Alfonso|Constantine|Darius|Cleopatra|Ptolemy|Otto|Gustav|Christian|Harald|Isabella"
)
_RANKS = r"(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Kaiser|Prince|Sultan|Pharaoh)"
_VERB_AFTER_I = r"'| (?:AM|WAS|HA(?:VE|D)|DO|DID|CAN|WILL|[CW]OULD|THINK|KNOW|READ|LIKE|LOVE|WANT|NEED|\w{3,}ED)\b"


def _numeral(found: RuleMatch) -> str | None:
    numeral, value = found[0], roman_value(found[0])
    if len(numeral) == 1 and numeral not in "IVX":
        return None
    pronoun = numeral == "I" and found.precedes(r" (?!(?:of|and|in|is|to|the|ended|began|begins|covers)\b)[a-z]")
    if found.follows(r"World War ") or (
        found.follows(rf"\b(?:{_LABELS}) ") and not (pronoun and found.follows("Mark "))
    ):
        return cardinal(value)
    if numeral != "I" and value < 100 and found.follows(rf"\b(?i:{_LABELS})s? |\b[IVX]+(?: and | to |, |–)"):
        return cardinal(value)
    if found.follows(rf"\b(?:{_LABELS.upper()}) ") and not found.precedes(" [A-Za-z]"):
        return cardinal(value)
    # A heading in capitals, but not "THE BOOK I READ" or "PART I THINK IS BEST".
    if found.follows(rf"(?:^|[.:] )(?:{_LABELS.upper()}) ") and not found.precedes(_VERB_AFTER_I):
        return cardinal(value)
    if len(numeral) > 1 and found.precedes(r" (?i:century|dynasty|olympiad|corps|congress)"):
        return ordinal(value)
    if value >= 40:
        return cardinal(value) if len(numeral) >= 4 else None
    if found.follows(rf"\b{_RANKS} (?:[A-Z]\w+ ){{1,2}}"):
        return f"the {ordinal(value)}"
    if found.follows(rf"\b(?:{_RULERS}) ") and not (len(numeral) == 1 and found.precedes(r"\. [A-Z]")):
        subject = found.follows(r"(?:^|\b(?:of|under|by|when|after|Then|But|When|After|Under) )\w+ ")
        return f"the {ordinal(value)}" if subject or not pronoun else None
    if numeral in ("II", "III", "IV") and found.follows(r"\b[A-Z][a-z]+ (?:[A-Z]\. )?[A-Z][a-z]+,? "):
        titled = found.follows(r"(?:Wars|Trek|Fantasy|Auto|Fighter|Souls|The \w+) ")
        return cardinal(value) if titled else f"the {ordinal(value)}"
    named = found.follows(r"\b[A-Z][a-z]+ ") and not found.follows(r"\b(?:An?|The|His|Her) ")
    if len(numeral) > 1 and (named or numeral not in ("IV", "XX", "XXX", "VI", "XI")):
        return cardinal(value)
    if numeral == "V" and named and not found.follows(r"^\w+ ") and not found.precedes(r"\. [A-Z]"):
        return cardinal(value)
    return None


RULES = (
    Rule(
        r"\bWW ?(II?|[12])\b", lambda found: f"World War {'One' if found[1] in ('I', '1') else 'Two'}", prefilter="WW"
    ),
    Rule(_NUMERAL, _numeral, prefilter=r"[IVXLCDM]\b"),
)
