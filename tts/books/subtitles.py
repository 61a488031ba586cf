"""Speaks subtitles at the times of their cues, as narration for a video."""

import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any, cast

import numpy as np

from tts.audio.captions import Mark
from tts.audio.level import FADE_SECONDS, Fader
from tts.audio.onset import find_onset
from tts.audio.pcm import silence
from tts.audio.tempo import Tempo
from tts.documents.subtitles import Cue, read_cues, timestamp
from tts.errors import InputError, Notice
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.results import Audio, Chunk
from tts.synthesis.synthesizer import Synthesizer

MAX_SPEED_UP = 1.5  # Faster speech is hard to follow.
TOLERANCE_S = 0.05
BATCH_CUES = 16


def speak_subtitles(
    source: str | os.PathLike[str], synthesizer: Synthesizer, *, encoding: str | None = None, **options: Any
) -> Audio:
    """Speak a subtitle file, with each cue at its time. Thread-safe.

    A cue that would overrun is spoken up to 1.5 times faster. If it still does not fit, it gets a notice of the kind
    `overrun`, and the next cue waits for it. Nothing is cut.

    Args:
        source: The path of an `.srt` or `.vtt` file.
        synthesizer: The synthesizer to use.
        encoding: The file's character encoding. It is detected by default.
        **options: Any other arguments of `Synthesizer.speak`.

    Returns:
        The audio, which lasts at least until the end of the last cue.

    Raises:
        InputError: The file has no cues, two cues overlap, or an option is invalid.
    """
    cues = read_cues(Path(source), encoding)
    request = Request(text_of(cues), **options)
    return Audio.of(timed_speech(cues, request, synthesizer.for_request(request)), cast(int, request.seed))


def text_of(cues: Sequence[Cue]) -> str:
    """Return the text to which the offsets of the spans and the marks refer."""
    return "\n\n".join(cue.text for cue in cues)


def timed_speech(cues: Sequence[Cue], request: Request, synthesizer: Synthesizer) -> Generator[Chunk, None, None]:
    """Validate every cue at once, and return the chunks of the speech. The request's own text is ignored."""
    for cue in cues:
        try:
            Plan(replace(request, text=cue.text), synthesizer.library.catalogue, synthesizer.library.encoded)
        except InputError as error:
            raise InputError(f"The cue at {timestamp(cue.start)}: {error}", error.option) from error
    return _place(cues, _speak(cues, request, synthesizer), synthesizer.sample_rate)


def _speak(cues: Sequence[Cue], request: Request, synthesizer: Synthesizer) -> Iterator[Audio]:
    options = {name: value for name, value in vars(request).items() if name != "text"}
    for start in range(0, len(cues), BATCH_CUES):
        yield from synthesizer.speak_many([cue.text for cue in cues[start : start + BATCH_CUES]], **options)


def _place(cues: Sequence[Cue], speeches: Iterator[Audio], rate: int) -> Generator[Chunk, None, None]:
    position, sentences, given = 0, 0, set[Notice]()
    offsets = accumulate((len(cue.text) + len("\n\n") for cue in cues), initial=0)
    for cue, speech, offset in zip(cues, speeches, offsets, strict=False):
        yield from _silence(round(cue.start * rate) - position, rate)
        position = max(position, round(cue.start * rate))
        chunk, start = _fitted(speech, cue.end - position / rate), position / rate
        position += len(chunk.samples)
        notices = [_about(cue, notice) if notice.kind == "capped" else notice for notice in speech.notices]
        if len(chunk.samples) and (overrun := position / rate - cue.end) > TOLERANCE_S:
            late = f"starts {start - cue.start:.1f} s late, and " * (start - cue.start > TOLERANCE_S)
            text = f"It {late}overruns by {overrun:.1f} s, even {MAX_SPEED_UP} times faster. Shorten its text."
            notices.append(_about(cue, Notice(text, "overrun")))
        marks = tuple(mark.shifted(start, offset, sentences) for mark in chunk.marks)
        sentences = marks[-1].sentence + 1 if marks else sentences
        new = tuple(notice for notice in notices if notice not in given)
        given.update(new)
        yield Chunk(chunk.samples, rate, (offset, offset + len(cue.text)), marks, new)
    yield from _silence(round(cues[-1].end * rate) - position, rate)


def _fitted(speech: Audio, seconds: float) -> Chunk:
    """Return the speech without its final silence, sped up to last `seconds` if that is necessary and allowed."""
    rate, trailing = speech.sample_rate, find_onset(speech.samples[::-1], speech.sample_rate)
    length = 0 if trailing is None else len(speech.samples) - max(0, trailing - round(FADE_SECONDS * rate))
    speed = min(max(length / rate / max(seconds, TOLERANCE_S), 1.0), MAX_SPEED_UP)
    tempo = Tempo(speed, rate)
    samples = Fader(rate).push(np.concatenate([tempo.push(speech.samples[:length]), tempo.finish()]), last=True)

    def scaled(mark: Mark) -> Mark:
        return replace(mark, start=min(mark.start, length / rate) / speed, end=min(mark.end, length / rate) / speed)

    return Chunk(samples, rate, marks=tuple(map(scaled, speech.marks)))


def _about(cue: Cue, notice: Notice) -> Notice:
    return Notice(f"The cue at {timestamp(cue.start)}: {notice}", notice.kind)


def _silence(samples: int, rate: int) -> Iterator[Chunk]:
    for start in range(0, samples, rate):
        yield Chunk(silence(min(rate, samples - start) / rate, rate), rate)
