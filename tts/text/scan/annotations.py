"""Recognises a language model's reasoning blocks and citation marks, neither of which is read aloud."""

import re

from tts.text.characters import last_mark
from tts.text.patterns import word_set
from tts.text.scan.source import SourceBuffer

_REASONING = "think|thinking|thought|thoughts|reason|reasoning|reflection|scratchpad|seed:think"
_REASONING_ENDS = {
    rf"(?i)<(?P<name>{_REASONING})(?:\s[^<>]*)?(?<!/)>": r"(?i)</\g<name>\s*>",
    r"""<details\s[^<>]*type=["'](?:reasoning|tool_calls)["'][^<>]*>""": "</details>",
    r"\[THINK\]": r"\[/THINK\]",
    r"<\|begin_of_thought\|>": r"<\|end_of_thought\|>",
    r"<\|channel\|>analysis": r"<\|channel\|>final",
}
_ARTICLES = word_set("a an the its of in inside between")  # After these words, a tag is only being mentioned.

_NUMBER = r"[1-9][0-9]{0,2}"
_NUMBERS = rf"{_NUMBER}(?: ?[,;–—-] ?{_NUMBER}){{0,30}}"
_NUMBERED = rf"\[(?P<inner>\\?\[)?(?P<numbers>{_NUMBERS})(?:, pp?\. ?[\d–-]+)?(?(inner)\\?\])\]"
_CLAUSE_END = r" ?[.,;:)\[(]"
_NAMED = (
    r"(?i)\[(?:\^[\w-]+\^?|(?:[a-z]+ ){1,2}needed|(?:who|whom|when|where|why|which|how|by whom|according to whom|"
    r"original research|unreliable source|bron)\?|dubious[^\[\]]*|failed verification|dead link|cite_(?:start|end)|"
    rf"(?:notes?|nb|n|sources?|doc|ref|web|cite|citation|anm\.|nota)[ :_]{{0,2}}(?:0|{_NUMBERS})|\d+(?::\d+)?†[^\[\]]*|"
    r"réf\. nécessaire|cita requerida|senza fonte|carece de fontes\??)\]|\[oaicite:\d+\]\{index=\d+\}|"
    r"【\d+(?::\d+)?(?:†[^【】]*)?】"
)
# Copying a ChatGPT reply leaves these citation ids inside words.
CITATION_RESIDUE = r"(?:file)?cite(?:turn\d+[a-z]+\d+(?:L\d+-L\d+)?)+|:contentReference"
# After these, numbers in brackets belong to the sentence.
_LEADS = word_set(
    "a an and are array as at between by choose enter equals from gives in input interval into is item key like list "
    "of on option or output over press prints range ref ref. reference references return returns see select sequence "
    "set shape size sort step than the to tuple type values vector was with yields page issue chapter version "
    "were be been has have had got won lost gained rolled scored earned costs error code number numbers level score "
    "now only just exactly reached became becomes gate room door seat rank status "
    "war sind ist sont est son es sono è são é zijn "
    "e.g. i.e. voir siehe ver vedi zie dans en nel em"
)
_VARIABLES = word_set("arr args argv array row nums lst vec buf dp")


def take_reasoning_start(source: SourceBuffer, previous: str) -> str | None:
    """Consume the start of a reasoning block and return a pattern for its end, or return None.

    `previous` is the word before it.
    """
    if previous.lower() not in _ARTICLES:
        for start, end in _REASONING_ENDS.items():
            if found := source.take(start, 500):
                return end.replace(r"\g<name>", found.groupdict().get("name", "").lower())
    return None


def take_citation(source: SourceBuffer, word: str, previous: str) -> bool:
    """Consume a citation mark, and return True if there was one.

    `word` is the text that the mark is attached to, and `previous` is the word before that in the same block.
    """
    after_mark = word[-1:] in (*'.,;:!?”"',)
    if not (source.take(_NAMED, 200) or (after_mark and source.take(r"\[(?:[a-z]|edit)\]", 6))):
        found = source.match(_NUMBERED, 200)
        if not found:
            return False
        # A single number in the middle of a clause may be a part of it, as in "gained [3] points".
        is_single = found[0].strip("[]").isdigit()
        is_in_clause = not (word or last_mark(previous) in (*".,;!?",) or source.match(_NUMBERED + _CLAUSE_END, 220))
        if not found["inner"] and ((is_single and is_in_clause) or not _cites(found["numbers"], word, previous)):
            return False
        source.position += len(found[0])
    if after_mark:
        source.take(r":[ \u200a]?\d+(?:[–-]\d+)?(?=\s)", 20)  # The cited page numbers.
    source.take(r"\((?:https?:|#|/)(?:[^()\s]|\([^()\s]*\))*(?: \"[^\"]*\")?\)", 2000)
    return True


def _cites(listed: str, word: str, previous: str) -> bool:
    """Return True if bracketed numbers are a citation, and not an index or a list that belongs to the sentence."""
    numbers = [int(number) for number in re.findall(r"\d+", listed)]
    if len(set(numbers)) < len(numbers) or (len(numbers) > 2 and numbers != sorted(numbers)):
        return False
    if word in ('"', "“", "‘", "'"):  # it is quoted
        return False
    if word.strip("("):
        is_variable = re.fullmatch(r"[A-Za-z]|[a-z]+[A-Z_.]\w+|.*[\]\[=]", word) or word in _VARIABLES
        return not is_variable
    return bool(previous) and previous.lower().lstrip("(") not in _LEADS and previous[-1] not in ":=+∈"
