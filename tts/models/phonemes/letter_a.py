"""Tells the letter "A" from the article."""

from collections.abc import Sequence

from tts.models.phonemes.tagger import tag_of
from tts.text.patterns import word_set

_NEVER_AFTER_ARTICLE = word_set(
    "and or nor but is are was were has had does did would could should equals "
    "to of in on at for from with by as than then if when because that which the"
)
_LABELS = word_set(
    "an the plan vitamin hepatitis influenza type grade class group team option exhibit appendix annex section "
    "part figure table column row point letter series model block gate platform terminal wing side schedule category"
)
_NOUN_PHRASE_TAGS = ("NN", "JJ", "RB", "VBG", "VBN")


def is_letter_a(words: Sequence[str], index: int) -> bool:
    """Return whether `words[index]`, which is "A" or "a", names the letter. Thread-safe."""
    previous = words[index - 1] if index else ""
    following, after_that = [*words[index + 1 : index + 3], "", ""][:2]
    if not following.isalpha():
        return False  # eSpeak already names the letter before punctuation.
    if not previous.isalpha() and following in ("for", "with", "then", "if"):
        return False  # "A for loop", "A then unknown actor"
    if following in _NEVER_AFTER_ARTICLE and after_that != "-":
        # Dialect has "a" for "have" or "of", and an article before a quoted word is "a", so be stricter with it.
        return words[index] == "A" or previous == "letter" or following in ("and", "or", "is", "equals")
    if words[index] == "a":
        return False
    if _is_initial(previous) or (_is_initial(following) and _is_initial(after_that)):
        return True  # a spelled word, such as "U S A", but not "A U.S. official"
    if previous in ("and", "or") and index > 1 and _is_initial(words[index - 2]):
        return True  # "Q and A session"
    if not previous.isalpha() or not following.islower():
        return False  # The start of a sentence or a quotation, or a title in which every word has a capital.
    if previous.lower() in _LABELS:
        return True
    # Text that was in capitals may keep its "A", so the capital alone does not settle it.
    return not tag_of(words, index + 1).startswith(_NOUN_PHRASE_TAGS) and following not in ("hundred", "thousand")


def _is_initial(word: str) -> bool:
    return len(word) == 1 and word.isupper() and word != "I"
