"""Provides the entry points of the text front end, which connect the stages that `tts.text` describes."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from tts.errors import InputError, Notice, SpeechCancelledError
from tts.text.alphabet import ScriptCounter, sample_scripts
from tts.text.characters import normalize_characters
from tts.text.languages import LANGUAGES
from tts.text.normalize.say_as import say_as
from tts.text.omissions import OmissionCounter
from tts.text.options import TextOptions
from tts.text.scan.markup import MarkupScanner
from tts.text.scan.respelling import respell
from tts.text.scan.scanner import ScanContext
from tts.text.scan.source import SourceBuffer, split_long_pieces
from tts.text.scan.ssml import SsmlScanner
from tts.text.scan.tags import NEAR_MISS, Notify, TagChecker, tags_in
from tts.text.scan.tokens import Event, Token
from tts.text.sentences import sentences
from tts.text.spoken_forms import Pronouncer
from tts.text.types import Pause, Sentence

DEFAULTS = TextOptions()
STREAM_FOREIGN_WORD_ALLOWANCE = 8  # A stream is rejected once its foreign words outnumber the others by more than this.
MAX_NOTICES = 10
# Up to these lengths, `read` scans a suspect text in full before it returns. That delays the first sentence.
NOTICE_PRESCAN_CHARS = 20_000
ERROR_PRESCAN_CHARS = 100_000

_SSML = r"<(?:speak|break|voice|prosody|phoneme)\b"
_VISIBLE = r"[^\s\ufeff\u200b]"
_BLANK = "The text is blank. Give some words to speak."

Item = TypeVar("Item")
Stopped = Callable[[], bool] | None


def read(
    text: str, options: TextOptions = DEFAULTS, stopped: Stopped = None, notify: Notify | None = None
) -> Iterator[Sentence | Pause]:
    """Convert a complete text to sentences and pauses. Thread-safe, but each iterator belongs to one thread.

    Args:
        text: Plain text, Markdown, HTML or SSML, with optional control tags.
        options: The language, pronunciations and other options.
        stopped: Polled during iteration, even within long input that has nothing to speak. True cancels the work.
        notify: Receives a notice about anything that is left out or has no effect. For a short text, most notices
            arrive during this call. The others arrive during iteration.

    Returns:
        A lazy iterator over the sentences and pauses.

    Raises:
        InputError: The text is blank, is mostly in an unsupported script, or has an invalid tag. This call raises it,
            except for the SSML of a very long text and the limits on respelling, which iteration checks.
        SpeechCancelledError: Raised during iteration, once `stopped` returns True.
    """
    if not re.search(_VISIBLE, text):
        raise InputError(_BLANK)
    notify = _deduplicated(notify)
    if _needs_prescan(text, options):
        events = _scan([text], options, None, notify, OmissionCounter())
        deque(_check_scripts(events, options, notify, math.inf), maxlen=0)  # Run it only for its errors and notices.
    return _run_pipeline([text], options, stopped, notify, is_stream=False)


def read_stream(
    pieces: Iterable[str], options: TextOptions = DEFAULTS, stopped: Stopped = None, notify: Notify | None = None
) -> Iterator[Sentence | Pause]:
    """Convert text that is still arriving. Thread-safe, but each iterator belongs to one thread.

    Args:
        pieces: The text, split anywhere. A `FLUSH` piece ends the current sentence without waiting for more text.
        options: As for `read`.
        stopped: As for `read`.
        notify: As for `read`, but every notice arrives during iteration.

    Returns:
        A lazy iterator with the same words as `read` gives. It yields the first clause on its own, to reduce the time
            to first audio.

    Raises:
        InputError: Raised during iteration, for the same causes as in `read`.
        SpeechCancelledError: Raised during iteration, once `stopped` returns True.
    """
    return _run_pipeline(_reject_blank(pieces), options, stopped, _deduplicated(notify), is_stream=True)


def _run_pipeline(
    pieces: Iterable[str], options: TextOptions, stopped: Stopped, notify: Notify, is_stream: bool
) -> Iterator[Sentence | Pause]:
    omissions = OmissionCounter()
    events = _scan(pieces, options, stopped, notify, omissions)
    events = _check_scripts(events, options, notify, STREAM_FOREIGN_WORD_ALLOWANCE if is_stream else None)
    yield from sentences(events, options, omissions, eager=is_stream)
    if notice := omissions.notice():
        notify(notice)


def warm_up() -> None:
    """Load the libraries and compile the patterns that the first request would otherwise wait for. Thread-safe."""
    sample = (
        "# “Dr.” Lé ✅\n\n> 1. **Pay** `it` [now](x)[^1] &amp; <b>~_see_</b> a.com, won-\nder!\n- $2.50 on May 3, 2021 "
        "at 9:05 p.m. for 3-5 kg, 1/2 to Henry VIII on 5th St. or 555-0142 [pause 1s]\n| a | b |\n"
        "\n<think>a</think>So $x^2$ [1] <break/>π ≤ 16° 42′ -p b/c."
    )
    for language in LANGUAGES:
        list(read(sample, TextOptions(language)))
    list(read_stream([sample], TextOptions(normalize=False, pronunciations={"a": "b"})))


def _needs_prescan(text: str, options: TextOptions) -> bool:
    """Return True if a quick check suggests an error or a notice, which only a full scan can confirm.

    The quick check cannot tell spoken text from links, comments or reasoning. If the text is too long for a full scan,
    the quick check's error is raised without that confirmation.
    """
    counter, checker = sample_scripts(text, options.scripts), TagChecker(options.voices)
    try:
        counter.check()
        for tag in tags_in(text, options.voices):
            checker.checked(tag)
    except InputError:
        if len(text) > ERROR_PRESCAN_CHARS:
            raise
        return True
    if len(text) <= NOTICE_PRESCAN_CHARS and (counter.notice or "<" in text or re.search(NEAR_MISS, text)):
        return True
    return len(text) <= ERROR_PRESCAN_CHARS and bool(re.search(_SSML, text))


def _deduplicated(notify: Notify | None) -> Notify:
    """Wrap `notify` to drop repeated notices, and to limit the number of notices about ignored markup."""
    given: set[Notice] = set()

    def once(notice: Notice) -> None:
        if notify and notice not in given and (len(given) < MAX_NOTICES or notice.kind == "unread"):
            given.add(notice)
            notify(notice)

    return once


def _scan(
    pieces: Iterable[str], options: TextOptions, stopped: Stopped, notify: Notify, omissions: OmissionCounter
) -> Iterator[Event]:
    """Scan the text into tokens and control events, and apply the pronunciation list."""
    source = SourceBuffer(_cancellable(stopped, split_long_pieces(pieces)))
    context = ScanContext(options, partial(say_as, options.language), notify, omissions)
    events = _cancellable(stopped, (MarkupScanner if options.normalize else SsmlScanner)(source, context))
    if options.pronunciations:
        normalize = partial(normalize_characters, keep_wide=options.unspaced) if options.normalize else str
        entries = _cancellable(stopped, options.pronunciations.items())
        return respell(events, entries, normalize, Pronouncer(options.language, options.takes_ipa), notify)
    return events


def _cancellable(stopped: Stopped, items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, but raise `SpeechCancelledError` once `stopped` returns True."""
    for item in items:
        if stopped and stopped():
            raise SpeechCancelledError
        yield item


def _reject_blank(pieces: Iterable[str]) -> Iterator[str]:
    blank = True
    for piece in pieces:
        blank = blank and not re.search(_VISIBLE, piece)
        yield piece
    if blank:
        raise InputError(_BLANK)


def _check_scripts(
    events: Iterator[Event], options: TextOptions, notify: Notify, allowance: float | None = None
) -> Iterator[Event]:
    """Yield the events, and give a notice about words in an unsupported script.

    If `allowance` is given, raise `InputError` once such words outnumber the others by more than that, or if they are
    the majority at the end.
    """
    counter = ScriptCounter(options.scripts)
    for event in events:
        if isinstance(event, Token) and not (allowance is None and event.text.isascii()):
            counter.add(event.text)
            counter.check(math.inf if allowance is None else allowance)
            if options.normalize and counter.notice:  # Without normalization, these words are not removed.
                notify(Notice(counter.notice, "unread"))
        yield event
    if allowance is not None:
        counter.check()
