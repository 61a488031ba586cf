"""What is typed at a command line: flags, variables and permissions."""

import re

from tts.text.normalize.english.spelling import digits
from tts.text.normalize.rules import Rule, RuleMatch


def _flag(found: RuleMatch) -> str | None:
    """Read a command-line flag. A dash before an ordinary word is punctuation, or starts a suffix such as -ing."""
    dashes, name = found[1], found[2]
    if dashes == "--":
        return None if name[0].isupper() or found.precedes(r"[^-]*\w--") else f"dash dash {name}"
    if len(name) > 1 and re.search("[aeiouy]", name) and name not in ("la", "al", "it", "aux", "ef"):
        return None
    is_negative = name in "xyz" and (found.follows(r"[=+(] ?") or found.precedes(r" ?[=+^]"))
    return f"{'minus' if is_negative else 'dash'} {' '.join(name)}"


RULES = (
    Rule(r"(?<![^\s(\"])(--?)([A-Za-z]+)(?![\w'])", _flag, prefilter="-"),
    Rule(r"(?<= )-(?=\d)", lambda found: "dash " if found.follows(r"\b(?:kill|killall|head|tail|gzip) ") else None),
    Rule(r"(?<=chmod )[0-7]{3,4}\b|(?<=chmod -R )[0-7]{3,4}\b", lambda found: digits(found[0])),
    Rule(r"^\$(?= [a-z./])", lambda found: None if found.before else "", prefilter=r"\$"),  # A shell prompt is silent.
    Rule(r"(?<!\w)\$(?=[A-Za-z_{(])", lambda _: "dollar ", prefilter=r"\$"),
    Rule(r"(?<= )&&(?= )", lambda _: "and", prefilter="&&"),
    Rule(r"(?<!\S)\.\.?/(?=\w)", lambda found: "dot " * found[0].count(".") + "slash ", prefilter=r"\./"),
    Rule(r"(?<=[a-z]):(?=\d{2,5}\b(?!:))", lambda found: " colon " if found.follows(r"\b(?:localhost|host)") else None),
)
