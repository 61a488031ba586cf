"""Verbalizes identifiers in English: addresses, shell commands, telephone numbers, postcodes, rooms and versions."""

import re

from tts.text.normalize.addresses import address_reader, address_rules
from tts.text.normalize.english.abbreviations import STATES, STREETS
from tts.text.normalize.english.dates import DATE_LEAD
from tts.text.normalize.english.spelling import cardinal, digits, in_pairs
from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.patterns import word_map

_ADDRESS_WORDS = word_map(
    ". dot, / slash, @ at, _ underscore, - dash, + plus, : colon, ? question mark, = equals, & and, # hash, "
    "% percent, ~ tilde, \\ backslash, www W W W, io I O, ai AI, uk U K, eu E U, edu E D U, us U S, ca CA, au AU, "
    "api API, faq FAQ"
)
_CALL = r"(?i:\b(?:call|dial|phon|ring|rang|tel|text|fax|mobile|cell|hotline|reach|contact|number)\w*\b)"
_SERVICE_NUMBERS = ("911", "999", "112", "111", "211", "311", "411", "988", "000", "101")
_SERVICE_LEAD = rf"{_CALL}(?: (?:is|to|on|the|\d+ or))?:? |(?i:emergency|police|ambulance).{{0,40}} (?:is|on|at) "
_CODE = (
    r"(?i:\b(?:zip|postcode|code|pin|passcode|password|otp|ext|extension|isbn|id|serial|ending in|ends in|"
    r"(?:account|order|tracking|reference|confirmation|phone|card|ticket|case|invoice|booking) (?:number|no)))"
    r"[.:]?(?: is| was)?:? #?"
)
_DIVISIONS = "part|chapter|episode|season|lesson|step|section|volume|book|day|week|module|unit|track|level|act|scene"
_STATE_NAME = any_of(STATES.values())
_STREET_ENDS = any_of([*STREETS, *STREETS.values(), "Way", "Loop", "Pike"])
_STREET = rf"(?:[NSEW]\.? )?(?:(?:[A-Z]\w+|\d+(?:st|nd|rd|th)) ){{1,3}}{_STREET_ENDS}\b"


_address = address_reader(cardinal, digits, _ADDRESS_WORDS)


def _hashtag(found: RuleMatch) -> str:
    return "hashtag " + re.sub(r"(?<=[a-z])(?=[A-Z])", " ", found[1])


def _flag(found: RuleMatch) -> str | None:
    """Read a command-line flag. A dash before an ordinary word is punctuation, or starts a suffix such as -ing."""
    dashes, name = found[1], found[2]
    if dashes == "--":
        return None if name[0].isupper() or found.precedes(r"[^-]*\w--") else f"dash dash {name}"
    if len(name) > 1 and re.search("[aeiouy]", name) and name not in ("la", "al", "it", "aux", "ef"):
        return None
    is_negative = name in "xyz" and (found.follows(r"[=+(] ?") or found.precedes(r" ?[=+^]"))
    return f"{'minus' if is_negative else 'dash'} {' '.join(name)}"


def _groups(found: RuleMatch) -> str:
    groups = re.findall(r"\d+", found[0])
    words = ", ".join("eight hundred" if group == "800" and len(groups) > 2 else digits(group) for group in groups)
    return f"plus {words}" if "+" in found[0] else words


def _international(found: RuleMatch) -> str | None:
    return _groups(found) if len(re.findall(r"\d", found[0])) >= 8 else None


def _local_phone(found: RuleMatch) -> str | None:
    """Read 555-0142 as a telephone number, but leave a range such as 500-1000 to later rules."""
    is_range = found[2][0] != "0" and found[1].endswith("0") and found[2].endswith("0")
    return None if is_range and not found.follows(_CALL + r".{0,12}") else _groups(found)


def _called(found: RuleMatch) -> str | None:
    """Read an emergency or telephone number digit by digit if a word such as "call" introduces it."""
    is_dialled = found[0] in _SERVICE_NUMBERS and found.follows(_SERVICE_LEAD)
    if is_dialled or (found[0] == "911" and found.precedes(r" (?:call|operator|dispatch|emergency|service|system)")):
        return digits(found[0])
    if len(re.findall(r"\d", found[0])) >= 7 and found.follows(_CALL + r"[.:]?(?: (?:is|me|us|on|at))* "):
        return _groups(found)
    return None


def _code(found: RuleMatch) -> str | None:
    after_state = found.follows(rf"[a-z], (?:[A-Z]{{2}}|{_STATE_NAME}) ") or (
        found.follows(rf"[a-z], (?:{any_of(STATES)}|{_STATE_NAME}), ") and not found.precedes(" [a-z]")
    )
    in_postal_address = len(found[0]) in (5, 10) and after_state and not found.precedes(r" (?:people|[a-z]+[^sui]s)\b")
    numbered = len(found[0]) >= 5 and found.follows(r"#")
    return _groups(found) if in_postal_address or numbered or found.follows(_CODE) else None


