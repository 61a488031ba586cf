"""The public API: text in, ordered audio out."""

import inspect
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from tts import text as front_end
from tts.backends.cpu.kernels.build import start_building
from tts.engine.job import Job, Pieces
from tts.errors import Notice
from tts.models.protocols import Model
from tts.models.registry import with_fallback
from tts.settings import Settings
from tts.synthesis.delivery import Delivery
from tts.synthesis.planning import Plan
from tts.synthesis.request import Request
from tts.synthesis.speech import Audio, Speech
from tts.voices.catalogue import Catalogue
from tts.voices.library import VoiceLibrary
from tts.voices.manifests import Voice

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _with_arguments_of(
    make: Callable[Arguments, Request], method: Callable[[Any, Request], Result]
) -> Callable[Concatenate[Any, Arguments], Result]:
    """`method`, taking a request's fields in place of the request. Type checkers and `help` see each of them."""

    def spread(self: Any, /, *args: Arguments.args, **options: Arguments.kwargs) -> Result:
        return method(self, make(*args, **options))

    signature = inspect.signature(method)
    parameters = [signature.parameters["self"], *inspect.signature(make).parameters.values()]
    spread.__doc__, vars(spread)["__signature__"] = method.__doc__, signature.replace(parameters=parameters)
    return spread


class Synthesizer:
    """One model, ready to speak. It is safe to share between threads: their requests share its batch."""

    def __init__(self, model: Model, settings: Settings, tune: bool = True) -> None:
        if tune and settings.compile != "off" and settings.device != "cuda":
            start_building(settings.cache_dir)  # on the cores that the next lines leave idle
        from tts.synthesis.runtime import Runtime  # torch takes seconds to import, so only those who speak pay

        self.model, self.sample_rate, self.precision = model, model.sample_rate, settings.precision
        self.runtime = runtime = Runtime(model, settings, tune)
        self.max_wait_seconds = settings.max_wait_seconds
        self.library = VoiceLibrary(Catalogue(model, settings.voices_dir), lambda: runtime.network, settings.precision)
        self.load_notices: list[Notice] = []
        self._close = weakref.finalize(self, runtime.close)

    @classmethod
    def open(cls, settings: Settings, tune: bool = True, **more: Any) -> Self:
        """The model that `settings` names. With `tune`, it has the kernels, and whatever else is built already."""
        synthesizer, notices = with_fallback(settings.model, lambda model: cls(model, settings, tune, **more))
        synthesizer.load_notices = [Notice(text, "model") for text in notices]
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
    def notices(self) -> list[Notice]:
        """Why this is not the model or the path that it might have been."""
        return self.load_notices + [Notice(text, "path") for text in self.runtime.tuner.notices]

    def describe(self, on_cpu: bool = False) -> dict[str, Any]:
        """What is running, and why not something better. `on_cpu` is for a request that a "cpu" notice came with."""
        return {
            "model": Path(self.model.name).name,  # a folder's path is nobody's business
            "path": self.path,
            "compiled_sizes": self.runtime.engine.runner.sizes,
            "compiling": self.runtime.tuner.busy,
            "device": self.runtime.target.device,
            "precision": self.precision,
            "sample_rate": self.sample_rate,
            "capacity": self.capacity,
            "notices": self.notices,
        }

    def voices(self) -> list[Voice]:
        """The default first."""
        return self.library.catalogue.voices()

    def clone(self, clip: bytes | str | os.PathLike[str], name: str | None = None) -> Voice:
        """A voice from 1 to 30 s of speech. With a `name` it is saved; without, it is one of the last 100 used."""
        return self.library.clone(clip if isinstance(clip, bytes) else Path(clip), name)

    def start(self, request: Request) -> Speech:
        """Speech that is made as it is read. Bad input raises `InputError` here; in an iterator, when it is met."""
        plan = Plan(request, self.library.catalogue, self.library.encoded, lambda: job.cancelled)
        job: Job = Job(plan, request.speed, request.live, plan.expected_seconds, self.max_wait_seconds)
        return Speech(Delivery(plan).chunks(self._pieces(job, plan)), job, self.sample_rate, plan.seed)

    def _whole(self, request: Request) -> Audio:
        """All that `stream` would give, as one."""
        with self.start(request) as speech:
            chunks = list(speech)
        notices = tuple(notice for chunk in chunks for notice in chunk.notices)
        marks = tuple(mark for chunk in chunks for mark in chunk.marks)
        samples = np.concatenate([chunk.samples for chunk in chunks])
        return Audio(samples, self.sample_rate, None, marks, notices, speech.seed)

    stream = _with_arguments_of(Request, start)
    speak = _with_arguments_of(Request, _whole)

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

    def _pieces(self, job: Job, plan: Plan) -> Pieces:
        yield from self.runtime.driver.run(job)  # holds `self`, so that a stream outlives the last name for it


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
