"""Verbalizes simple LaTeX formulas."""

import re

from tts.text.normalize.languages import Language
from tts.text.normalize.signs import GREEK, greek_name
from tts.text.patterns import word_map, word_set

MAX_DEPTH = 20  # Braces that are nested more deeply are ignored.

_SYMBOLS = word_map(
    "times ×, cdot ×, ast ×, * ×, · ×, − -, div ÷, over /, pm ±, mp ±, le ≤, leq ≤, leqslant ≤, ge ≥, geq ≥, "
    "geqslant ≥, ne ≠, neq ≠, lt <, gt >, ll <, gg >, approx ≈, sim ≈, simeq ≈, equiv ≡, propto ∝, infty ∞, to →, "
    "rightarrow →, mapsto →, Rightarrow ⇒, implies ⇒, iff ⇔, Leftrightarrow ⇔, in ∈, notin ∉, subset ⊂, subseteq ⊂, "
    "cup ∪, cap ∩, partial ∂, nabla ∇, forall ∀, exists ∃, circ °, degree °, prime ', sum ∑, prod ∏, int ∫, oint ∫, "
    "ldots ..., cdots ..., dots ..., bmod mod, pmod mod, ell l, hbar h bar, lvert |, rvert |, vert |, <= ≤, >= ≥, != ≠"
)
_SILENT = word_set(
    "left right big Big bigg Bigg bigl bigr Bigl Bigr quad qquad displaystyle textstyle limits nonumber boxed mathbf "
    "mathit mathbb mathcal mathsf mathfrak boldsymbol bm underline underbrace langle rangle"
)
_WITH_SILENT_ARGUMENT = word_set("begin end label tag color hspace phantom")
_TEXTS = word_set("text textbf textit textrm texttt mathrm mbox operatorname")
_ACCENTS = word_map("hat hat, widehat hat, bar bar, overline bar, tilde tilde, dot dot, vec vector")
# Used if a language has no words for these signs.
_FALLBACK_SIGNS = {"from": "", "to": ",", "of": "", "_": "", "²": "^2", "³": "^3"}
_FUNCTIONS = word_set("sin cos tan log ln exp max min det mod gcd")
_NUMBER = r"\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:\.\d+)?"
_BEFORE_UNIT = r"(?:\s|~|\\[ ,;:!])*\\(?:text|mathrm)\b"


def formula_words(latex: str, language: Language) -> str:
    return _FormulaParser(latex, language).words()


