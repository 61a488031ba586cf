"""The public Python API: `load` returns a `Synthesizer`, which turns text into audio."""

import copy
import logging
import os
import weakref
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from tts import text as front_end
from tts.backends.cpu.kernels.build import cancel_building, start_building
from tts.engine.admission import device_controller
from tts.engine.request import Outputs, Priority, RequestState
from tts.errors import InputError, Notice
from tts.imports import collection_paused
from tts.models.base import Model
from tts.models.registry import design_model_for, fallback_models, open_model, with_fallback
from tts.models.resources import memory_warning, speed_warning
from tts.synthesis.async_text import AsyncTextBridge
from tts.synthesis.design import DesignedVoice, clip_of, design_preset, design_request
from tts.synthesis.forking import check_not_forked, claim_process, unless_forked
from tts.synthesis.model_cache import ModelCache
from tts.synthesis.planning import Plan
from tts.synthesis.postprocess import PostProcessor
from tts.synthesis.request import Request
from tts.synthesis.results import Audio, Chunk
from tts.synthesis.retries import next_segments, run_with_retries
from tts.synthesis.speech import Speech
from tts.synthesis.text_range import TextRange
from tts.synthesis.variants import cloning_variant, variant_for_request
from tts.text.languages import language_name
from tts.voices.catalogue import Catalogue
from tts.voices.library import VoiceLibrary
from tts.voices.manifests import Voice

if TYPE_CHECKING:
    from tts.settings import Settings

log = logging.getLogger(__name__)


