"""Splits text into tokens, paragraph breaks and control tags."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tts.spacing import WIDE_CLOSERS, WIDE_MARKS, has_unspaced
from tts.text.characters import count_unreadable, has_speech, is_combining, strip_invisible
from tts.text.omissions import OmissionCounter
from tts.text.options import TextOptions
from tts.text.scan.source import SourceBuffer
from tts.text.scan.tags import ESCAPES, LONGEST_TAG, NEAR_MISS, TAG, Notify, TagChecker, parse_tag
from tts.text.scan.tokens import Break, Control, Event, Token, VoiceChange
from tts.text.types import Phonemes

MAX_TOKEN_CHARS = 300  # A longer run without a space is split, so that no later stage gets a huge word.
MAX_COMBINING_MARKS = 4  # On one letter.
MAX_MARKUP_CHARS = 2000
LINE_ENDS = "\n\r\v\f\x85\u2028\u2029"
BLANKS = r"[^\S\n\r\v\f\x85\u2028\u2029]*"
INDENT = "\u3000"  # Chinese and Japanese start a paragraph with this instead of a blank line.
_MARKS = "".join(WIDE_MARKS) + ".!?,;"
_TRAILING = ".,;:!?…)]}\"'’”%-" + "".join(WIDE_MARKS)


@dataclass(frozen=True)
class ScanContext:
    """The options and callbacks of one request, which its scanner uses."""

    options: TextOptions
    say_as: Callable[[str, str, str], str | None]  # Returns the words for a kind, a text and a format.
    notify: Notify
    omissions: OmissionCounter


class Scanner:
    """Yields the words and control tags of plain text. Subclasses add SSML, Markdown and HTML."""

    special = r"\s\["  # The characters that may end a word or start markup.

    def __init__(self, source: SourceBuffer, context: ScanContext) -> None:
        self._source, self._context, self._options = source, context, context.options
        self._unspaced = unspaced = context.options.unspaced  # If True, CJK punctuation also ends a token.
        self._tags = TagChecker(context.options.voices)
        self._voice: str | None = None
        self._ordinary = f"[^{self.special}{_MARKS if unspaced else ''}]*"
        self._events: list[Event] = []
        self._word = self._spoken = ""
        self._phonemes: Phonemes = ()
        self._start = self._end = 0
        self._at_boundary = False
        self._pending_controls: list[Control] = []  # These events wait for the current word's trailing punctuation.

    def __iter__(self) -> Iterator[Event]:
        while True:
            if self._source.peek(-1) in LINE_ENDS:
                self._start_line()
            while character := self._source.peek():
                self._step(character)
                yield from self._events
                self._events.clear()
            if not self._source.resume():
                break
            self._end_word()
            yield from (*self._events, Break("sentence"))
            self._events.clear()
        self._finish()
        yield from self._events

    def _step(self, character: str) -> None:
        """Process the input at the current position, where the next character is `character`."""
        source = self._source
        if len(self._word) >= MAX_TOKEN_CHARS:
            if len(self._word) < MAX_TOKEN_CHARS + MAX_COMBINING_MARKS and is_combining(character):
                self._add(character, 1)  # At the start of the next word, it would be dropped.
            else:
                self._end_word()
        elif character in LINE_ENDS:
            self._line_end(character)
        elif character.isspace() and has_unspaced(self._word[-1:]) and self._unspaced and has_unspaced(source.peek(1)):
            self._add(" ", 1)  # This space marks a pause, and `join_words` would drop it between tokens.
        elif character.isspace():
            self._end_word(spaced=True)
            source.position += 1
        elif run := source.match_run(self._ordinary, MAX_TOKEN_CHARS - len(self._word)):
            self._add(run, len(run))
        elif self._unspaced and self._ends_clause(character):
            marks = source.match_run(f"[{_MARKS}{WIDE_CLOSERS}”’)]*", MAX_TOKEN_CHARS - len(self._word))
            self._add(marks, len(marks))
            self._end_word(spaced=source.peek() not in LINE_ENDS)
        elif character != "[" or source.peek(-1) in ESCAPES or not self._tag():
            self._special(character)

    def _tag(self) -> bool:
        """Consume a control tag and return True, or give a notice if the text only resembles one."""
        source = self._source
        if (found := source.match(TAG, LONGEST_TAG)) and (tag := parse_tag(found, self._options.voices)):
            source.position += len(found[0])
            self._control(self._tags.checked(tag))
            return True
        near_miss = source.match(NEAR_MISS, LONGEST_TAG)
        if near_miss and source.peek(len(near_miss[0])) != "(":  # It is not a link's label.
            self._context.notify(self._tags.near_miss(near_miss))
        return False

    def _control(self, event: Control, after_marks: bool = False) -> None:
        """Emit a control event after the current word.

        With `after_marks`, punctuation that directly follows, as in `</voice>?`, still belongs to that word.
        """
        if isinstance(event, VoiceChange):
            self._voice = event.name
        self._pending_controls.append(event)
        if after_marks and self._word[-1:].isalnum() and len(self._pending_controls) < 10:
            self._mark_boundary()
        else:
            self._end_word()

    def _mark_boundary(self) -> None:
        """Record that markup was removed here, so that only trailing punctuation can still join the current word."""
        self._at_boundary = True

    def _ends_clause(self, mark: str) -> bool:
        """Return True if `mark` ends a Chinese or Japanese clause, unlike those in 3：30 and 文件.txt."""
        before = self._word[-1:]
        if mark in WIDE_MARKS:
            return not (mark in "，：" and before.isdigit() and self._source.peek(1).isdigit())
        return mark in _MARKS and has_unspaced(before) and has_unspaced(self._source.peek(1))

    def _line_end(self, character: str) -> None:
        self._end_word()
        self._source.position += 2 if character == "\r" and self._source.peek(1) == "\n" else 1
        if character in "\f\u2029" or (self._unspaced and self._source.peek() == INDENT):
            self._end_paragraph()
        self._start_line()

    def _start_line(self) -> None:
        self._source.position += len(self._source.match_run(BLANKS, MAX_TOKEN_CHARS))
        if self._at_blank_line():
            self._end_paragraph()

    def _at_blank_line(self) -> bool:
        return self._source.peek() in LINE_ENDS and not self._source.at_end

    def _end_paragraph(self) -> None:
        self._end_word()
        self._events.append(Break("paragraph"))

    def _special(self, character: str) -> None:
        """Handle a character that may start markup. This base class treats it as text."""
        self._add(character, 1)

    def _finish(self) -> None:
        self._end_word()

    def _add(self, text: str, length: int, spoken: str | None = None) -> None:
        """Add `text` to the word in place of the next `length` source characters. `spoken` overrides its reading."""
        if self._at_boundary and text[:1] not in _TRAILING and has_speech(self._word):
            self._end_word()
        if not self._word:
            self._start = self._source.position
        self._word += text
        self._spoken += text if spoken is None else spoken
        self._source.position += length
        self._end, self._at_boundary = self._source.position, False

    def _end_word(self, spaced: bool = False) -> None:
        count_unreadable(self._word, self._context.omissions)
        if written := strip_invisible(self._word):
            spoken = written if self._spoken == self._word else strip_invisible(self._spoken)
            self._emit(Token(written, spoken, self._start, self._end, spaced, self._phonemes))
        self._word, self._spoken, self._phonemes = "", "", ()
        self._events += self._pending_controls
        self._pending_controls.clear()

    def _emit(self, token: Token) -> None:
        self._events.append(token)
