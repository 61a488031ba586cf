"""The entry points. Both run one lazy pipeline: scan, respell, cut into clauses, word, gather."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from tts.errors import InputError, SynthesisError
from tts.text.alphabet import AlphabetTally, tally_alphabet
from tts.text.characters import clean
from tts.text.options import LANGUAGES, TextOptions
from tts.text.scan.markup import MarkupScanner
from tts.text.scan.respelling import respell
from tts.text.scan.scanner import Scanner
from tts.text.scan.source import Source, slices
from tts.text.scan.tags import TagChecker, tags_in
from tts.text.scan.tokens import Break, Event, Token
from tts.text.script import Pause, Sentence
from tts.text.sentences import sentences

DEFAULTS = TextOptions()
FOREIGN_LEAD = 8  # words by which a stream may run ahead in another script before it is refused

_VISIBLE = r"[^\s\ufeff\u200b]"
_BLANK = "The text is blank. Give some words to speak."

Item = TypeVar("Item")
Stopped = Callable[[], bool] | None


def read(text: str, options: TextOptions = DEFAULTS, stopped: Stopped = None) -> Iterator[Sentence | Pause]:
    """The sentences and pauses of `text`, worked out as they are asked for. Bad text is refused at the call.

    Once `stopped()` is true, the work ends with an error, even within a long stretch that has nothing to say.
    """
    if not re.search(_VISIBLE, text):
        raise InputError(_BLANK)
    tally_alphabet(text, options.scripts).check()
    checker = TagChecker(options.voices)
    for tag in tags_in(text):
        checker.check(tag)
    return sentences(_events([text], options, stopped), options, eager=False)


def read_stream(
    pieces: Iterable[str], options: TextOptions = DEFAULTS, stopped: Stopped = None
) -> Iterator[Sentence | Pause]:
    """`read` for text that is still being written. Bad text is refused when it is met."""
    return sentences(_checked(_events(_not_blank(pieces), options, stopped), options), options, eager=True)


def warm_up() -> None:
    """Load the libraries and compile the patterns that the first request would wait for."""
    sample = (
        "# “Dr.” Lé ✅\n\n> 1. **Pay** `it` [now](x)[^1] &amp; <b>~_see_</b> a.com, won-\nder!\n- $2.50 on May 3, 2021 "
        "at 9:05 p.m. for 3-5 kg, 1/2 to Henry VIII on 5th St. or 555-0142 [pause 1s]\n| a | b |\n"
    )
    for language in LANGUAGES:
        list(read(sample, TextOptions(language)))
    list(read_stream([sample], TextOptions(normalize=False, pronunciations={"a": "b"})))


def _events(pieces: Iterable[str], options: TextOptions, stopped: Stopped) -> Iterator[Event]:
    source = Source(_until(stopped, slices(pieces)))
    events = _until(stopped, (MarkupScanner if options.normalize else Scanner)(source, options.unspaced))
    if options.pronunciations:
        tidy = partial(clean, keep_wide=options.unspaced) if options.normalize else str
        return respell(events, _until(stopped, options.pronunciations.items()), tidy)
    return events


def _until(stopped: Stopped, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        if stopped and stopped():
            raise SynthesisError("The speech was stopped before it was complete.")
        yield item


def _not_blank(pieces: Iterable[str]) -> Iterator[str]:
    blank = True
    for piece in pieces:
        blank = blank and not re.search(_VISIBLE, piece)
        yield piece
    if blank:
        raise InputError(_BLANK)


def _checked(events: Iterator[Event], options: TextOptions) -> Iterator[Event]:
    checker = TagChecker(options.voices)
    tally = AlphabetTally(options.scripts)
    for event in events:
        if isinstance(event, Token):
            tally.add(event.text)
            tally.check(FOREIGN_LEAD)
        elif not isinstance(event, Break):
            checker.check(event)
        yield event
    tally.check()
