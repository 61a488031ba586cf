"""Distinguishes LaTeX formulas from prices and escaped brackets, with as little lookahead as possible."""

import re

from tts.text.scan.source import SourceBuffer

MAX_INLINE_CHARS = 400
MAX_DISPLAY_CHARS = 2000

_LINES = r"(?:[^$\n]|\n(?![ \t\r]*\n)|(?<=\\)\$)"  # no blank line
_DISPLAY = rf"\$\$(?![\s.,)]+[A-Za-z]{{3,}} [a-z]{{2}}|\$)({_LINES}+?)\$\$"
_BRACKETED = r"\\\[((?:[^\[\]]|\[[^\[\]]*\])+?)\\\]|\\\(((?:[^\n]|\n(?![ \t\r]*\n))+?)\\\)"
_ENVIRONMENT = r"(\\begin\{(equation|align|gather)\*?\}[\s\S]*?\\end\{\2\*?\})"
# A formula that starts with a digit cannot contain words, so a stream does not have to wait after "$5 and".
_AFTER_DIGIT = r"(?>\\[A-Za-z]+|\\.|\{[^{}$\n]*\}|(?<=[\w^])[A-Za-z]+|[A-Za-z]{1,2}(?![a-z])|\.\d|[^A-Za-z$.;?\\\n])"
_INLINE = rf"\$(?:(?= ?\d)({_AFTER_DIGIT}+)|(?! ?\d)((?:\\.|\.(?! )|[^$.\\\n])+))\$"
_SIGNS = r"[\\^_=<>+]"


def formula_at(source: SourceBuffer) -> tuple[str, int] | None:
    """Return the LaTeX that starts at this `$` or backslash and its length in the source, or None."""
    if source.peek() == "\\":
        found = source.match(_BRACKETED, MAX_DISPLAY_CHARS) or source.match(_ENVIRONMENT, MAX_DISPLAY_CHARS)
        if not found:
            return None
        latex = found[1] or found[2]
        is_formula = re.search(_SIGNS, latex) or (found[0][1] == "(" and not _has_words(latex))
        return (latex, len(found[0])) if is_formula else None  # Otherwise they are escaped brackets.
    if source.peek(1) == "$":
        found = source.match(_DISPLAY, MAX_DISPLAY_CHARS)
        is_formula = found and (re.search(_SIGNS, found[1]) or not _has_words(found[1]))
        return (found[1], len(found[0])) if is_formula else None
    if source.peek(-1).isascii() and source.peek(-1).isalnum():
        return None
    if not (found := source.match(_INLINE, MAX_INLINE_CHARS)):
        return None
    latex, after = found[1] or found[2], source.peek(len(found[0]))
    # The second dollar sign starts something new in "$5 or $ 6" and "$HOME/$USER".
    if after.isdigit() or latex[-1] in "-–/(=+,:" or (latex[-1] == " ") != (latex[0] == " "):
        return None
    if latex[0] == " " and ((found[1] and not re.search(r"[\\^=]", latex)) or latex.strip()[-1:] in "-=+"):
        return None
    is_formula = re.search(_SIGNS, latex) or not (_has_words(latex) or after.isupper())
    return (latex, len(found[0])) if is_formula else None


def _has_words(latex: str) -> bool:
    return bool(re.search(r"[a-z]{5}|[a-z]{2} +[a-z]{2}|\ba [a-z]{3}|^ +[a-z]{2}", latex))
