"""Turns the engine's outputs into chunks for a client: it sets loudness and speed, adds pauses and times the words."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing

import numpy as np

from tts.audio.level import Fader, Leveller
from tts.audio.pcm import Samples, silence
from tts.audio.tempo import Tempo
from tts.errors import Notice
from tts.models.segments import Segment, SegmentOutput
from tts.synthesis.planning import Plan
from tts.synthesis.results import Chunk
from tts.synthesis.retries import has_words, is_audible, segment_outputs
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
NOTHING_TO_SAY_SECONDS = 0.25  # Some clients treat a reply with no audio as a failure.
MAX_SILENT_CHUNK_SECONDS = 2.0


class PostProcessor:
    """Processes one request. Any notice that is added to its plan is sent with the next chunk."""

    def __init__(self, plan: Plan, failure_advice: str = "Try another seed.") -> None:
        self._failure_advice = failure_advice
        self._plan, self._notices, self._rate = plan, plan.notices, plan.model.sample_rate
        self._speed, self._level = plan.request.speed, plan.request.level
        self._levellers: dict[str, Leveller] = {}
        self._samples = 0
        self._sentence = 0

    def chunks(self, outputs: Generator[SegmentOutput, None, None]) -> Generator[Chunk, None, None]:
        with closing(outputs):
            natural = trimmed = 0.0
            for first in outputs:
                segment = first.segment
                assert segment is not None
                # A pause tag replaces the natural pause, and is not scaled by the speed.
                yield from self._silence(natural if segment.pause is None else segment.pause)
                yield from self._speak(segment, segment_outputs(first, outputs))
                natural = NATURAL_PAUSE[segment.sentence.ending] / self._speed_of(segment)
                trimmed += first.trimmed_seconds / self._speed_of(segment)
        # The trimmed silence moves to the end, so that a client which requests each sentence alone keeps its pauses.
        moved = trimmed if self._plan.reaches_the_end else 0.0
        yield from self._silence(moved if self._plan.pause is None else self._plan.pause)
        if not self._samples:
            yield from self._silence(NOTHING_TO_SAY_SECONDS)
        if self._notices:  # These are about text that came after the last audio.
            yield self._chunk(silence(0, self._rate))

    def _speed_of(self, segment: Segment) -> float:
        return self._speed * segment.sentence.speed

    def _silence(self, seconds: float) -> Iterator[Chunk]:
        while len(samples := silence(max(0.0, min(seconds, MAX_SILENT_CHUNK_SECONDS)), self._rate)):
            seconds -= MAX_SILENT_CHUNK_SECONDS
            yield self._chunk(samples)

    def _speak(self, segment: Segment, outputs: Iterable[SegmentOutput]) -> Iterator[Chunk]:
        words, voice = segment.sentence.words, segment.voice
        timer = SegmentTimer(
            self._plan.model, segment, self._speed_of(segment), self._samples / self._rate, self._sentence
        )
        leveller = self._levellers.setdefault(voice.key, Leveller(self._rate, voice.loudness))
        tempo, fader = Tempo(self._speed_of(segment), self._rate), Fader(self._rate)
        is_silent = has_words(segment)
        for output in outputs:
            is_silent = is_silent and not is_audible(output)
            samples = tempo.push(leveller.push(output.samples) if self._level else output.samples)
            if output.last:
                samples = np.concatenate([samples, tempo.finish()])
            if self._level:
                samples = fader.push(samples, output.last)
            if output.capped or (output.last and is_silent):
                which = f"The speech for characters {words[0].start} to {words[-1].end}"
                fault = "reached its length cap, and may be cut or garbled" if output.capped else "is silent"
                self._notices.append(Notice(f"{which} {fault}. {self._failure_advice}", "capped"))
            if len(samples) or output.last:
                marks, estimates = timer.after(output, (self._samples + len(samples)) / self._rate)
                yield self._chunk(samples, (words[0].start, words[-1].end), marks, estimates)
        self._sentence += segment.sentence.ending not in ("word", "clause")

    def _chunk(
        self, samples: Samples, span: tuple[int, int] | None = None, marks: Marks = (), estimates: Marks = ()
    ) -> Chunk:
        notices = tuple(self._notices)
        del self._notices[: len(notices)]  # The text thread may have appended another meanwhile.
        self._samples += len(samples)
        return Chunk(samples, self._rate, span, marks, notices, estimates=estimates)
