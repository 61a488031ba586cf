"""The public API: text in, ordered audio out."""

import os
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from tts import text as front_end
from tts.audio.tempo import check_speed
from tts.backends.cpu.kernels.build import start_building
from tts.engine.job import Job
from tts.errors import InputError
from tts.models.protocols import EncodedVoice, Model, Piece, Segment
from tts.models.registry import with_fallback
from tts.settings import Settings
from tts.synthesis.delivery import Cue, Delivery
from tts.synthesis.planning import Line, choose_seed, choose_temperature, plan_lines
from tts.synthesis.speech import Audio, Speech
from tts.text import Pause, TextOptions, voices_named
from tts.text.alphabet import tally_alphabet
from tts.text.pronunciations import load_pronunciations
from tts.voices.catalogue import Catalogue
from tts.voices.library import VoiceLibrary
from tts.voices.manifests import Voice

SECONDS_PER_CHARACTER = 0.065

Driver = Callable[[Job], Generator[Piece, None, None]]
Pronunciations = Mapping[str, str] | os.PathLike[str] | None


class Synthesizer:
    """One model, ready to speak. It is safe to share between threads: their requests share its batch."""

    def __init__(self, model: Model, settings: Settings, tune: bool = True) -> None:
        if tune and settings.compile != "off" and settings.device != "cuda":
            start_building(settings.cache_dir)  # on the cores that the next lines leave idle
        from tts.synthesis.runtime import Runtime  # torch takes seconds to import, so only those who speak pay

        self.model, self.sample_rate, self.precision = model, model.sample_rate, settings.precision
        self.runtime = runtime = Runtime(model, settings, tune)
        self.max_wait_seconds = settings.max_wait_seconds
        self.driver: Driver = runtime.driver.run
        self.library = VoiceLibrary(Catalogue(model, settings.voices_dir), lambda: runtime.network, settings.precision)
        self.load_notices: list[str] = []
        self._close = weakref.finalize(self, runtime.close)

    @classmethod
    def open(cls, settings: Settings, tune: bool = True) -> Self:
        """The model that `settings` names. With `tune`, it has the kernels, and whatever else is built already."""
        synthesizer, notices = with_fallback(settings.model, lambda model: cls(model, settings, tune))
        synthesizer.load_notices = notices
        return synthesizer

    @property
    def path(self) -> str:
        """`eager` or `compiled`."""
        return self.runtime.path

    @property
    def capacity(self) -> float | None:
        """The seconds of audio that it lately made in a second, for all listeners together. None before any."""
        return self.runtime.engine.capacity

    @property
    def notices(self) -> list[str]:
        """Why this is not the model or the path that it might have been."""
        return self.load_notices + self.runtime.tuner.notices

    def voices(self) -> list[Voice]:
        """The default first."""
        return self.library.catalogue.voices()

    def clone(self, clip: bytes | str | os.PathLike[str], name: str | None = None) -> Voice:
        """A voice from 1 to 30 s of speech. With a `name` it is saved; without, it is one of the last 100 used."""
        return self.library.clone(clip if isinstance(clip, bytes) else Path(clip), name)

    def stream(
        self,
        text: str | Iterable[str],
        voice: str | Voice | None = None,
        seed: int | None = None,
        temperature: float | None = None,
        *,
        speed: float = 1.0,
        normalize: bool = True,
        pronunciations: Pronunciations = None,
        level: bool = True,
    ) -> Speech:
        """Speak `text`, which may be an iterator of pieces that are still being written.

        pronunciations: from written to spoken, or the path of such a list.
        level: False leaves the model's samples as they are, with no levelling and no fades.
        Bad input raises `InputError` here, before any audio. In an iterator, it does so when it is met.
        """
        chosen_seed, chosen_temperature = choose_seed(seed), choose_temperature(temperature, self.model)
        check_speed(speed)
        options = text_options(self.library.catalogue, normalize, pronunciations)
        lines = plan_lines(self.model, text, options, lambda: job.cancelled)
        own = voice.name if isinstance(voice, Voice) else self.model.default_voice if voice in (None, "") else voice
        voices = {None: self.library.encoded(own)} | {
            name: self.library.encoded(name) for name in (voices_named(text) if isinstance(text, str) else ())
        }
        cues: deque[Cue] = deque()
        segments = self._segments(lines, voices, chosen_seed, chosen_temperature, cues)
        expected = len(text) * SECONDS_PER_CHARACTER / speed if isinstance(text, str) else 0.0
        job = Job(segments, speed, not isinstance(text, str), expected, self.max_wait_seconds)
        if isinstance(text, str) and (left_out := tally_alphabet(text).notice):
            job.notices.append(left_out)
        chunks = Delivery(self.model, cues, job.notices, speed, level).chunks(self._run(job))
        return Speech(chunks, job, self.sample_rate, chosen_seed)

    def speak(
        self,
        text: str | Iterable[str],
        voice: str | Voice | None = None,
        seed: int | None = None,
        temperature: float | None = None,
        **options: Any,
    ) -> Audio:
        """All that `stream` would give, as one."""
        with self.stream(text, voice, seed, temperature, **options) as speech:
            chunks = list(speech)
        notices = tuple(notice for chunk in chunks for notice in chunk.notices)
        marks = tuple(mark for chunk in chunks for mark in chunk.marks)
        samples = np.concatenate([chunk.samples for chunk in chunks])
        return Audio(samples, self.sample_rate, None, marks, notices, speech.seed)

    def warm_up(self, wait: bool = True) -> None:
        """Return once the tuned path is ready, or has given way with a notice. The first time, that takes a minute."""
        self.runtime.tuner.start(self.runtime.driver)
        if wait:
            self.runtime.tuner.wait()
            front_end.warm_up()
            self.speak("Ready.", seed=0)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, job: Job) -> Generator[Piece, None, None]:
        yield from self.driver(job)  # holds `self`, so that a stream outlives the last name for its synthesizer

    def _segments(
        self,
        lines: Iterable[Line | Pause],
        voices: Mapping[Any, EncodedVoice],
        seed: int,
        temperature: float,
        cues: deque[Cue],
    ) -> Iterator[Segment]:
        index = 0
        for line in lines:
            if isinstance(line, Pause):
                cues.append(line)
                continue
            voice = voices.get(line.sentence.voice) or self.library.encoded(line.sentence.voice)
            cues.append((line, voice))
            yield Segment(line.prompt, voice, (seed, index), temperature, line.sentence.words[-1].end)
            index += 1


