"""From the engine's pieces to what a listener hears: loudness, speed, pauses and the times of the words."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing

import numpy as np

from tts.audio.level import Fader, Leveller
from tts.audio.pcm import Samples, silence
from tts.audio.tempo import Tempo
from tts.errors import Notice
from tts.models.segments import Segment, SegmentOutput
from tts.synthesis.planning import Plan
from tts.synthesis.retries import has_words, is_audible, pieces_of_segment
from tts.synthesis.speech import Chunk
from tts.synthesis.timing import Marks, SegmentTimer
from tts.text import Ending

# Seconds added after each kind of boundary, on top of the model's own trailing silence.
NATURAL_PAUSE: Mapping[Ending, float] = {
    "word": 0.0,
    "clause": 0.05,
    "sentence": 0.2,
    "item": 0.35,
    "heading": 0.6,
    "paragraph": 0.6,
}
NOTHING_TO_SAY_SECONDS = 0.25  # some clients take a reply with no audio for a failure
LONGEST_SILENT_CHUNK = 2.0


class PostProcessor:
    """One request. Whatever is added to its plan's notices goes out with the next chunk."""

    def __init__(self, plan: Plan, failure_advice: str = "Try another seed.") -> None:
        self._failure_advice = failure_advice
        self._plan, self._notices, self._rate = plan, plan.notices, plan.model.sample_rate
        self._speed, self._level = plan.request.speed, plan.request.level
        self._levellers: dict[str, Leveller] = {}
        self._samples = 0
        self._sentence = 0

    def chunks(self, pieces: Generator[SegmentOutput, None, None]) -> Generator[Chunk, None, None]:
        with closing(pieces):
            natural = 0.0
            for first in pieces:
                segment = first.segment
                assert segment is not None
                # A pause tag takes the place of the natural pause, and lasts as written at any speed.
                yield from self._silence(natural if segment.pause is None else segment.pause)
                yield from self._speak(segment, pieces_of_segment(first, pieces))
                natural = NATURAL_PAUSE[segment.sentence.ending] / self._speed_of(segment)
        yield from self._silence(self._plan.pause or 0.0)
        if not self._samples:
            yield from self._silence(NOTHING_TO_SAY_SECONDS)
        if self._notices:  # of text that came after the last sound
            yield self._chunk(silence(0, self._rate))

    def _speed_of(self, segment: Segment) -> float:
        return self._speed * segment.sentence.speed

    def _silence(self, seconds: float) -> Iterator[Chunk]:
        while len(samples := silence(max(0.0, min(seconds, LONGEST_SILENT_CHUNK)), self._rate)):
            seconds -= LONGEST_SILENT_CHUNK
            yield self._chunk(samples)

    def _speak(self, segment: Segment, pieces: Iterable[SegmentOutput]) -> Iterator[Chunk]:
        words, voice = segment.sentence.words, segment.voice
        timer = SegmentTimer(
            self._plan.model, segment, self._speed_of(segment), self._samples / self._rate, self._sentence
        )
        leveller = self._levellers.setdefault(voice.key, Leveller(self._rate, voice.loudness))
        tempo, fader = Tempo(self._speed_of(segment), self._rate), Fader(self._rate)
        is_silent = has_words(segment)
        for piece in pieces:
            is_silent = is_silent and not is_audible(piece)
            samples = tempo.push(leveller.push(piece.samples) if self._level else piece.samples)
            if piece.last:
                samples = np.concatenate([samples, tempo.finish()])
            if self._level:
                samples = fader.push(samples, piece.last)
            if piece.capped or (piece.last and is_silent):
                which = f"The speech for characters {words[0].start} to {words[-1].end}"
                fault = "reached its length cap, and may be cut or garbled" if piece.capped else "is silent"
                self._notices.append(Notice(f"{which} {fault}. {self._failure_advice}", "capped"))
            if len(samples) or piece.last:
                marks, estimates = timer.after(piece, (self._samples + len(samples)) / self._rate)
                yield self._chunk(samples, (words[0].start, words[-1].end), marks, estimates)
        self._sentence += segment.sentence.ending not in ("word", "clause")

    def _chunk(
        self, samples: Samples, span: tuple[int, int] | None = None, marks: Marks = (), estimates: Marks = ()
    ) -> Chunk:
        notices = tuple(self._notices)
        del self._notices[: len(notices)]  # the thread that reads the text may have added one meanwhile
        self._samples += len(samples)
        return Chunk(samples, self._rate, span, marks, notices, estimates=estimates)
