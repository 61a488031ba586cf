"""Reads past Markdown and HTML, keeping each word's place in the source.

Markdown parsers need a whole block and give no offsets inside it, so they can serve neither streams nor captions.
"""

import html.entities
import string
from dataclasses import replace

from tts.text.characters import clean, last_mark
from tts.text.scan.elements import Element, Parser
from tts.text.scan.scanner import BLANKS, LONGEST_TOKEN, Scanner
from tts.text.scan.source import Source
from tts.text.scan.tokens import Break, Token
from tts.text.script import Ending

LONGEST_MARKUP = 2000
LONGEST_UNSPOKEN = 200_000  # past this, a `<script>` or `<!--` is taken to be a mention and hides nothing

_NARROW_SPACES = "\xa0\u2009\u202f"
_EOL = r"[\r\n]"
_FENCE = rf"(?:```|~~~)[`~]*[ \t]*[\w+#.-]*[ \t]*{_EOL}"
_UNDERLINE = rf"(?:=={{2,}}|--{{2,}})[ \t]*{_EOL}"
_RULE = rf"(?:[-*_=~][ \t]*){{3,}}{_EOL}"
_TABLE_RULE = rf"\|?[ \t]*:?-+:?[ \t]*\|[-:| \t]*{_EOL}"
_LINK_DEFINITION = rf"\[[^\[\]\r\n]+\]: *<?(?:https?:|/|#)[^\r\n]*{_EOL}"
_BOLD_LINE = rf"\*\*[^*\r\n]{{0,80}}[^*\r\n.!?]\*\*:?[ \t]*{_EOL}"
_ITEM_NUMBER = r"([0-9]{1,3})[.)][ \t]+\S"
_BULLET = r"[-*+–][ \t]|[•◦▪▫‣●○■□⁃·]"
_TARGET = r"(?:\((?:[^()\r\n]|\([^()\r\n]*\))*\)|\[(?P<reference>[\w-]*)\])"
_LINK = rf"(?P<opening>!?\[)(?P<label>(?:[^\[\]]|\[[^\[\]]*\]){{0,300}})\]{_TARGET}"
_ATTRIBUTE = r"""\s+(?:[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"'<>]+)|hidden|disabled|checked|async|defer|open)"""
_ELEMENT = rf"</?[A-Za-z][\w:-]*(?:{_ATTRIBUTE})*\s*/?>"  # only tells a tag from prose, and where it ends
_AUTOLINK = r"<(?:https?://|[\w.+-]+@)[^\s<>]+>"


