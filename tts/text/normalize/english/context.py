"""Infers the grammatical role of a number from the English words around it."""

from tts.text.normalize.rules import RuleMatch
from tts.text.patterns import word_set

FUNCTION_WORDS = word_set(
    "a about after against ago ahead all an and apart are as at away back be because been before behind below between "
    "but by can could did down each every for from had has have he her here high his i if in into is it its last later "
    "less long more my next no not now of off on onto or our out over per she should since so tall than that the their "
    "then there these they this those to today under until up was we were what when where which while who wide will "
    "with would you your"
)

_LABELS = (
    "apartment|apt|article|bus|chapter|class|clause|equation|exhibit|exit|fig|figure|flat|flight|form|gate|grade|highway|"
    "hwy|item|level|line|model|no|page|panel|paragraph|part|platform|question|room|route|row|rule|seat|section|"
    "size|step|suite|table|terminal|type|unit|version"
)


def is_labelled(found: RuleMatch) -> bool:
    """Return True if the number is part of a label, as in "seat 12 A" and "I-35W"."""
    return found.follows(rf"(?i:\b(?:{_LABELS})s?)\.? #?|\b[A-Z]+-|#")


def ends_name(found: RuleMatch) -> bool:
    """Return True if the number ends a product name, as in "an iPhone 6s" and "the Pixel 4a"."""
    return found.follows(r"(?:\b[a-z]+[A-Z]\w*|[\w,] [A-Z][a-z]+) ")


def is_near(found: RuleMatch, words: str) -> bool:
    """Return True if the context on either side has a word that starts with the pattern `words`."""
    return found.follows(rf"(?i:\b(?:{words})).*") or found.precedes(rf".*(?i:\b(?:{words}))")


def next_word(found: RuleMatch) -> str:
    return found.after.split()[0].rstrip(".,;:!?\"')") if found.precedes(" [A-Za-z]") else ""


def describes_noun(found: RuleMatch) -> bool:
    """Return True if the amount modifies a noun, as in "a $5 bill". Its unit is then spoken in the singular."""
    word = next_word(found)
    return found.follows(r"\b[Aa]n? ") and word != "" and word.lower() not in FUNCTION_WORDS
