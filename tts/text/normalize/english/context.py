"""Guesses at grammar from the words around a number."""

from tts.text.normalize.rules import Found
from tts.text.patterns import word_set

FUNCTION_WORDS = word_set(
    "a about after against ago ahead all an and apart are as at away back be because been before behind below between "
    "but by can could did down each every for from had has have he her here high his i if in into is it its last later "
    "less long more my next no not now of off on onto or our out over per she should since so tall than that the their "
    "then there these they this those to today under until up was we were what when where which while who wide will "
    "with would you your"
)


def next_word(found: Found) -> str:
    return found.after.split()[0].rstrip(".,;:!?\"')") if found.precedes(" [A-Za-z]") else ""


def describes_noun(found: Found) -> bool:
    """True in "a $5 bill" and "a 10 km race", where the unit is said in the singular."""
    word = next_word(found)
    return found.follows(r"\b[Aa]n? ") and word != "" and word.lower() not in FUNCTION_WORDS
