"""Cuts text into tokens, paragraph breaks and control tags."""

from collections.abc import Iterator

from tts.spacing import WIDE_CLOSERS, WIDE_MARKS, has_unspaced
from tts.text.characters import safe
from tts.text.scan.source import Source
from tts.text.scan.tags import ESCAPES, LONGEST_TAG, TAG, tag_of
from tts.text.scan.tokens import Break, Event, Token

LONGEST_TOKEN = 300  # a longer run without a space is cut, so that no later stage meets a huge word
LINE_ENDS = "\n\r\v\f\x85\u2028\u2029"
BLANKS = r"[^\S\n\r\v\f\x85\u2028\u2029]*"
_MARKS = "".join(WIDE_MARKS) + ".!?,;"


class Scanner:
    """Takes the text as it stands. `MarkupScanner` adds Markdown and HTML."""

    special = r"\s\["  # characters that may be more than a part of a word

    def __init__(self, source: Source, unspaced: bool = False) -> None:
        """unspaced: a token also ends at the marks of Chinese and Japanese."""
        self._source, self._unspaced = source, unspaced
        self._ordinary = f"[^{self.special}{_MARKS if unspaced else ''}]*"
        self._events: list[Event] = []
        self._word = ""
        self._start = self._end = 0

    def __iter__(self) -> Iterator[Event]:
        self._start_line()
        while character := self._source.peek():
            self._step(character)
            yield from self._events
            self._events.clear()
        self._finish()
        yield from self._events

    def _step(self, character: str) -> None:
        source = self._source
        if len(self._word) >= LONGEST_TOKEN:
            self._end_word()
        elif character in LINE_ENDS:
            self._line_end(character)
        elif character.isspace():
            self._end_word(spaced=True)
            source.position += 1
        elif run := source.run(self._ordinary, LONGEST_TOKEN - len(self._word)):
            self._add(run, len(run))
        elif self._unspaced and self._ends_clause(character):
            marks = source.run(f"[{_MARKS}{WIDE_CLOSERS}”’)]*", LONGEST_TOKEN - len(self._word))
            self._add(marks, len(marks))
            self._end_word(spaced=source.peek() not in LINE_ENDS)
        elif character == "[" and source.peek(-1) not in ESCAPES and (tag := source.take(TAG, LONGEST_TAG)):
            self._end_word()
            self._events.append(tag_of(tag))
        else:
            self._special(character)

    def _ends_clause(self, mark: str) -> bool:
        """Not the colon of 3：30, nor the point of 文件.txt."""
        before = self._word[-1:]
        if mark in WIDE_MARKS:
            return not (mark in "，：" and before.isdigit() and self._source.peek(1).isdigit())
        return mark in _MARKS and has_unspaced(before) and has_unspaced(self._source.peek(1))

    def _line_end(self, character: str) -> None:
        self._end_word()
        self._source.position += 2 if character == "\r" and self._source.peek(1) == "\n" else 1
        if character in "\f\u2029":
            self._end_paragraph()
        self._start_line()

    def _start_line(self) -> None:
        self._source.position += len(self._source.run(BLANKS, LONGEST_TOKEN))
        if self._at_blank_line():
            self._end_paragraph()

    def _at_blank_line(self) -> bool:
        return self._source.peek() in LINE_ENDS and not self._source.at_end

    def _end_paragraph(self) -> None:
        self._events.append(Break("paragraph"))

    def _special(self, character: str) -> None:
        self._add(character, 1)

    def _finish(self) -> None:
        self._end_word()

    def _add(self, text: str, length: int) -> None:
        """Add `text` to the word, in place of the next `length` characters of the source."""
        if not self._word:
            self._start = self._source.position
        self._word += text
        self._source.position += length
        self._end = self._source.position

    def _end_word(self, spaced: bool = False) -> None:
        if written := safe(self._word):
            self._emit(Token(written, written, self._start, self._end, spaced))
        self._word = ""

    def _emit(self, token: Token) -> None:
        self._events.append(token)
