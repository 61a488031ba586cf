"""Text in capitals, which the models would spell out or stumble over."""

import re

from tts.text.normalize.english.context import FUNCTION_WORDS
from tts.text.normalize.rules import Rule, RuleMatch
from tts.text.patterns import word_set

_COMMON_WORDS = (FUNCTION_WORDS - {"a", "i", "it", "who"}) | word_set("do don't please stop help warning never me go")
_INITIALISMS = word_set("AI API ATM BBC CEO CIA CPU DNA EU FAQ FBI GPU ID IRS NASA NATO OK UFO UK UN URL USA USB")


def _lower_case_capitals(found: RuleMatch) -> str | None:
    """Lower-case a word in a run of capitals that includes a common word. Models would otherwise spell it out."""
    word = found[0]
    if word in _INITIALISMS or not re.search("[AEIOUY]", word) or (word == "US" and found.follows("THE ")):
        return None
    run = re.split(r"\S*[a-z]\S*", found.before)[-1] + word + re.split(r"\S*[a-z]", found.after)[0]
    words = re.findall(r"[a-z']+", run.lower())
    if len("".join(words)) < 3 or _COMMON_WORDS.isdisjoint(words):
        return None
    return word.lower() if found.before.strip("\"'(") else word.capitalize()


RULES = (Rule(r"(?<![\w'\0])[A-Z][A-Z']*[A-Z](?![\w\0])", _lower_case_capitals, prefilter="[A-Z]{2}"),)