def _place_number(found: RuleMatch) -> str | None:
    labelled = found.follows(r"(?i:\b(?:room|rm|suite|ste|apt|apartment|flight|route|highway|hwy|boeing|box))\.? #?")
    return in_pairs(found[0]) if labelled or found.precedes(rf"[A-Z]? {_STREET}") else None


def _zero_padded(found: RuleMatch) -> str | None:
    return cardinal(found[1]) if found.follows(rf"(?i:\b(?:{_DIVISIONS})) #?") else None


def _version(found: RuleMatch) -> str | None:
    parts = found[2].split(".")
    if re.fullmatch(r"(?:19|20)\d\d\.[01]\d\.[0-3]\d", found[0]) and not found.follows(r"(?i:version|release) "):
        return None  # a date
    if re.fullmatch(r"[0-3]\d\.[01]\d\.\d\d", found[0]) and found.follows(DATE_LEAD):
        return None
    named = found[1] or found.follows_word("version|release|python|ios|macos|ubuntu|section|clause")
    if len(parts) < 3 and not named:
        return None
    words = " point ".join(part if part == "x" else cardinal(part) for part in parts)
    return f"version {words}" if found[1] and not found.follows(r"(?i:version) ") else words


RULES = (
    # URLs, e-mail addresses, paths and hashtags.
    *address_rules(_address),
    Rule(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?::\d{1,5})?(?!\.?\d)", _address),
    Rule(r"(?<![\w&\0])#([A-Za-z]{2,})", _hashtag, prefilter="#"),
    # Shell commands.
    Rule(r"(?<![^\s(\"])(--?)([A-Za-z]+)(?![\w'])", _flag, prefilter="-"),
    Rule(r"(?<= )-(?=\d)", lambda found: "dash " if found.follows(r"\b(?:kill|killall|head|tail|gzip) ") else None),
    Rule(r"(?<=chmod )[0-7]{3,4}\b|(?<=chmod -R )[0-7]{3,4}\b", lambda found: digits(found[0])),
    Rule(r"^\$(?= [a-z./])", lambda found: None if found.before else "", prefilter=r"\$"),  # A shell prompt is silent.
    Rule(r"(?<!\w)\$(?=[A-Za-z_{(])", lambda _: "dollar ", prefilter=r"\$"),
    Rule(r"(?<= )&&(?= )", lambda _: "and", prefilter="&&"),
    Rule(r"(?<!\S)\.\.?/(?=\w)", lambda found: "dot " * found[0].count(".") + "slash ", prefilter=r"\./"),
    Rule(r"(?<=[a-z]):(?=\d{2,5}\b(?!:))", lambda found: " colon " if found.follows(r"\b(?:localhost|host)") else None),
    # Numbers that identify something.
    Rule(r"(?<![\w)])\+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,12}(?!\d)", _international),
    Rule(r"(?<![\w-])(?:1[ .-])?(?:\(\d{3}\)[ .-]?|\d{3}[ ./-])\d{3}[ .-]\d{4}(?![\d-]|[^\Wx])", _groups),
    Rule(r"(?<=\0) ?x(\d{2,5})\b", lambda found: f", extension {digits(found[1])}"),
    Rule(r"(?<![\w.,:/-])(?<!\d )(?:0\d{2,4}|\(0\d{1,4}\))(?:[ -]\d{3,6}){1,2}(?!\w)", _groups),
    Rule(r"(?<![\w-])(?:\d{3}-\d\d-\d{4}|\d+(?:-\d+){3,}|\d{4}(?: \d{4}){3}(?<!(?:19|20)\d\d))(?![\w-])", _groups),
    Rule(r"(?<![\w-])1-8\d\d(?=-[A-Z])", _groups),
    Rule(r"(?<![\w$£€.,-])(\d{3})-(\d{4})(?![\w%-]|[.,]\d)", _local_phone),
    Rule(r"(?<![\w.,:/-])0+([1-9]\d?)(?![\w-]|[.,:/]\d)", _zero_padded),
    Rule(r"(?<![\w.,-])\d{3,}(?: \d{3,4}){0,2}(?![\w-]|[.,]\d)", _called),
    Rule(r"(?<![\w.,-])\d{3,}(?:-\d{3,})?(?![\w-]|[.,]\d)", _code),
    Rule(r"(?<![\w.,$£€-])[1-9]\d{2,3}(?=[A-Z]?\b)(?![.,-]\d)", _place_number),
    Rule(r"(?<![\w.])(?!\d\d?\.\d\d?\.(?:19|20)\d\d\b)([vV]\.?(?=\d+\.\d)|v)?(\d+(?:\.(?:\d+|x\b))*)(?!\d)", _version),
)
