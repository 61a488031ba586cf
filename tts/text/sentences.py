"""Joins verbalized clauses into the sentences that a model speaks."""

from collections.abc import Iterator
from dataclasses import replace

from tts.spacing import has_unspaced
from tts.text.characters import last_mark
from tts.text.normalize.languages import get_language
from tts.text.normalize.rules import CONTEXT_CHARS
from tts.text.normalize.verbalize import verbalize_clause
from tts.text.omissions import OmissionCounter
from tts.text.options import TextOptions
from tts.text.scan.tokens import Break, Event, SpeedChange, VoiceChange
from tts.text.split import Clause, clauses
from tts.text.types import MID_SENTENCE, Ending, Pause, Sentence, Word
from tts.text.vocal_events import is_event

LONG_SENTENCE_CHARS = 400  # A longer sentence is yielded in parts.
MIN_FIRST_CLAUSE_WORDS = 3  # Fewer words would sound clipped, and would end before the next part is ready.


def sentences(
    events: Iterator[Event], options: TextOptions, omissions: OmissionCounter, eager: bool
) -> Iterator[Sentence | Pause]:
    """Yield the sentences and pauses for a scanner's events.

    `eager` reduces the latency of a stream. The first clause is then yielded on its own, and each sentence is yielded
    without waiting to see whether its paragraph ends too.
    """
    words: list[Word] = []
    ending: Ending = "sentence"
    voice: str | None = None
    next_voice: str | None = None
    speed = 1.0
    left_context = ""
    started = False

    def flush() -> Iterator[Sentence]:
        nonlocal started
        if words:
            started = True
            yield Sentence(tuple(words), ending, voice, speed)
            words.clear()

    for item in clauses(events, get_language(options.language).period_rule):
        if isinstance(item, Clause):
            spoken = _with_phonemes(verbalize_clause(item, left_context, options, omissions), item)
            # A vocal event that has no words after it joins the sentence before. Alone, it would be too short.
            if spoken and (voice != next_voice or (ending not in MID_SENTENCE and not is_event(item.text))):
                yield from flush()
                voice = next_voice
            words += spoken
            if spoken or ending in MID_SENTENCE:
                ending = item.ending
            continues = item.ending in MID_SENTENCE
            left_context = (left_context + item.text)[-CONTEXT_CHARS:] + " " if continues else ""
            too_long = continues and sum(len(word.spoken) + 1 for word in words) > LONG_SENTENCE_CHARS
            ready = not continues or (not started and _is_first_clause(words))
            # At the end of a line, wait for what follows, which may be a paragraph break.
            if too_long or (eager and ready and item.tokens[-1].spaced):
                yield from flush()
        elif isinstance(item, VoiceChange):
            next_voice = item.name
            if eager or ending in MID_SENTENCE:  # Otherwise wait, because a paragraph may end after the tag.
                yield from flush()
        else:
            if isinstance(item, Break):
                ending, left_context = item.ending, ""
            yield from flush()
            if isinstance(item, SpeedChange):
                speed = item.speed
            elif isinstance(item, Pause):
                yield item
    if ending in MID_SENTENCE:
        ending = "sentence"
    yield from flush()


def _with_phonemes(words: list[Word], clause: Clause) -> list[Word]:
    """Pass each token's phonemes to the word that covers it."""
    for token in clause.tokens:
        if token.phonemes:
            words = [
                replace(word, phonemes=word.phonemes + token.phonemes) if word.start <= token.start < word.end else word
                for word in words
            ]
    return words


def _is_first_clause(words: list[Word]) -> bool:
    """Return True if the words can be spoken on their own. A comma after a number is usually inside a date or list."""
    count = sum(len(word.written) // 2 if has_unspaced(word.written) else 1 for word in words)
    return count >= MIN_FIRST_CLAUSE_WORDS and not last_mark(words[-1].written.rstrip(",")).isdigit()