class Synthesizer:
    """One loaded model. Create it with `tts.load`, and end it with `close` or a `with` block.

    All methods are thread-safe. Concurrent requests share the model's steps, through continuous batching.
    A process that is forked after a model was loaded gets a `SynthesisError`. Start worker processes with
    `multiprocessing.get_context("spawn")`, and load a model in each.

    Attributes:
        sample_rate: The rate of the model's audio, in Hz.
        precision: `exact` or `fast`.
        max_wait_seconds: How long a request may queue before it fails. None means that there is no limit.
    """

    def __init__(self, model: Model, settings: "Settings", tune: bool = True, wait_for_kernels: bool = True) -> None:
        claim_process()
        self._settings = settings
        if not model.capabilities.runs_on_gpu:
            settings = settings.replace(device="cpu")
        if tune and settings.compile != "off" and settings.device != "cuda":
            # The kernels compile on the other cores while torch is imported.
            start_building(settings.cache_dir, should_pause=lambda: device_controller("cpu").has_low_buffer)
        with collection_paused():
            from tts.backends.device import choose_device
            from tts.synthesis.runtime import Runtime  # This imports torch, which takes a second or more.

        self.model, self.sample_rate, self.precision = model, model.sample_rate, settings.precision
        on_cpu = not settings.zero_gpu and choose_device(settings).device == "cpu"
        warnings = [memory_warning(model, self.precision), speed_warning(model, self.precision)] if on_cpu else []
        self.load_notices = [Notice(warning, "path") for warning in warnings if warning]
        for notice in self.load_notices:  # The user should see these before the download starts.
            log.warning("%s", notice)
        self.runtime = runtime = Runtime(model, settings, tune, wait_for_kernels)
        self.max_wait_seconds = settings.max_wait_seconds
        this = weakref.proxy(self)  # A reference cycle would delay the closing of an abandoned synthesizer.
        design = partial(design_preset, model, speak=lambda request: this._speak_sample(request))
        self.library = VoiceLibrary(
            Catalogue(model, settings.voices_dir), lambda: runtime.network, self.precision, design
        )
        self._variants = ModelCache(lambda name: _start(settings.replace(model=name), tune))
        self._variants.clones[model.family] = self.library.unsaved_clones
        self._close_runtime = weakref.finalize(self, unless_forked, runtime.close)

    @classmethod
    def open(cls, settings: "Settings", tune: bool = True, **options: Any) -> Self:
        """Load a model with explicit settings. Unlike `tts.load`, this starts no compilation in the background.

        Args:
            settings: From `Settings.from_env`. Its `model` names the model.
            tune: As for `tts.load`.
            **options: Passed to the constructor. With `wait_for_kernels=False`, a first start does not wait for the
                CPU kernels, and uses them after `warm_up`.

        Raises:
            InputError, ModelError: As for `tts.load`.
        """
        synthesizer, notices = with_fallback(settings.model, partial(cls, settings=settings, tune=tune, **options))
        synthesizer.load_notices += [Notice(text, "model") for text in notices]
        return synthesizer

    @property
    def path(self) -> str:
        """How the decode step runs now: `eager` or `compiled`."""
        return "compiled" if self.runtime.engine.executor.compiled else "eager"

    @property
    def capacity(self) -> float | None:
        """The recent throughput over all requests, in seconds of audio per second. None before any audio."""
        return self.runtime.engine.throughput

    @property
    def notices(self) -> list[Notice]:
        """Why a fallback model or a slower path is in use. It is empty if neither is."""
        return self.load_notices + [Notice(text, "path") for text in self.runtime.notices]

    def describe(self, on_cpu: bool = False) -> dict[str, Any]:
        """Return the model's name, path, device, precision, throughput and notices, for a status display.

        Args:
            on_cpu: On ZeroGPU, describe the CPU fallback instead of the GPU. It has no effect elsewhere.
        """
        return {
            "model": Path(self.model.name).name,  # Clients must not see a folder's full path.
            "path": self.path,
            "compiled_sizes": self.runtime.engine.executor.compiled_sizes,
            "compiling": self.runtime.compile_manager.is_busy,
            "device": self.runtime.config.device,
            "precision": self.precision,
            "sample_rate": self.sample_rate,
            "capacity": self.capacity,
            "notices": self.notices,
        }

    def voices(self) -> list[Voice]:
        """Return the built-in and the saved voices, as `Voice` values. The default voice is first."""
        return self.library.catalogue.voices()

    def stream(
        self,
        text: str | Iterable[str] | AsyncIterable[str],
        voice: str | Voice | None = None,
        seed: int | None = None,
        temperature: float | None = None,
        *,
        speed: float = 1.0,
        normalize: bool = True,
        pronunciations: Mapping[str, str] | os.PathLike[str] | None = None,
        level: bool = True,
        instructions: str | None = None,
        language: str | None = None,
    ) -> Speech:
        """Return speech that is generated while the caller reads it.

        If the language or the voice needs another model, that one is loaded first. It is of the same family, unless the
        model was loaded as `auto`. This call also blocks while a `default` voice is designed, on its first use.

        Example:
            with tts.load() as synthesizer:
                for chunk in synthesizer.stream("Hello there.", seed=1):
                    print(len(chunk.samples), chunk.sample_rate)

        Args:
            text: The whole text, or an iterator over parts of it that are still being written. Speech then starts at
                the first complete clause, and the iterator may yield `tts.FLUSH` to end a sentence.
            voice: A voice or its name. None selects the model's default.
            seed: From 0 to 2^64 - 1. It makes the speech repeatable. None selects a random one.
            temperature: From 0 to 2. A higher value varies the speech more. None selects the model's default.
            speed: From 0.25 to 4. The pitch does not change.
            normalize: Whether to clean up markup, and to spell out numbers, dates and abbreviations.
            pronunciations: A mapping from written to spoken forms, or the path of a file that lists them.
            level: Whether to set the loudness to about -20 dBFS, to fade each segment's edges over 5 ms, and to move
                the silence before the first sound to the end.
            instructions: How to speak, such as "Whisper.". A model that cannot follow them gives a notice.
            language: A code such as "fr" or "pt-BR", or an English name. None selects the model's own language.

        Returns:
            An iterator of `Chunk`, for `for` or `async for`. Reading it raises `SynthesisError` if generation fails.
            It raises `BusyError` if the request would be queued for `max_wait_seconds`.

        Raises:
            InputError: An argument is invalid. If `text` is an iterator, bad text raises this during reading.
            ModelError: The model that the language or the voice needs cannot be loaded.
        """
        request = Request(
            text, voice, seed, temperature, speed=speed, normalize=normalize, pronunciations=pronunciations,
            level=level, instructions=instructions, language=language,
        )  # fmt: skip
        return self.for_request(request).start(request)

    def speak(
        self,
        text: str | Iterable[str],
        voice: str | Voice | None = None,
        seed: int | None = None,
        temperature: float | None = None,
        *,
        speed: float = 1.0,
        normalize: bool = True,
        pronunciations: Mapping[str, str] | os.PathLike[str] | None = None,
        level: bool = True,
        instructions: str | None = None,
        language: str | None = None,
    ) -> Audio:
        """Return all the speech at once. Unlike `stream`, this retries a segment that is truncated or silent.

        Args:
            text, voice, seed, temperature, speed, normalize, pronunciations, level, instructions, language:
                As for `stream`, except that `text` cannot be an async iterator.

        Returns:
            The audio, with its word times and any notices.

        Raises:
            InputError: An argument is invalid.
            ModelError: The model that the language or the voice needs cannot be loaded.
            SynthesisError: Generation failed, or the synthesizer is closed.
        """
        request = Request(
            text, voice, seed, temperature, speed=speed, normalize=normalize, pronunciations=pronunciations,
            level=level, instructions=instructions, language=language,
        )  # fmt: skip
        with self.for_request(request).start(request, retry=True) as speech:
            return Audio.of(speech, speech.seed)

    def speak_many(self, texts: Iterable[str], voice: str | Voice | None = None, **options: Any) -> list[Audio]:
        """Return what `speak` would for each text. They are batched together, and yield to real-time streams.

        Args:
            texts: The texts. All of them are validated before any is spoken.
            voice: As for `speak`.
            **options: Any other arguments of `speak`. They apply to every text.

        Returns:
            One `Audio` for each text, in order.

        Raises:
            InputError: A text or an option is invalid. The message gives the text's index.
            SynthesisError: Generation failed, or the synthesizer is closed.
        """
        if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
            raise InputError(f"speak_many takes a list of texts, not {type(texts).__name__}. For one, use speak.")
        plans: dict[Synthesizer, dict[int, Plan]] = {}
        for index, text in enumerate(texts):
            try:
                if not isinstance(text, str):
                    raise InputError(f"It must be a string, not {type(text).__name__}.")
                request = Request(text, voice, **options)
                variant = self.for_request(request)
                plans.setdefault(variant, {})[index] = Plan(request, variant.library.catalogue, variant.library.encoded)
            except InputError as error:
                raise InputError(f"texts[{index}]: {error}", error.option) from None
        audios: dict[int, Audio] = {}
        for variant, by_index in plans.items():
            audios.update(zip(by_index, variant._speak_together(list(by_index.values())), strict=True))
        return [audios[index] for index in sorted(audios)]

    def clone(
        self,
        clip: bytes | str | os.PathLike[str],
        name: str | None = None,
        transcript: str | None = None,
        *,
        overwrite: bool = False,
    ) -> Voice:
        """Make a voice from 1 to 30 s of speech.

        Args:
            clip: An audio file's path or contents.
            name: The name to save the voice under. Without one, the last 100 voices are kept in memory.
            transcript: The clip's words. Breeze needs them, and some other models clone more closely with them.
            overwrite: Whether to replace a saved voice that has this name.

        Returns:
            The voice, to pass to `speak` or `stream`.

        Raises:
            InputError: The name is invalid or taken, the clip is unusable, or the model cannot clone.
        """
        library = self._variant(cloning_variant(self.model)).library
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
        """Make a voice from a description.

        Args:
            description: How the voice sounds, such as "a calm, low voice".
            name: As for `clone`.
            language: The language of the sample. By default it follows the description's script.
            seed: The same seed gives the same voice.
            overwrite: As for `clone`.

        Returns:
            The voice. Its `sample` is the clip that defines the speaker.

        Raises:
            InputError: The description is empty, or the name is invalid or taken.
            SynthesisError: The model did not read the sample properly with this seed.
        """
        check_not_forked()
        design_model = design_model_for(self.model)
        request = design_request(open_model(design_model), description, language, seed)
        self.library.check_can_keep(name, overwrite)
        if design_model == self.model.name:
            clip = clip_of(self.model, request, self._speak_sample(request))
        else:  # That model is large and seldom needed, so it is not cached.
            with Synthesizer.open(self._settings.replace(model=design_model)) as designer:
                clip = clip_of(designer.model, request, designer._speak_sample(request))
        sample = Audio(clip.samples, clip.sample_rate, None, (), (), cast(int, request.seed))
        return DesignedVoice(**vars(self.library.keep(clip, name, overwrite)), sample=sample)

    def warm_up(self, wait: bool = True) -> None:
        """Build the kernels and the compiled step, if that is not done yet. The first time, it takes about a minute.

        A failure does not raise. It adds to `notices`, and speech uses a slower path.

        Args:
            wait: Whether to block until the build has ended and a short text has been spoken.
        """
        check_not_forked()
        self.runtime.compile_manager.start()
        if wait:
            self.runtime.compile_manager.wait()
            front_end.warm_up()
            list(self.stream("Ready.", self.model.basic_voice, seed=0))

    def close(self) -> None:
        """Stop the model's threads and its compilation. Unfinished speech raises `SynthesisError`.

        On a first start, this waits some seconds for the CPU kernels, so that even a short program leaves them in the
        cache. A `with` block that is interrupted by Ctrl-C does not wait.
        """
        self._close_runtime()
        self._variants.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        if isinstance(exception, KeyboardInterrupt):
            self.runtime.compile_manager.stop()
            cancel_building(self._settings.cache_dir)
        self.close()

    # These three are internal. The command line, audiobooks and the server use them with their own `Request`.

    def for_request(self, request: Request) -> "Synthesizer":
        """Return this synthesizer, or that of the variant which the request's language or voice needs."""
        is_auto, language = self._settings.model == "auto", request.language or ""
        name = variant_for_request(request, self.library.catalogue, is_auto)
        if is_auto and name != self.model.name and name in fallback_models(language):
            notice = Notice(f"{language_name(language)} uses {name}, as no better model could be downloaded.", "model")
            self.load_notices = list(dict.fromkeys([*self.load_notices, notice]))
        return self._variant(name)

    def with_catalogue(self, catalogue: Catalogue) -> Self:
        """Return a view that shares the engine and the encoded voices, but finds its voices in `catalogue`."""
        view = copy.copy(self)
        view.library = copy.copy(self.library)
        view.library.catalogue = catalogue
        return view

    def start(self, request: Request, text_range: TextRange | None = None, *, retry: bool = False) -> Speech:
        """Return this model's speech for the request. It enters the engine when the caller first reads from it.

        Bad input raises `InputError` at once, or during reading if the text is an iterator.
        With `retry`, each segment is held back until it is complete, and is generated again if it failed.
        """
        check_not_forked()
        bridge = None
        if isinstance(request.text, AsyncIterable):
            bridge = AsyncTextBridge(request.text, self._settings.flush_seconds)
            request = replace(request, text=bridge.text)
        plan = Plan(request, self.library.catalogue, self.library.encoded, lambda: state.cancelled, text_range)
        state: RequestState = RequestState(
            plan,
            request.speed,
            is_live=request.is_live,
            expected_seconds=plan.expected_seconds,
            max_wait_seconds=self.max_wait_seconds,
        )
        run = partial(self._generate, notices=plan.notices)
        outputs = run_with_retries(run, state) if retry else run(state)
        return Speech(PostProcessor(plan).chunks(outputs), state, self.sample_rate, plan.seed, bridge)

    def _variant(self, name: str) -> "Synthesizer":
        check_not_forked()
        if name == self.model.name:
            return self
        with self._variants.use(name) as variant:  # Nothing unloads from this cache, so the variant outlives the block.
            return variant

    def _speak_sample(self, request: Request) -> Iterator[Chunk]:
        """Speak a design's sample. It never queues, because requests for a designed preset wait for it."""
        plan = Plan(request, self.library.catalogue, self.library.encoded)
        return PostProcessor(plan).chunks(self._generate(RequestState(plan, skips_queue=True), plan.notices))

    def _speak_together(self, plans: Sequence[Plan]) -> list[Audio]:
        """Speak the plans as one engine request, so that their segments share steps."""
        segments = [list(plan) for plan in plans]
        state = RequestState(chain(*segments), priority=Priority.BATCH)
        with closing(run_with_retries(partial(self._generate, notices=plans[0].notices), state)) as outputs:
            return [
                Audio.of(PostProcessor(plan).chunks(next_segments(outputs, len(own))), plan.seed)
                for plan, own in zip(plans, segments, strict=True)
            ]

    def _generate(self, state: RequestState, notices: list[Notice]) -> Outputs:
        """Run the request in the engine. ZeroGPU overrides this, and adds to `notices` when it uses the CPU."""
        yield from self.runtime.driver.run(state)  # As a generator, it keeps `self` alive until the stream ends.


def load(
    model: str | os.PathLike[str] | None = None, precision: str | None = None, *, tune: bool = True
) -> Synthesizer:
    """Load a model, downloading it if necessary. It can speak at once, and gets faster when its step has compiled.

    Example:
        with tts.load() as synthesizer:
            synthesizer.speak("Hello there.").save("hello.wav")

    Args:
        model: `auto`, a family, `family:config` or a path. The default is `TTS_MODEL`, or else `auto`.
        precision: `exact` or `fast`. The default is `TTS_PRECISION`, or else `exact`.
        tune: Whether to use the optimized kernels and to compile in the background. If False, the model runs on plain
            PyTorch until `warm_up` is called.

    Returns:
        A thread-safe `Synthesizer`.

    Raises:
        InputError: The model's name or a setting is invalid.
        ModelError: The model's files cannot be downloaded or read.
    """
    from tts.settings import Settings

    return _start(Settings.from_env(model=model and os.fspath(model), precision=precision), tune)


def _start(settings: "Settings", tune: bool) -> Synthesizer:
    synthesizer = Synthesizer.open(settings, tune, wait_for_kernels=False)
    if tune:
        synthesizer.warm_up(wait=False)
    return synthesizer
