"""Times the words of a segment. A word gets an estimate first, and a final mark as soon as the model gives one."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from tts.audio.captions import Mark
from tts.models.base import Model
from tts.models.segments import Segment, SegmentOutput
from tts.text.characters import last_mark

Marks = tuple[Mark, ...]

# An estimate assumes that each letter takes the same time. These are extra times, counted in letters.
WORD_LETTERS = 2
BREATH_LETTERS = 4  # After punctuation.


class SegmentTimer:
    """Times one segment, which starts `start` seconds into the speech."""

    def __init__(self, model: Model, segment: Segment, speed: float, start: float, sentence: int) -> None:
        self._model, self._segment, self._words = model, segment, segment.sentence.words
        self._speed, self._start, self._sentence = speed, start, sentence
        self._expected = segment.prompt.expected_seconds / speed
        self._marked_words = 0
        self._has_estimated = False

    def after(self, output: SegmentOutput, now: float) -> tuple[Marks, Marks]:
        """Return the marks and the estimates to send with `output`, whose audio ends at `now`."""
        words = self._words
        if not output.token_starts:
            return self._without_token_times(output, now)
        if not self._start and not self._has_estimated and not output.last:
            # Aligning words with tokens takes milliseconds, which would delay the first audio.
            self._has_estimated = True
            return (), self._marks(self._estimated_times(self._expected)[:2], 0)
        if self._tokens is None:
            return self._without_token_times(output, now)
        known = (token for token in self._tokens if token < len(output.token_starts))
        times = [self._start + output.token_starts[token] / self._speed for token in known]
        times = [min(time, now) for time in times] if output.last else times[: bisect_right(times, now) + 1]
        marks, self._marked_words = self._marks(times, self._marked_words), max(self._marked_words, len(times) - 1)
        if not times or self._marked_words == len(words) or times[-1] > now:
            return marks, ()
        begins, ends = self._estimated_times(self._expected)[self._marked_words : self._marked_words + 2]
        return marks, self._marks([*times, max(now, times[-1] + ends - begins)], self._marked_words)

    @cached_property
    def _tokens(self) -> list[int] | None:
        return self._model.word_starts([word.pronounced for word in self._words], self._segment.prompt)

    def _without_token_times(self, output: SegmentOutput, now: float) -> tuple[Marks, Marks]:
        if output.last:
            words, text = self._words, self._segment.sentence.written
            whole = Mark(text, self._start, now, words[0].start, words[-1].end, self._sentence)
            return (whole,) if text else (), self._marks(self._estimated_times(now - self._start), 0)
        if self._has_estimated:
            return (), ()
        self._has_estimated = True
        return (), self._marks(self._estimated_times(max(self._expected, now - self._start)), 0)

    def _estimated_times(self, seconds: float) -> list[float]:
        """Return each word's start and then the last one's end, if the segment lasts `seconds`."""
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