def text_options(catalogue: Catalogue, normalize: object, pronunciations: Pronunciations) -> TextOptions:
    if not isinstance(normalize, bool):
        raise InputError(f"normalize must be true or false, not {normalize!r:.40}.")
    if isinstance(pronunciations, os.PathLike):
        pronunciations = load_pronunciations(Path(pronunciations))
    if not isinstance(pronunciations, Mapping | None):
        raise InputError("Pronunciations must map written forms to spoken ones, or be a `pathlib.Path` to such a list.")
    names = [voice.name for voice in catalogue.voices()]
    return TextOptions(catalogue.model.language, normalize, pronunciations or {}, names)


def load(
    model: str | os.PathLike[str] | None = None, precision: str | None = None, *, tune: bool = True
) -> Synthesizer:
    """A synthesizer that speaks at once, and moves to the tuned path when that has been built in the background.

    model: `auto`, a family, `family:config` or a folder. By default `TTS_MODEL`, or else `auto`.
    precision: `exact` or `fast`. By default `TTS_PRECISION`, or else `exact`.
    tune: False stays eager until `warm_up` is called.
    """
    synthesizer = Synthesizer.open(Settings.from_env(model=model and os.fspath(model), precision=precision), tune)
    if tune:
        synthesizer.warm_up(wait=False)
    return synthesizer
