"""Infers the case and gender of a number from the words around it."""

import re

from tts.text.normalize.localized.speller import Speller
from tts.text.normalize.rules import RuleMatch

_GOVERNS_DATIVE = "mit|in|nach|vor|seit|von|bei|zu|aus|ab"
_WEAK_LEADS = (
    rf"am|im|vom|zum|zur|beim|de[mns]|seit|ab|bis|(?:{_GOVERNS_DATIVE}|an|auf) \w*er|"
    r"(?:[msdk]?ein|ihr|unser|jed|dies)e[mns]|[msd]einer|ihrer"
)
_NEUTER = r" (?:Mal|Kapitel|Buch|Jahr|Jahrhundert|Kind|Spiel|Semester|Quartal|Tor|Album|\w+geschoss|\w+chen)\b"


def is_dative(found: RuleMatch) -> bool:
    return found.follows_word(_GOVERNS_DATIVE)


def next_word(found: RuleMatch) -> str:
    word = re.match(r" ([^\W\d]+)", found.after)
    return word[1] if word else ""


def counted_noun(speller: Speller, found: RuleMatch) -> str:
    """Return the word that the number counts, or "" if the number is a label, as in "page 21"."""
    is_label = found.follows_word(speller.words.labels) or found.follows(r"[^\W\d]-?|\b[Nn]\.?[º°]? ")
    return "" if is_label else next_word(found)


def german_ending(speller: Speller, found: RuleMatch) -> str:
    """Return the inflection to add to a German ordinal such as "dritte", from its article or else its noun."""
    earlier = r"(?: \d+\.(?: und| oder| ?[-–/]))? ?"  # the article of "am 3. und 4. Mai" serves both
    if found.follows(rf"(?i:\b(?:{_WEAK_LEADS})){earlier}"):
        return "n"
    noun = next_word(found)
    if found.follows(rf"(?i:\b(?:der|die|das|ins|jede[rs]?)){earlier}") or (noun and speller.is_feminine(noun)):
        return ""
    return "s" if found.precedes(_NEUTER) else "r"
