"""The public API: text in, ordered audio out."""

import inspect
import logging
import os
import threading
import weakref
from collections.abc import AsyncIterable, Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from tts import text as front_end
from tts.backends.cpu.kernels.build import start_building
from tts.engine.request import Outputs, RequestState
from tts.errors import InputError, Notice, SynthesisError
from tts.models.registry import design_model_for, with_fallback
from tts.models.resources import memory_warning, speed_warning
from tts.models.segments import Model
from tts.settings import Settings
from tts.synthesis.async_text import AsyncTextBridge
from tts.synthesis.design import DesignedVoice, clip_of, design_request
from tts.synthesis.forking import check_not_forked, claim_process, unless_forked
from tts.synthesis.many import clips_of
from tts.synthesis.planning import Plan
from tts.synthesis.postprocess import PostProcessor
from tts.synthesis.request import Request
from tts.synthesis.retries import run_with_retries
from tts.synthesis.speech import Audio, Speech
from tts.synthesis.text_range import TextRange
from tts.synthesis.variants import cloning_variant, variant_for_request
from tts.voices.catalogue import Catalogue
from tts.voices.library import VoiceLibrary
from tts.voices.manifests import Voice

log = logging.getLogger(__name__)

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
        claim_process()
        if tune and settings.compile != "off" and settings.device != "cuda":
            start_building(settings.cache_dir)  # on the cores that the next lines leave idle
        from tts.backends.choice import choose_device
        from tts.synthesis.runtime import Runtime  # torch takes seconds to import, so only those who speak pay

        self.model, self.sample_rate, self.precision = model, model.sample_rate, settings.precision
        on_cpu = not settings.zero_gpu and choose_device(settings).device == "cpu"
        doubts = [memory_warning(model), speed_warning(model, settings.precision)] if on_cpu else []
        self.load_notices = [Notice(doubt, "path") for doubt in doubts if doubt]
        for notice in self.load_notices:  # before the download
            log.warning("%s", notice)
        self.runtime = runtime = Runtime(model, settings, tune)
        self.max_wait_seconds = settings.max_wait_seconds
        self.library = VoiceLibrary(Catalogue(model, settings.voices_dir), lambda: runtime.network, settings.precision)
        self._settings, self._tune, self._opening = settings, tune, threading.Lock()
        self._relatives: dict[str, Synthesizer] = {}
        self._close = weakref.finalize(self, unless_forked, runtime.close)

    @classmethod
    def open(cls, settings: Settings, tune: bool = True, **more: Any) -> Self:
        """The model that `settings` names. With `tune`, it has the kernels, and whatever else is built already."""
        synthesizer, notices = with_fallback(settings.model, lambda model: cls(model, settings, tune, **more))
        synthesizer.load_notices += [Notice(text, "model") for text in notices]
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
            "device": self.runtime.config.device,
            "precision": self.precision,
            "sample_rate": self.sample_rate,
            "capacity": self.capacity,
            "notices": self.notices,
        }

    def voices(self) -> list[Voice]:
        """The default first."""
        return self.library.catalogue.voices()

    def clone(
        self,
        clip: bytes | str | os.PathLike[str],
        name: str | None = None,
        transcript: str | None = None,
        *,
        overwrite: bool = False,
    ) -> Voice:
        """Make a voice from 1 to 30 s of speech. This is thread-safe.

        Args:
            clip: An audio file's path or contents.
            name: The name to save the voice under. Without one, the last 100 voices are kept in memory.
            transcript: The clip's words, with which some models clone more closely.
            overwrite: Whether to replace a saved voice that has this name.

        Returns:
            The voice, to pass to `speak` or `stream`.

        Raises:
            InputError: The name is invalid or taken, the clip is unusable, or the model cannot clone.
        """
        library = self._relative(cloning_variant(self.model)).library
        return library.clone(clip if isinstance(clip, bytes) else Path(clip), name, transcript, overwrite)

    def design(
        self,
        description: str,
        name: str | None = None,
        *,
        language: str | None = None,
        seed: int | None = None,
        overwrite: bool = False,
    ) -> DesignedVoice:
        """Make a voice from a description. This is thread-safe.

        Args:
            description: How the voice sounds, such as "a calm, low voice".
            name: As for `clone`.
            language: The language of the sample. By default it follows the description's script.
            seed: The same seed gives the same voice.
            overwrite: As for `clone`.

        Returns:
            The voice. Its `sample` is the clip that fixes the speaker.

        Raises:
            InputError: The description is empty, or the name is invalid or taken.
            SynthesisError: The model did not read the sample properly with this seed.
        """
        check_not_forked()
        request = design_request(description, language, seed)
        self.library.check_can_keep(name, overwrite)
        if (name_of_designer := design_model_for(self.model)) == self.model.name:
            clip = clip_of(request, self.start(request))
        else:  # it is seldom needed and large, so it does not stay
            with Synthesizer.open(replace(self._settings, model=name_of_designer)) as designer:
                clip = clip_of(request, designer.start(request))
        sample = Audio(clip.samples, clip.sample_rate, None, (), (), cast(int, request.seed))
        return DesignedVoice(**vars(self.library.keep(clip, name, overwrite)), sample=sample)

    def start(self, request: Request, text_range: TextRange | None = None, *, retry: bool = False) -> Speech:
        """Return speech that is generated as the caller reads it.

        Bad input raises `InputError` at once, or during reading if the text is an iterator.
        With `retry`, each segment is held back until it is complete, and is generated again if it failed.
        """
        check_not_forked()
        relay = None
        if isinstance(request.text, AsyncIterable):
            relay = AsyncTextBridge(request.text, self._settings.flush_seconds)
            request = replace(request, text=relay.text)
        plan = Plan(request, self.library.catalogue, self.library.encoded, lambda: job.cancelled, text_range)
        job: RequestState = RequestState(
            plan, request.speed, request.live, plan.expected_seconds, self.max_wait_seconds
        )
        pieces = self._pieces_with_retries(job, plan) if retry else self._pieces(job, plan)
        return Speech(PostProcessor(plan).chunks(pieces), job, self.sample_rate, plan.seed, relay)

    def speaker_of(self, request: Request) -> "Synthesizer":
        """This one, or the relative that the request's language or voice needs."""
        return self._relative(variant_for_request(request, self.library.catalogue))

    def _stream(self, request: Request) -> Speech:
        """Speech that is made as it is read, by this model or by the relative that its language or voice needs."""
        return self.speaker_of(request).start(request)

    def _whole(self, request: Request) -> Audio:
        """Return all the speech at once. Unlike `stream`, this retries a segment that is cut off or silent."""
        with self.speaker_of(request).start(request, retry=True) as speech:
            return Audio.of(speech, speech.seed)

    stream = _with_arguments_of(Request, _stream)
    speak = _with_arguments_of(Request, _whole)

    def speak_many(self, texts: Iterable[str], voice: str | Voice | None = None, **options: Any) -> list[Audio]:
        """What `speak` would give for each text, made as one batch. All are checked before any is spoken."""
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise InputError(f"speak_many takes a list of texts, not {type(texts).__name__}. For one, use speak.")
        plans: dict[Synthesizer, dict[int, Plan]] = {}
        for index, text in enumerate(texts):
            try:
                if not isinstance(text, str):
                    raise InputError(f"It must be a string, not {type(text).__name__}.")
                request = Request(text, voice, **options)
                speaker = self._relative(variant_for_request(request, self.library.catalogue))
                plans.setdefault(speaker, {})[index] = Plan(request, speaker.library.catalogue, speaker.library.encoded)
            except InputError as error:
                raise InputError(f"texts[{index}]: {error}", error.option) from None
        clips: dict[int, Audio] = {}
        for speaker, own in plans.items():
            clips.update(zip(own, clips_of(list(own.values()), speaker._pieces_with_retries), strict=True))
        return [clips[index] for index in sorted(clips)]

    def warm_up(self, wait: bool = True) -> None:
        """Return once the tuned path is ready, or has given way with a notice. The first time, that takes a minute."""
        check_not_forked()
        self.runtime.tuner.start(self.runtime.driver)
        if wait:
            self.runtime.tuner.wait()
            front_end.warm_up()
            list(self.stream("Ready.", seed=0))

    def close(self) -> None:
        self._close()
        for relative in list(self._relatives.values()):
            relative.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _relative(self, name: str) -> "Synthesizer":
        check_not_forked()
        if name == self.model.name:
            return self
        with self._opening:
            if name not in self._relatives:
                if not self._close.alive:
                    raise SynthesisError("This synthesizer is closed. Load another.")
                self._relatives[name] = relative = Synthesizer.open(replace(self._settings, model=name), self._tune)
                relative.library.private = self.library.private
                if self._tune:
                    relative.warm_up(wait=False)
            return self._relatives[name]

    def _pieces(self, job: RequestState, plan: Plan) -> Outputs:
        yield from self.runtime.driver.run(job)  # holds `self`, so that a stream outlives the last name for it

    def _pieces_with_retries(self, job: RequestState, plan: Plan) -> Outputs:
        return run_with_retries(partial(self._pieces, plan=plan), job)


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
