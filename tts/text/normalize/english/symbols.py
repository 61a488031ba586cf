"""Verbalizes mathematical and other symbols in English."""

import unicodedata

from tts.text.normalize.rules import Rule, RuleMatch, any_of
from tts.text.normalize.signs import GREEK, KEYPAD_SYMBOLS, SIGNS, greek_name
from tts.text.patterns import KEY_VERBS, word_map

_WORDS = {sign: SIGNS["en"][sign] for sign in "&+=@%°×÷±≈≠≤≥§∞√∛→⇒⇔∈∉⊂∪∩∂∇∀∃∝≡"} | word_map(
    "== equals, +/- plus or minus, != is not equal to, <= is less than or equal to, >= is greater than or equal to, "
    "§§ sections, ¶ paragraph, ++ plus plus, $ dollars, € euros, £ pounds, ¥ yen, -> to, => to, ∑ the sum of, "
    "∏ the product of, ∫ the integral of, ∆ delta, ∴ therefore, ≅ is congruent to, ∠ angle, ⊥ is perpendicular to, "
    "↑ up, ↓ down, ♯ sharp, ♭ flat, ⋅ times, ‰ per mille, − minus, ∧ and, ∨ or, ¬ not, ∼ about"
)
_GREEK = "\u0370-\u03ff"
_OPERATOR = "(?![∎∗∙⊞-⊡⋮-⋱])[∀-⋿⨀-⫿]"  # Other operators are read by their Unicode names, except for layout symbols.
_SYMBOL = r"[^\w\s.,;:!?'\"-]"
_OPERAND_BEFORE = r"(?:[\d%)]|\b[\dΑ-ω]*[A-Za-z]|\bd[vxy]|[Α-ω∞]) ?"


def _word(found: RuleMatch) -> str:
    words = _WORDS[found[0]]
    if words.startswith("is ") and not found.follows(_OPERAND_BEFORE):
        words = words.removeprefix("is ")
    return f" {words} "


def _comparison(found: RuleMatch) -> str | None:
    words = "less than" if found[0] == "<" else "greater than"
    if found.follows(_OPERAND_BEFORE) and found.precedes(r" ?(?:[-$.]?\d|[A-Za-z]\b)"):
        return f" is {words} "
    if found.precedes(r" ?[-$.]?\d") or (found.follows(r"[a-z] ") and found.precedes(" [a-z]")):
        return f" {words} "
    return ", " if found.follows(r"\w ") and found.precedes(r" \w") else None  # File > Save


def _between_operands(found: RuleMatch) -> str | None:
    if found[0] == "/" and found.follows(r"\b[a-z]") and found.precedes(r"[A-Z]\b"):  # m/V, though not I/O
        return " over "
    if not (found.follows(_OPERAND_BEFORE) and found.precedes(r" ?(?:[\d(√Α-ω∆∂]|[a-z]\b|d[txy]\b)")):
        return None
    if found[0] == "/":
        if found.precedes(r" [\d.]+"):
            return " divided by "
        return " slash " if found.follows(r"\d") and found.precedes(r"\d") else " over "
    return " times "


def _arrow(found: RuleMatch) -> str | None:
    """Read an arrow between two words as "to" or "from". Any other arrow is decorative."""
    name = unicodedata.name(found[0])
    if not (found.follows(r"[\w)] ?") and found.precedes(r" ?[\w(]")) or not ("LEFT" in name or "RIGHT" in name):
        return None
    return " to and from " if "LEFT" in name and "RIGHT" in name else " from " if "LEFT" in name else " to "


def _currency(found: RuleMatch) -> str:
    return f" {unicodedata.name(found[0], 'currency').lower().removesuffix(' sign').rpartition(' symbol ')[2]} "


def _keypad_symbol(found: RuleMatch) -> str | None:
    """Read * or # as a key of a telephone, alone or in a code such as *123#."""
    if found[0] == "#" and found.precedes(r"\d") and not found.follows(r"[\d*]"):
        return None  # Press #1.
    if found[0] == "*" and found.follows(r"\d ?") and found.precedes(r" ?\d") and not found.precedes(r"[\d*]*#"):
        return None  # Enter 2 * 3.
    is_pressed = found.follows(rf"(?i:\b(?:{KEY_VERBS}|followed by)) (?:[\d*#]+,? (?:or |and |then )?)*[\d*#]*")
    is_named = found.precedes(" (?:key|button|sign|symbol)")
    return f" {KEYPAD_SYMBOLS['en'][found[0]]} " if is_pressed or is_named else None


def _hash(found: RuleMatch) -> str | None:
    return " sharp" if found.follows(r"\b[A-G]") else "number " if found.precedes(r" ?\d") else None


RULES = (
    Rule(r"\([cC]\)(?= ?[\d\0])", lambda found: "" if found.follows("(?i:copyright) ") else "copyright"),
    Rule(rf"(?<![^\s(=])-(?=[∞√{GREEK}])", lambda _: "minus ", prefilter="-"),
    Rule(rf"(?<!=){any_of(_WORDS)}(?![=$])", _word, _SYMBOL),
    Rule(rf"(?<![{_GREEK}])[{GREEK}](?![{_GREEK}])", lambda found: f" {greek_name(found[0])} ", f"[{GREEK}]"),
    Rule(r"(?<=[\w)\0])\^(?=[\w(\0-])-?", lambda found: f" to the power of {'minus ' * len(found[0][1:])}", _SYMBOL),
    Rule("[←-⇿⟵-⟿]", _arrow, _SYMBOL),
    Rule(r"(?<=(?<![\w'-])[b-z])!(?= [a-z])|(?:(?<=[\0)])|(?<=\b[a-z]))!(?= ?[×*/+]| =)", lambda _: " factorial", "!"),
    Rule(_OPERATOR, lambda found: f" {unicodedata.name(found[0]).lower()} ", _SYMBOL),
    Rule("[₠-⃀฿֏؋৳៛]", _currency, _SYMBOL),
    Rule(r"[<>]", _comparison, _SYMBOL),
    Rule(r"[*#]", _keypad_symbol, _SYMBOL),
    Rule(r"[*/·∗∙]", _between_operands, _SYMBOL),
    Rule(r"#", _hash, _SYMBOL),
    Rule(r"~", lambda found: (" to " if found.follows(r"\d") else "about ") if found.precedes(r" ?[$£€]?\d") else None),
    Rule(r"(?<=[\w\0])\.(?=\0)", lambda found: " point " if found.precedes(r"\d") else None),
)
