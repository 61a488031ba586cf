"""From the engine's pieces to what a listener hears: loudness, speed, pauses and the times of the words."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing

import numpy as np

from tts.audio.captions import Mark
from tts.audio.level import Fader, Leveller
from tts.audio.pcm import Samples, silence
from tts.audio.tempo import Tempo
from tts.models.protocols import EncodedVoice, Model, Piece
from tts.synthesis.planning import Line
from tts.synthesis.speech import Chunk
from tts.text import Ending, Pause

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

Cue = tuple[Line, EncodedVoice] | Pause


class Delivery:
    """One request. `cues` grows as the text is planned, always ahead of the pieces."""

    def __init__(self, model: Model, cues: deque[Cue], notices: list[str], speed: float, level: bool) -> None:
        self._model, self._cues, self._notices, self._speed, self._level = model, cues, notices, speed, level
        self._rate = model.sample_rate
        self._levellers: dict[str, Leveller] = {}
        self._samples = 0
        self._sentence = 0

    def chunks(self, pieces: Generator[Piece, None, None]) -> Generator[Chunk, None, None]:
        with closing(pieces):
            natural = 0.0
            for first in pieces:
                asked = self._asked_pause()
                yield from self._silence(natural if asked is None else asked)
                cue = self._cues.popleft()
                assert not isinstance(cue, Pause)
                yield from self._speak(*cue, _one_segment(first, pieces))
                natural = NATURAL_PAUSE[cue[0].sentence.ending] / self._speed
        yield from self._silence(self._asked_pause() or 0.0)
        if not self._samples:
            yield from self._silence(NOTHING_TO_SAY_SECONDS)

    def _asked_pause(self) -> float | None:
        """A pause tag takes the place of the natural pause, and lasts as written at any speed."""
        seconds = None
        while self._cues and isinstance(pause := self._cues[0], Pause):
            seconds = (seconds or 0.0) + pause.seconds
            self._cues.popleft()
        return seconds

    def _silence(self, seconds: float) -> Iterator[Chunk]:
        while len(samples := silence(max(0.0, min(seconds, LONGEST_SILENT_CHUNK)), self._rate)):
            seconds -= LONGEST_SILENT_CHUNK
            yield self._chunk(samples)

    def _speak(self, line: Line, voice: EncodedVoice, pieces: Iterable[Piece]) -> Iterator[Chunk]:
        words, began = line.sentence.words, self._samples
        leveller = self._levellers.setdefault(voice.key, Leveller(self._rate, voice.loudness))
        tempo, fader = Tempo(self._speed, self._rate), Fader(self._rate)
        for piece in pieces:
            samples = tempo.push(leveller.push(piece.samples) if self._level else piece.samples)
            if piece.last:
                samples = np.concatenate([samples, tempo.finish()])
            if self._level:
                samples = fader.push(samples, piece.last)
            if piece.capped:
                self._notices.append(
                    f"The speech for characters {words[0].start} to {words[-1].end} reached its length cap, "
                    "and may be cut or garbled. Try another seed."
                )
            marks = self._marks(line, piece, began, self._samples + len(samples)) if piece.last else ()
            if len(samples) or marks:
                yield self._chunk(samples, (words[0].start, words[-1].end), marks)
        self._sentence += line.sentence.ending not in ("word", "clause")

    def _marks(self, line: Line, piece: Piece, began: int, ended: int) -> tuple[Mark, ...]:
        words, start, end = line.sentence.words, began / self._rate, ended / self._rate
        tokens = self._model.word_starts([word.spoken for word in words], line.prompt)
        if tokens is None:
            written = " ".join(word.written for word in words if word.written)
            marks = [Mark(written, start, end, words[0].start, words[-1].end, self._sentence)]
        else:
            times = [min(start + piece.token_starts[token] / self._speed, end) for token in tokens]
            marks = [
                Mark(word.written, times[i], times[i + 1], word.start, word.end, self._sentence)
                for i, word in enumerate(words)
            ]
        return tuple(mark for mark in marks if mark.text)

    def _chunk(self, samples: Samples, span: tuple[int, int] | None = None, marks: tuple[Mark, ...] = ()) -> Chunk:
        notices = tuple(self._notices)
        self._notices.clear()
        self._samples += len(samples)
        return Chunk(samples, self._rate, span, marks, notices)


def _one_segment(piece: Piece, rest: Iterator[Piece]) -> Iterator[Piece]:
    yield piece
    while not piece.last:
        yield (piece := next(rest))
