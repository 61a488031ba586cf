"""Removes inline Markdown, HTML and the artefacts of chat replies, and keeps each word's source offsets."""

import re
import string
from dataclasses import replace

from tts.errors import Notice
from tts.text.omissions import Omission
from tts.text.patterns import KEY_VERBS, word_set
from tts.text.scan.annotations import CITATION_RESIDUE, take_citation, take_reasoning_start
from tts.text.scan.blocks import EOL, BlockScanner
from tts.text.scan.elements import Element
from tts.text.scan.formulas import formula_at
from tts.text.scan.scanner import MAX_MARKUP_CHARS, MAX_TOKEN_CHARS, ScanContext
from tts.text.scan.source import SLICE_CHARS, SourceBuffer
from tts.text.scan.ssml import MAX_HIDDEN_CHARS
from tts.text.scan.tokens import Token

_NARROW_SPACES = "\xa0\u2009\u202f"
_TARGET = r"(?:\((?:[^()\r\n]|\([^()\r\n]*\))*\)|\[(?P<reference>[^\[\]\r\n]{0,80})\])"
_BRACKETED = r"\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*\])*\])*\]"  # Three levels deep.
_LINK = rf"(?P<opening>!?\[)(?P<label>(?:[^\[\]]|{_BRACKETED}){{0,300}})\]{_TARGET}"
# A stream cannot wait for a reference's definition, so these tell `[laughs][sighs]` from `[docs][api]`.
_NO_REFERENCE = (
    r"(?i)(?:pause|/?voice)\b.*|(?:laugh|sigh|cough|gasp|chuckl|whisper|giggl|groan|sniff|shout|clears|cheer|sob|cr[iy])"
    r"(?:e?s|ing|ter)?(?: \w+)?|applause|music|inaudible|sic|(?:verse|chorus|bridge|outro)(?: \d+)?"
)
_AUTOLINK = r"<(?:https?://|[\w.+-]+@)[^\s<>]+>"
_SHORTCODE = r"\{\{<[^{}]*>\}\}|\{\{%[^{}]*%\}\}|\{%[^{}]*%\}|\{(?:#|: ?[.#])[A-Za-z][\w .#-]*\}"
_ABSOLUTE_VALUE = r"\|-?\d*[\p{L}\d](?: ?[-+−] ?\d*[\p{L}\d])*\|"
_SUPERSCRIPT = r"(?is)((?:[^<]|<(?!/sup>))*)</sup>"
# Language models wrap their replies in these tags.
_WRAPPERS = word_set("answer response output result final solution")