class _FormulaParser:
    """A recursive-descent parser that consumes LaTeX and returns its spoken words."""

    def __init__(self, latex: str, language: Language) -> None:
        self._rest, self._language = latex.replace("{,}", ","), language
        self._depth = 0
        self._in_limit = False

    def words(self) -> str:
        return re.sub(r" (?=[,.)])|(?<=\() ", "", " ".join(self._until("").split()))

    def _take(self, pattern: str) -> str:
        """Consume and return the text that matches `pattern` at the current position, or "" if there is none."""
        self._rest = self._rest.lstrip()
        found = re.match(pattern, self._rest)
        self._rest = self._rest[found.end() if found else 0 :]
        return found[0] if found else ""

    def _sign(self, sign: str) -> str:
        return self._language.signs.get(sign, _FALLBACK_SIGNS.get(sign, sign))

    def _until(self, closing: str) -> str:
        """Return the words up to the pattern `closing`, or up to the end if it is empty."""
        if self._depth > MAX_DEPTH:
            return ""
        self._depth += 1
        said, previous = [], ""
        while self._rest.strip() and not (closing and self._take(closing)):
            if previous and self._take(r"(?:\\left ?)?\("):
                applies = previous in (*_FUNCTIONS, *"fghFPO'")
                multiplies = previous[-1].isalnum() or previous == ")"
                said.append(self._sign("of") if applies else self._sign("×") if multiplies else "")
                said.append(f"({self._until(r'[)]')})")
                previous = ")"
                continue
            before = self._rest.lstrip()
            said.append(self._term())
            previous = before[: len(before) - len(self._rest)].strip()
            if previous.startswith("\\"):  # A bracket after a command other than a function implies no "of" or "times".
                previous = previous[1:] if previous[1:] in _FUNCTIONS else "="
            elif previous.startswith(("_", "^")):
                previous = "="
        self._depth -= 1
        return " ".join(said)

    def _argument(self) -> str:
        if digit := self._take(r"\d"):
            return self._language.cardinal(digit)
        if self._depth > MAX_DEPTH:
            return ""
        self._depth += 1
        words = self._letter(letter) if (letter := self._take("[A-Za-z]")) else self._term()
        self._depth -= 1
        return words

    def _letter(self, letter: str) -> str:
        return "A" if letter == "a" else letter  # A lower-case "a" would be read as the article.

    def _term(self) -> str:
        """Consume one number, run of letters, command or symbol, and return its words."""
        if price := self._take(rf"\\\$ ?(?:{_NUMBER})"):
            return price[1:]
        if number := self._take(_NUMBER):  # A number with a unit is left to the language's rules.
            return number if re.match(_BEFORE_UNIT, self._rest) else self._language.cardinal(number.replace(",", ""))
        if letters := self._take("[A-Za-z]+"):
            if letters in _FUNCTIONS or (len(letters) > 3 and re.search("[aeiou]", letters)):
                return self._sign(letters)
            return " ".join(map(self._letter, letters))
        if command := self._take(r"\\(?:[A-Za-z]+|[\s\S])"):
            return self._command(command[1:])
        return self._symbol(self._take(r"<=|>=|!=|[\s\S]"))

    def _symbol(self, symbol: str) -> str:
        symbol = _SYMBOLS.get(symbol, symbol)
        match symbol:
            case "{":
                return self._until("}")
            case "}" | "&" | "~" | "\\" | "$" | "":
                return ""
            case "^":
                return self._power()
            case "_":
                return f"{self._sign('_')} {self._index()}"
            case "|" if self._rest.count("|") % 2:
                return f"{self._sign('|')} {self._until(r'[|]')}"
            case "∑" | "∏" | "∫":
                self._take(r"\\limits")
                low = f"{self._sign('from')} {self._argument()}" if self._take("_") else ""
                high = f"{self._sign('to')} {self._argument()}" if self._take(r"\^") else ""
                return f"{self._sign(symbol)} {low} {high} {self._sign('of')}"
            case "→" if self._in_limit or (self._language.signs and "→" not in self._language.signs):
                return self._sign("approaches")
        return greek_name(symbol) if re.fullmatch(f"[{GREEK}]", symbol) else self._sign(symbol)

    def _index(self) -> str:
        return word.strip("{}") if (word := self._take(r"\{[a-z]{3,}\}")) else self._argument()

    def _power(self) -> str:
        if named := self._take(r"[23]|\{[23]\}"):
            return self._sign("²" if "2" in named else "³")
        if mark := self._take(r"\{\\(?:circ|prime)\}|\\(?:circ|prime)"):
            return self._sign("°" if "circ" in mark else "'")
        return f"{self._sign('^')} {self._argument()}"

    def _command(self, name: str) -> str:
        if name in _WITH_SILENT_ARGUMENT:
            self._take(r"\{[^{}]*\}(?:\{[lcr|]+\})?")
            return ""
        if name in _SILENT or name in ",;:!{} \n":
            return ""
        if name in _TEXTS:
            text = self._take(r"\{[^{}]*\}(?:\^[23])?")
            return re.sub(r"[{}~]|\\[ ,]?", lambda found: "" if found[0] in "{}" else " ", text)
        if name in _ACCENTS:
            return f"{self._argument()} {_ACCENTS[name]}"
        match name:
            case "\\":
                return ","
            case "frac" | "dfrac" | "tfrac" | "cfrac":
                return self._fraction()
            case "binom":
                return f"{self._argument()} {self._sign('choose')} {self._argument()}"
            case "sqrt":
                degree = self._take(r"\[[^\]]*\]").strip("[] ")
                if degree in ("", "2", "3"):
                    return f"{self._sign('∛' if degree == '3' else '√')} {self._argument()}"
                return (
                    f"({self._argument()}) {self._sign('^')} {self._language.cardinal('1')} {self._sign('/')} {degree}"
                )
            case "lim":
                self._in_limit = True
                words = f"{self._sign('lim')} {self._argument() if self._take('_') else ''} {self._sign('of')}"
                self._in_limit = False
                return words
        if name in _SYMBOLS or not name.isalpha():
            return self._symbol(name)
        # For example, \alpha is "alpha".
        return self._sign(name if name in _FUNCTIONS else name.removeprefix("var").lower())

    def _fraction(self) -> str:
        if plain := self._take(r"\{\d{1,4}\}\s*\{[1-9]\d{0,3}\}|\d[1-9]"):
            return self._language.fraction(*(re.findall(r"\d+", plain) if "{" in plain else plain))
        top, bottom = self._argument(), self._argument()
        is_sum = any(f" {self._sign(sign)} " in f"{top}{bottom}" for sign in "+-±")
        return f"{top}{',' * is_sum} {self._sign('/')} {bottom}"  # The pause marks the end of the numerator.
