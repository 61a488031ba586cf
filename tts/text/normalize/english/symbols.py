"""Symbols that stand for words."""

from tts.text.normalize.rules import Found, Rule, either
from tts.text.patterns import table

_WORDS = table(
    "& and, + plus, = equals, == equals, @ at, % percent, ° degrees, × times, ÷ divided by, ± plus or minus, "
    "+/- plus or minus, ≈ approximately, ≠ is not equal to, != is not equal to, ≤ is less than or equal to, "
    "<= is less than or equal to, ≥ is greater than or equal to, >= is greater than or equal to, § section, "
    "§§ sections, ¶ paragraph, ∞ infinity, √ the square root of, ++ plus plus, $ dollars, € euros, £ pounds, "
    "→ to, -> to, => to, α alpha, β beta, γ gamma, δ delta, Δ delta, ε epsilon, θ theta, λ lambda, μ mu, π pi, "
    "ρ rho, σ sigma, Σ sigma, τ tau, φ phi, χ chi, ω omega, Ω omega"
)
_GREEK = "\u0370-\u03ff"
_SYMBOL = r"[^\w\s.,;:!?'\"-]"
_OPERAND_BEFORE = r"(?:[\d%)]|\b[A-Za-z]) ?"


def _word(found: Found) -> str:
    words = _WORDS[found[0]]
    if words.startswith("is ") and not found.follows(_OPERAND_BEFORE):
        words = words.removeprefix("is ")
    return f" {words} "


def _comparison(found: Found) -> str | None:
    words = "less than" if found[0] == "<" else "greater than"
    if found.follows(_OPERAND_BEFORE) and found.precedes(r" ?(?:[-$.]?\d|[A-Za-z]\b)"):
        return f" is {words} "
    if found.precedes(r" ?[-$.]?\d") or (found.follows(r"[a-z] ") and found.precedes(" [a-z]")):
        return f" {words} "
    return ", " if found.follows(r"\w ") and found.precedes(r" \w") else None  # File > Save


def _between_operands(found: Found) -> str | None:
    if not (found.follows(_OPERAND_BEFORE) and found.precedes(r" ?(?:[\d(]|[a-z]\b)")):
        return None
    if found[0] == "/":
        return " divided by " if found.precedes(r" [\d.]+") else " slash " if found.follows(r"\d") else None
    return " times "


def _hash(found: Found) -> str | None:
    return " sharp" if found.follows(r"\b[A-G]") else "number " if found.precedes(r" ?\d") else None


RULES = (
    Rule(r"\([cC]\)(?= ?[\d\0])", lambda found: "" if found.follows("(?i:copyright) ") else "copyright"),
    Rule(rf"(?<![{_GREEK}=]){either(_WORDS)}(?![{_GREEK}=$])", _word, needs=rf"{_SYMBOL}|[{_GREEK}]"),
    Rule(r"[<>]", _comparison, _SYMBOL),
    Rule(r"[*/]", _between_operands, _SYMBOL),
    Rule(r"#", _hash, _SYMBOL),
    Rule(r"~", lambda found: (" to " if found.follows(r"\d") else "about ") if found.precedes(r" ?[$£€]?\d") else None),
    Rule(r"(?<=[\w\0])\.(?=\0)", lambda found: " point " if found.precedes(r"\d") else None),
)
