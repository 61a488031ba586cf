"""Finds Markdown's blocks, line by line: headings, items, tables, code and paragraphs.

Markdown parsers need a whole block and give no offsets inside it, so they can serve neither streams nor captions.
"""

from dataclasses import replace

from tts.text.characters import count_removed_characters, last_mark, normalize_characters
from tts.text.numerals import NUMERAL, roman_value
from tts.text.omissions import Omission
from tts.text.scan.pictographs import CHECKED_BOX, EMPTY_BOX, MARK, TokenContext, with_pictographs_spelled
from tts.text.scan.scanner import BLANKS, MAX_MARKUP_CHARS, MAX_TOKEN_CHARS, ScanContext
from tts.text.scan.source import SourceBuffer
from tts.text.scan.ssml import SsmlScanner
from tts.text.scan.tokens import Break, Token
from tts.text.types import Ending

MAX_FRONT_MATTER_CHARS = 20_000

EOL = r"[\r\n]"
_FENCE = rf"(?:```+[^`\r\n]{{0,200}}|~~~+[^~\r\n]{{0,200}}){EOL}"
_UNDERLINE = rf"(?:=={{2,}}|--{{2,}})[ \t]*{EOL}"
_RULE = rf"(?:[-*_=~][ \t]*){{3,}}{EOL}"
_TABLE_RULE = rf"\|?[ \t]*:?-+:?[ \t]*\|[-:| \t]*{EOL}"
_LINK_DEFINITION = (
    r"\[(?!\^)[^\[\]\r\n]+\]: *<?(?:(?:https?:|/|#)[^\r\n]*|\S*(?:\w\.\w|/|mailto:)\S*(?: +[\"'(][^\r\n]*)? *)[\r\n]"
)
_ALERT = r"\[!(?P<kind>[A-Za-z]+)\]|(?::::+ ?|!!! )(?P<kind>[a-z]+)[ \t\r\n]"
_BOLD_LINE = rf"\*\*[^*\r\n]{{0,80}}[^*\r\n.!?]\*\*:?[ \t]*{EOL}"
_ITEM_NUMBER = r"([0-9]{1,3})[.)][ \t]+\S"
_GERMAN_DATE = (
    r"\d\d?\. (?:Januar|Jänner|Februar|März|April|Mai|Ju[nl]i|August|September|Oktober|November|Dezember|"
    r"Jahrhundert|(?:Jan|Feb|Apr|Aug|Sept?|Okt|Nov|Dez)(?=\.))\W"
)
_BULLET = r"[-*+–][ \t]|[•◦▪▫‣●○■□⁃·]"
FRONT_MATTER = (
    r"\ufeff?(?:---[ \t]*\r?\n(?:#.*\n){0,9}[\w-]+:.*\n(?:(?:[\w-]+:|[ \t#]|- ).*\n|\r?\n){0,200}?(?:---|\.\.\.)|"
    r"\+\+\+[ \t]*\r?\n(?:[\w.-]+ *=|\[).*\n(?:.*\n){0,200}?\+\+\+)[ \t]*[\r\n]"
)
_TITLE = rf"[^\r\n]{{1,60}}{EOL}"
_NUMBERED_HEADING = rf"({NUMERAL})(?:[.:]?(?=[ \t*#]*(?:{EOL}|</h))|[.:)](?= (?:[^A-Z]|[A-Z][^.]))|(?= [-–—] ))"
# This matches a heading with no markup: a numeral alone on its line, or before a short title.
_NUMBERED_LINE = (
    rf"({NUMERAL})(?:\.?[ \t]*\r?\n[ \t]*[\r\n]|(?<=\w\w)\.?[ \t]*{EOL}|"
    rf"(?:(?<=\w\w)\.(?= [A-Z])|\.(?= (?![A-Z]\.)[A-Z][^.\r\n]{{1,60}}\r?\n[ \t]*[\r\n])))"
)


