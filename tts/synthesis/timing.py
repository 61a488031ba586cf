"""When each word is spoken: told as soon as it is known, and guessed until then."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from tts.audio.captions import Mark
from tts.models.segments import Model, Segment, SegmentOutput
from tts.text.characters import last_mark

Marks = tuple[Mark, ...]

# For guesses, in the time of one letter.
WORD_LETTERS = 2
BREATH_LETTERS = 4  # after a comma or the like


class SegmentTimer:
    """Times one segment, which began `start` seconds into the speech."""

    def __init__(self, model: Model, segment: Segment, speed: float, start: float, sentence: int) -> None:
        self._model, self._segment, self._words = model, segment, segment.sentence.words
        self._speed, self._start, self._sentence = speed, start, sentence
        self._expected = segment.prompt.expected_seconds / speed
        self._told = 0  # words that have their mark
        self._guessed = False

    def after(self, piece: SegmentOutput, now: float) -> tuple[Marks, Marks]:
        """The marks and the estimates that go with `piece`, whose sound ends at `now`."""
        words = self._words
        if not piece.token_starts:
            return self._untimed(piece, now)
        if not self._start and not self._guessed and not piece.last:
            # Finding the words among the tokens takes milliseconds, which the first sound must not wait for.
            self._guessed = True
            return (), self._marks(self._guesses(self._expected)[:2], 0)
        if self._tokens is None:
            return self._untimed(piece, now)
        known = (token for token in self._tokens if token < len(piece.token_starts))
        times = [self._start + piece.token_starts[token] / self._speed for token in known]
        times = [min(time, now) for time in times] if piece.last else times[: bisect_right(times, now) + 1]
        marks, self._told = self._marks(times, self._told), max(self._told, len(times) - 1)
        if not times or self._told == len(words) or times[-1] > now:
            return marks, ()
        begun, ends = self._guesses(self._expected)[self._told : self._told + 2]
        return marks, self._marks([*times, max(now, times[-1] + ends - begun)], self._told)

    @cached_property
    def _tokens(self) -> list[int] | None:
        return self._model.word_starts([word.spoken for word in self._words], self._segment.prompt)

    def _untimed(self, piece: SegmentOutput, now: float) -> tuple[Marks, Marks]:
        if piece.last:
            words, text = self._words, self._segment.sentence.written
            whole = Mark(text, self._start, now, words[0].start, words[-1].end, self._sentence)
            return (whole,) if text else (), self._marks(self._guesses(now - self._start), 0)
        if self._guessed:
            return (), ()
        self._guessed = True
        return (), self._marks(self._guesses(max(self._expected, now - self._start)), 0)

    def _guesses(self, seconds: float) -> list[float]:
        """Where each word would start, and the last end, if all their letters took the same time."""
        lengths = (
            len(word.spoken) + WORD_LETTERS + BREATH_LETTERS * (not last_mark(word.spoken).isalnum())
            for word in self._words
        )
        edges = list(accumulate(lengths, initial=0))
        return [self._start + seconds * edge / edges[-1] for edge in edges]

    def _marks(self, times: Sequence[float], skipped: int) -> Marks:
        return tuple(
            Mark(word.written, times[i], times[i + 1], word.start, word.end, self._sentence)
            for i, word in enumerate(self._words[: max(0, len(times) - 1)])
            if i >= skipped and word.written
        )