class MarkupScanner(Scanner):
    special = r"\s\[\]\\`*_~<>&|#!\x1b\u2060"

    def __init__(self, source: Source, unspaced: bool = False) -> None:
        super().__init__(source, unspaced)
        self._block: Ending = "paragraph"
        self._block_is_empty = True
        self._one_line = False  # the block ends with its line
        self._fenced = False
        self._in_table = False  # from a table's row of dashes to the next blank line
        self._title_words = 0  # on this line; -1 once a word shows that it is no title
        self._last_mark = ""
        self._literal_until = 0  # the end of a code span
        self._skips: dict[int, int] = {}  # where the closing syntax of a link starts, and its length

    def _emit(self, token: Token) -> None:
        text = clean(token.written, self._unspaced)
        self._events.append(token if text == token.text else replace(token, text=text))
        self._block_is_empty = False
        self._last_mark = last_mark(text)
        titled = self._title_words >= 0 and text.isalnum() and not text[0].islower()
        self._title_words = self._title_words + 1 if titled else -1

    def _begin(self, block: Ending, one_line: bool = False) -> None:
        """End the open block and start another."""
        self._end_word()
        if not self._block_is_empty:
            leads_in = self._block == "paragraph" and block == "item" and self._last_mark not in ".!?"
            self._events.append(Break("item" if leads_in else self._block))
        self._block, self._block_is_empty, self._one_line = block, True, one_line
        self._title_words = 0

    def _end_paragraph(self) -> None:
        self._begin("paragraph")

    def _finish(self) -> None:
        if self._block != "paragraph":
            self._end_paragraph()

    def _step(self, character: str) -> None:
        in_number = character in _NARROW_SPACES and self._word[-1:].isdigit() and len(self._word) < 20
        if in_number and self._source.match(r".[0-9]{3}\D", 5):
            self._add(character, 1)  # it groups thousands
        else:
            super()._step(character)

    def _line_end(self, character: str) -> None:
        hyphenated = self._word.endswith(("-", "\xad")) and self._word[-2:-1].isalpha()
        if hyphenated and not self._one_line and (wrap := self._source.match(r"\r?\n[ \t]*\p{Ll}", 20)):
            self._word = self._word[:-1]
            self._source.position += len(wrap[0]) - 1
            return
        if self._one_line:
            self._end_paragraph()
        super()._line_end(character)

    def _start_line(self) -> None:
        source = self._source
        indent = source.run(BLANKS, LONGEST_TOKEN)
        source.position += len(indent)
        while not self._fenced and source.match(r">[^\d=]", 2):
            source.position += 1
            source.position += len(source.run(BLANKS, LONGEST_TOKEN))
        if self._at_blank_line():
            self._in_table = False
            self._end_paragraph()
        elif self._take_line(_FENCE):
            self._fenced = not self._fenced
        elif self._fenced:
            self._begin("item", one_line=True)
        elif not self._start_block():
            self._continue_block(indented=bool(indent))

    def _take_line(self, pattern: str) -> bool:
        """Step over a line of pure syntax, which ends the open block."""
        if found := self._source.match(pattern, LONGEST_MARKUP):
            self._source.position += len(found[0]) - 1
            self._end_paragraph()
        return bool(found)

    def _start_block(self) -> bool:
        source = self._source
        if self._block == "paragraph" and not self._block_is_empty and source.match(_UNDERLINE, LONGEST_MARKUP):
            self._block = "heading"
        if self._take_line(_RULE) or self._take_line(_LINK_DEFINITION):
            return True
        if self._take_line(_TABLE_RULE):
            self._in_table = True
        elif source.take(r"#{1,6}[ \t]", 7) or (self._between_sentences() and source.match(_BOLD_LINE, 100)):
            self._begin("heading", one_line=True)
            source.take(r"\*\*", 2)
            if number := source.match(_ITEM_NUMBER, 12):
                self._add_item_number(number[1])
        elif source.take(_BULLET, 2):
            self._begin("item")
            source.take(r"\[[ xX]\] ", 4)
        elif source.take(r"\|", 1) or self._in_table:
            self._begin("item", one_line=True)
        elif (number := source.match(_ITEM_NUMBER, 12)) and self._may_number(number[1]):
            self._begin("item")
            self._add_item_number(number[1])
        else:
            return False
        return True

    def _add_item_number(self, number: str) -> None:
        """A comma keeps the number with its item, where a full stop would make it a sentence."""
        start, written = self._source.position, number + self._source.peek(len(number))
        self._source.position = self._end = start + len(written)
        self._events.append(Token(written, f"{number},", start, self._end, spaced=True))
        self._block_is_empty = False

    def _may_number(self, number: str) -> bool:
        """False for a number that ends a wrapped sentence."""
        return number == "1" or self._between_sentences()

    def _between_sentences(self) -> bool:
        return self._block_is_empty or self._block == "item" or self._last_mark in ".:!?"

    def _continue_block(self, indented: bool) -> None:
        """A line break is a space, unless it follows a list item or a short line in title case."""
        if self._source.peek().isupper() and not self._block_is_empty and not indented:
            if self._block == "item":
                self._end_paragraph()
            elif 0 < self._title_words <= 4:
                self._block = "item"
                self._end_paragraph()

    def _special(self, character: str) -> None:
        source = self._source
        if source.position in self._skips:
            source.position += self._skips.pop(source.position)
        elif self._fenced or source.position < self._literal_until or not self._syntax(character):
            self._add(character, 1)

    def _syntax(self, character: str) -> bool:
        """Act on the syntax that starts with `character`. False if it turns out to be text."""
        source = self._source
        match character:
            case "\\" | "\u2060" if source.peek(1) in string.punctuation:
                self._add(source.peek(1), 2)
            case "*" | "_" | "~":
                self._emphasis(character)
            case "`":
                self._code_span()
            case "[" | "!":
                return self._link()
            case "<":
                return self._element()
            case "\x1b":  # a terminal's colour code
                return bool(source.take(r"\x1b\[[0-9;]*[A-Za-z]", 40))
            case "&":
                return self._entity()
            case "|":
                source.position += 1
                if not source.match(rf"[ \t]*{_EOL}", LONGEST_TOKEN):
                    self._end_cell()
            case "#" if self._block == "heading" and not self._word:
                closing = source.match(rf"(#+)[ \t]*{_EOL}", 20)
                source.position += len(closing[1]) if closing else 0
                return bool(closing)
            case _:
                return False
        return True

    def _emphasis(self, mark: str) -> None:
        source = self._source
        length = len(source.run(f"[{mark}]*", LONGEST_TOKEN))
        before, after = self._word[-1:], source.peek(length)
        if mark == "_":
            is_text = before.isalnum() and after.isalnum()
        else:
            alone = source.peek(-1).isspace() and after.isspace()
            is_text = length == 1 and (mark == "~" or alone or (before.isdigit() and after.isdigit()))
        if is_text:
            self._add(mark * length, length)
        else:
            source.position += length

    def _code_span(self) -> None:
        source = self._source
        if source.peek(-1).isalpha() and source.peek(1).isalpha():
            self._add("'", 1)  # typed for an apostrophe
            return
        source.position += len(source.run("`*", LONGEST_TOKEN))
        if span := source.match(r"[^`\r\n]+`", LONGEST_TOKEN):
            self._literal_until = source.position + len(span[0]) - 1
            self._skip_later(self._literal_until, 1)

    def _link(self) -> bool:
        source = self._source
        if source.take(r"\[\^\w+\]", 24):  # a footnote mark
            return True
        link = source.match(_LINK, LONGEST_MARKUP)
        if not link:
            return False
        if link["reference"] and " " not in link["label"] and link["reference"].isdigit() == link["label"].isdigit():
            return False  # [1][2] and [laughs][sighs] are text
        label_end = len(link["opening"]) + len(link["label"])
        self._skip_later(source.position + label_end, len(link[0]) - label_end)
        source.position += len(link["opening"])
        return True

    def _skip_later(self, start: int, length: int) -> None:
        self._skips = {at: skip for at, skip in self._skips.items() if at >= self._source.position}
        self._skips[start] = length

    def _entity(self) -> bool:
        entity = self._source.match(r"&(?:#[0-9]+|#[xX][0-9A-Fa-f]+|[0-9A-Za-z]+);", 34)
        if not entity or (entity[0][1] != "#" and entity[0][1:] not in html.entities.html5):
            return False
        text = html.unescape(entity[0])
        if text.isspace():
            self._end_word(spaced=True)
            self._source.position += len(entity[0])
        else:
            self._add(text, len(entity[0]))
        return True

    def _element(self) -> bool:
        source = self._source
        if source.take("<!--", 4):
            source.skip_past("-->", LONGEST_UNSPOKEN)
        elif link := source.match(_AUTOLINK, LONGEST_MARKUP):
            self._literal_until = source.position + len(link[0]) - 1
            self._skip_later(self._literal_until, 1)
            source.position += 1
        elif tag := source.match(_ELEMENT, LONGEST_MARKUP):
            found: list[Element] = []
            Parser(found.append).feed(tag[0])
            if not found or (found[0].opening and not found[0].role and not found[0].attributes):
                return False  # <name> and List<int> are text
            source.position += len(tag[0])
            self._act_on(found[-1])
        else:
            return bool(source.take(r"<(?:!DOCTYPE|!doctype|\?xml)[^<>]*>", LONGEST_MARKUP))
        return True

    def _act_on(self, element: Element) -> None:
        match element.role, element.opening:
            case "unspoken", True:
                self._source.skip_past(f"</{element.name}>", LONGEST_UNSPOKEN)
            case "heading" | "item" as block, True:
                self._begin(block)
            case "heading" | "item" | "paragraph", opening if not (opening and self._block_is_empty):
                self._end_paragraph()
            case "cell", True:
                self._end_cell()
            case _ if element.name in ("br", "img"):
                self._end_word()

    def _end_cell(self) -> None:
        self._end_word()
        if not self._block_is_empty:
            self._events.append(Token("", ",", self._end, self._end))