class BlockScanner(SsmlScanner):
    """Adds Markdown's block structure, and normalizes the characters of each token."""

    def __init__(self, source: SourceBuffer, context: ScanContext) -> None:
        super().__init__(source, context)
        self._block: Ending = "paragraph"
        self._block_is_empty = True
        self._one_line = False  # True if the block ends with its line.
        self._fenced = False
        self._in_table = False  # True from a table's delimiter row to the next blank line.
        self._title_words = 0  # The number of title-case words so far, or -1 after any other word.
        self._last_mark = ""
        self._previous = ""  # The last word of the block.
        self._chapter = 0  # The value of the last Roman numeral that began a heading.

    def _emit(self, token: Token) -> None:
        text = token.text
        if not text.isascii():
            in_heading, in_item = self._block == "heading", self._block == "item"
            surroundings = TokenContext(self._previous, self._next_word, in_heading, in_item, self._options.language)
            text = with_pictographs_spelled(text, surroundings)
        count_removed_characters(text, self._context.omissions)
        text = normalize_characters(text, self._unspaced)
        self._events.append(token if text == token.text else replace(token, text=text))
        self._block_is_empty = False
        self._last_mark, self._previous = last_mark(text), text
        titled = self._title_words >= 0 and text.isalnum() and not text[0].islower()
        self._title_words = self._title_words + 1 if titled else -1

    def _next_word(self) -> str:
        found = self._source.match(r" (\S+)\s", 30)
        return found[1] if found else ""

    def _begin(self, block: Ending, one_line: bool = False) -> None:
        """End the open block and start another."""
        self._end_word()
        if not self._block_is_empty:
            leads_in = self._block == "paragraph" and block == "item" and self._last_mark not in ".!?"
            self._events.append(Break("item" if leads_in else self._block))
        self._block, self._block_is_empty, self._one_line = block, True, one_line
        self._title_words, self._previous = 0, ""

    def _end_paragraph(self) -> None:
        self._begin("paragraph")

    def _finish(self) -> None:
        self._end_word()
        if self._block != "paragraph":
            self._end_paragraph()

    def _line_end(self, character: str) -> None:
        hyphenated = self._word.endswith(("-", "\xad")) and self._word[-2:-1].isalpha()
        if hyphenated and not self._one_line and (wrap := self._source.match(r"\r?\n[ \t]*\p{Ll}", 20)):
            self._word, self._spoken = self._word[:-1], self._spoken[:-1]
            self._source.position += len(wrap[0]) - 1
            return
        if self._one_line:
            self._end_paragraph()
        super()._line_end(character)

    def _start_line(self) -> None:
        source = self._source
        if source.position == 0:
            source.position += len(source.match_run(r"[\r\n]*", MAX_TOKEN_CHARS))
            if source.take(FRONT_MATTER, MAX_FRONT_MATTER_CHARS):
                self._context.omissions.add(Omission.FRONT_MATTER)
        indent = source.match_run(BLANKS, MAX_TOKEN_CHARS)
        source.position += len(indent)
        while not self._fenced and source.match(r">[^\d=]", 2):
            source.position += 1
            source.position += len(source.match_run(BLANKS, MAX_TOKEN_CHARS))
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
        """Consume a line that is only syntax, and end the open block. Return True if the line matched."""
        if found := self._source.match(pattern, MAX_MARKUP_CHARS):
            self._source.position += len(found[0]) - 1
            self._end_paragraph()
        return bool(found)

    def _start_block(self) -> bool:
        """Start the block that this line's syntax opens, and return False if it opens none."""
        source = self._source
        if self._block == "paragraph" and not self._block_is_empty and source.match(_UNDERLINE, MAX_MARKUP_CHARS):
            self._block = "heading"
        if self._take_line(_RULE) or self._take_line(_LINK_DEFINITION):
            return True
        if self._take_line(_TABLE_RULE):
            self._in_table = True
        elif source.take(r"#{1,6}[ \t]", 7) or (self._between_sentences() and source.match(_BOLD_LINE, 100)):
            self._begin("heading", one_line=True)
            source.take(r"\*\*", 2)
            if number := self._item_number():
                self._add_item_number(number)
            else:
                self._number_heading()
        elif self._block_is_empty and self._number_heading(_NUMBERED_LINE):
            self._one_line = source.peek() != " " or bool(source.match(_TITLE, 70))
            self._block = "heading" if self._one_line else "item"
        elif alert := source.match(_ALERT, 30):
            self._begin("item")
            self._add(f"{alert['kind'].title()}:", len(alert[0].rstrip()))
        elif source.take(_BULLET, 2):
            self._begin("item")
            if box := source.match(r"\[([ xX])\] ", 4):
                self._add(EMPTY_BOX if box[1] == " " else CHECKED_BOX, 3)
        elif source.match(MARK, 1) and not self._in_table:
            self._begin("item")
        elif source.take(r"\|", 1) or self._in_table:
            self._begin("item", one_line=True)
        elif (number := self._item_number()) and (number == "1" or self._between_sentences()):
            self._begin("item")  # In the middle of a sentence, any other number only ends a wrapped line.
            self._add_item_number(number)
        else:
            return False
        return True

    def _item_number(self) -> str | None:
        """Return the number that opens a list item or a heading here."""
        found = self._source.match(_ITEM_NUMBER, 12)
        is_ordinal = found and self._options.language == "de" and self._source.match(_GERMAN_DATE, 24)
        return found[1] if found and not is_ordinal else None

    def _add_item_number(self, number: str) -> None:
        """Emit an item's number with a comma, because a period would make the number a sentence of its own."""
        start, written = self._source.position, number + self._source.peek(len(number))
        self._source.position = self._end = start + len(written)
        self._events.append(Token(written, f"{int(number)},", start, self._end, spaced=True))
        self._block_is_empty = False

    def _number_heading(self, pattern: str = _NUMBERED_HEADING) -> bool:
        """Read a Roman numeral that opens a heading as a number, and return True if there was one.

        An ambiguous numeral such as "C" or "CLI" counts only if it continues the sequence of headings.
        """
        if not (found := self._source.match(pattern, 100)):
            return False
        numeral, value = found[1], roman_value(found[1])
        is_plain = set(numeral) <= set("IVX") or (value < 400 and len(numeral) > 2 and numeral != "CLI")
        if not (is_plain or value == self._chapter + 1):
            return False
        self._chapter, written = value, found[0].rstrip()
        has_title = written != numeral and self._source.match(rf".{{{len(written)}}} +[^\s#*]", 100)
        self._add(written, len(written), f"{value}," if has_title else str(value))
        return True

    def _between_sentences(self) -> bool:
        return self._block_is_empty or self._block == "item" or self._last_mark in ".:!?"

    def _continue_block(self, indented: bool) -> None:
        """Treat a line break as a space, unless it follows a list item or a short line in title case."""
        if self._source.peek().isupper() and not self._block_is_empty and not indented:
            if self._block == "item":
                self._end_paragraph()
            elif 0 < self._title_words <= 4:
                self._block = "item"
                self._end_paragraph()

    def _end_cell(self) -> None:
        self._end_word()
        if not self._block_is_empty:
            self._events.append(Token("", ",", self._end, self._end))