class MarkupScanner(BlockScanner):
    """Adds inline Markdown and HTML. This is the scanner that is used when normalization is on."""

    special = r"\s\[\]\\`*_~<>&|#!${【\x1b\u2060"

    def __init__(self, source: SourceBuffer, context: ScanContext) -> None:
        super().__init__(source, context)
        self._literal_until = 0  # The end of the current code span.
        self._skips: dict[int, int] = {}  # Maps the start of a link's closing syntax to its length.
        self._styled_at = -1  # The end of the last markup that may be inside a word.
        self._reasoning_end: str | None = None  # The pattern that ends the reasoning block being skipped.

    def _emit(self, token: Token) -> None:
        if "turn" in token.text or ":c" in token.text:
            written, text = (re.sub(CITATION_RESIDUE, "", each) for each in (token.written, token.text))
            self._context.omissions.add(Omission.CITATION, text != token.text)
            token = replace(token, written=written, text=text)
        if token.written:
            super()._emit(token)

    def _add(self, text: str, length: int, spoken: str | None = None) -> None:
        last = self._word[-1:] or " "
        starts_word = (text[:1].isupper() and (last.islower() or last in ".,;!?")) or (
            last == ":" and text[:1].isalpha()
        )
        if self._styled_at == self._source.position and starts_word:  # as in "**Note:**Keep"
            self._mark_boundary()
        super()._add(text, length, spoken)

    def _finish(self) -> None:
        if self._reasoning_end:
            text = "A block of reasoning is never closed, so all the text after its start is left out."
            self._context.notify(Notice(text, "unread"))
        super()._finish()

    def _step(self, character: str) -> None:
        source = self._source
        in_number = character in _NARROW_SPACES and self._word[-1:].isdigit() and len(self._word) < 20
        if self._reasoning_end:
            if source.take(self._reasoning_end, 40):
                self._reasoning_end = None
                self._context.omissions.add(Omission.REASONING)
                self._start_line()
            else:
                source.position += 1
                source.position += len(source.match_run(r"[^<\[]*", SLICE_CHARS))
        elif in_number and source.match(r".[0-9]{3}\D", 5):
            self._add(character, 1)  # This space is a thousands separator.
        else:
            super()._step(character)

    def _special(self, character: str) -> None:
        source = self._source
        if source.position in self._skips:
            source.position += self._skips.pop(source.position)
            self._styled_at = source.position
        elif self._fenced or source.position < self._literal_until or not self._syntax(character):
            self._add(character, 1)

    def _syntax(self, character: str) -> bool:
        """Handle the syntax that starts with `character`, and return False if it is ordinary text."""
        source = self._source
        match character:
            case "$" | "\\" if formula := formula_at(source):
                self._mark_boundary()
                latex, length = formula
                self._add(" ".join(latex.split()), length, self._context.say_as("latex", latex, "") or "")
            case "$" if source.peek(1) == "$":
                self._add("$$", 2)
            case "\\" | "\u2060" if source.peek(1) in string.punctuation:
                self._add(source.peek(1), 2)
            case "*" | "_" | "~":
                self._emphasis(character)
            case "`":
                self._code_span()
            case "<" | "[" if end := take_reasoning_start(source, self._word or self._previous):
                self._end_word()
                self._reasoning_end = end
            case "[" | "【" if take_citation(source, self._word, self._previous):
                self._context.omissions.add(Omission.CITATION)
                self._mark_boundary()
            case "[" | "!":
                return self._link()
            case "{" if source.take(_SHORTCODE, MAX_TOKEN_CHARS):
                self._mark_boundary()
            case "<" if source.take(r"<\|start\|>assistant|<\|(?!start\|)\w+\|>", 40):  # a model's control token
                self._mark_boundary()
            case "<" if link := source.match(_AUTOLINK, MAX_MARKUP_CHARS):
                self._mark_boundary()
                self._literal_until = source.position + len(link[0]) - 1
                self._skip_later(self._literal_until, 1)
                source.position += 1
            case "<":
                return self._element()
            case "\x1b":  # a terminal's colour code
                return bool(source.take(r"\x1b\[[0-9;]*[A-Za-z]", 40))
            case "&":
                return self._entity()
            case "|" if not (self._one_line or self._word) and (bars := source.match(_ABSOLUTE_VALUE, 30)):
                self._add(bars[0], len(bars[0]), self._context.say_as("latex", bars[0], "") or "")
            case "|":
                source.position += 1
                if not source.match(rf"[ \t]*{EOL}", MAX_TOKEN_CHARS):
                    self._end_cell()
            case "#" if self._block == "heading" and not self._word:
                closing = source.match(rf"(#+)[ \t]*{EOL}", 20)
                source.position += len(closing[1]) if closing else 0
                return bool(closing)
            case _:
                return False
        return True

    def _emphasis(self, mark: str) -> None:
        source = self._source
        length = len(source.match_run(f"[{mark}]*", MAX_TOKEN_CHARS))
        before, after = self._word[-1:], source.peek(length)
        within_word = before.isalnum() and after.isalnum()
        if mark == "*" and length == 2 and before.isdigit() and after.isdigit():
            self._add("**", 2, "^")
        elif mark == "_" and within_word:
            self._add(mark * length, length)
        elif length == 1 and mark != "_" and (mark == "~" or self._is_sign(before, after) or self._is_keypad_star()):
            self._add(mark, 1)
        else:
            source.position += length
            self._styled_at = source.position
            if mark == "~" or (within_word and before.isdigit() != after.isdigit()) or after in ("*", "_", "`"):
                self._mark_boundary()

    def _is_sign(self, before: str, after: str) -> bool:
        """Return True if a single asterisk means "times", as in 2*3 and a*b, but not in un*believ*able."""
        if self._source.peek(-1).isspace() and after.isspace():
            return True
        if before.isdigit() and after.isdigit():
            return True
        is_closing = self._start <= self._styled_at
        return before.isalnum() and after.isalnum() and not is_closing and not self._source.match(r"\*\w{2,}\*", 40)

    def _is_keypad_star(self) -> bool:
        """Return True if a single asterisk stands for itself, as in "Press *." and "Dial *67"."""
        source = self._source
        if self._word or not self._previous:
            return False
        if source.match(rf"\*[.,;:!?]?(?:\s|{EOL})", 4):
            return True
        if not (re.fullmatch(f"(?i){KEY_VERBS}|or|and|then", self._previous) and source.match(r"\*[\d#]", 2)):
            return False
        # A closing asterisk makes it emphasis, as in "Press *3 times*", unless it is part of a code such as *21*5#.
        return bool(source.match(r"\*[\d*]*#", 20) or not source.match(r"\*[^*\r\n]*[^\s*]\*", 60))

    def _code_span(self) -> None:
        source = self._source
        if source.peek(-1).isalpha() and source.peek(1).isalpha():
            self._add("'", 1)  # The backtick was typed in place of an apostrophe.
            return
        source.position += len(source.match_run("`*", MAX_TOKEN_CHARS))
        self._mark_boundary()
        if span := source.match(r"[^`\r\n]+`", MAX_TOKEN_CHARS):
            self._literal_until = source.position + len(span[0]) - 1
            self._skip_later(self._literal_until, 1)

    def _link(self) -> bool:
        source = self._source
        if not (link := source.match(_LINK, MAX_MARKUP_CHARS)):
            return False
        if (reference := link["reference"]) and link["opening"] == "[":
            is_index = self._word[-1:].isalnum() or (reference.isdigit() and link["label"].isdigit())  # grid[i][j]
            if is_index or re.fullmatch(_NO_REFERENCE, reference):
                return False
        label_end = len(link["opening"]) + len(link["label"])
        self._skip_later(source.position + label_end, len(link[0]) - label_end)
        source.position += len(link["opening"])
        self._mark_boundary()
        return True

    def _skip_later(self, start: int, length: int) -> None:
        """Arrange to skip `length` characters of closing syntax when the scanner reaches `start`."""
        self._skips = {at: skip for at, skip in self._skips.items() if at >= self._source.position}
        self._skips[start] = length

    def _other_element(self, element: Element, length: int) -> bool:
        is_wrapper = element.name in _WRAPPERS and not (self._word or self._previous)
        if element.opens and not (element.role or element.attributes or is_wrapper or self._at_component()):
            return False  # <name> and List<int> are text
        source = self._source
        is_boundary = element.opens and self._styled_at == source.position and self._word[-1:].isdigit()
        source.position += length
        match element.role:
            case "unspoken" if not element.closes:
                start = source.position
                source.skip_past(f"</{element.name}>", MAX_HIDDEN_CHARS)
                if source.position > start and element.name not in ("script", "style"):
                    self._context.omissions.add(Omission.HIDDEN_HTML)
                self._mark_boundary()
            case "heading" | "item" as block if not element.closes:
                self._begin(block)
                if block == "heading":
                    self._number_heading()
            case "heading" | "item" | "paragraph":
                if element.closes or self._word or not self._block_is_empty:
                    self._end_paragraph()
            case "cell" if element.opens:
                self._end_cell()
            case "inline" if not is_boundary:
                self._styled_at = source.position
            case _ if element.name == "sup" and element.opens:
                self._superscript()
            case _ if element.name == "br":
                self._end_word()
            case _:
                self._mark_boundary()
        return True

    def _at_component(self) -> bool:
        """Return True for a custom tag that is closed on its line, or later if it stands alone, as in MDX."""
        if self._word:
            return False
        alone = "" if self._previous else rf"<(\p{{Lu}}\p{{Ll}}\w*)>[ \t]*{EOL}[\s\S]*?</\1>|"
        return bool(self._source.match(rf"{alone}<(?P<name>[\w:-]+)>[^\r\n]*?</(?P=name)>", MAX_MARKUP_CHARS))

    def _superscript(self) -> None:
        """Handle the content of a <sup> as an exponent, an ordinal suffix, a footnote mark or ordinary words."""
        source, word = self._source, self._word
        found = source.match(_SUPERSCRIPT, MAX_MARKUP_CHARS)
        inner = re.sub("<[^<>]*>", "", found[1]).replace("&minus;", "-").replace("−", "-").strip() if found else ""
        is_link = bool(found) and ("<a" in found[1] or inner.startswith(("[", "&#91;")))
        is_base = re.search(r"(?:^|[^\w.,])(?:[\d.]{1,3}|[\d.]*[^\W\d]{1,2})$|\)$", word) and word[-1] != "."
        if inner in ("st", "nd", "rd", "th", "er", "re", "e", "ème") and word[-1:].isalnum():
            self._add(inner, len(found[0]))
        elif is_base and not is_link and re.fullmatch(r"[-+]?(?:\d+(?:\.\d+)?|\d?[a-z](?:[-+]\d+)?)", inner):
            self._add(f"^{inner}", len(found[0]))
        else:
            if is_link or re.fullmatch(r"[\d, –-]+|[a-z*†‡]|TM|®", inner):
                source.position += len(found[0])
                self._context.omissions.add(Omission.SYMBOL if inner in ("TM", "®") else Omission.CITATION)
            self._mark_boundary()
