"""The models that a server offers: each is loaded when it is first asked for, and unloaded when nobody wants it."""

import copy
import gc
import logging
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache

from tts.errors import BusyError, InputError, ModelError
from tts.models.abilities import CLONING, DESIGN, cost_of, relative_of
from tts.models.registry import OFFERED, design_model_for, open_model
from tts.models.resources import memory_warning
from tts.settings import Settings
from tts.synthesis.languages import document_language
from tts.synthesis.request import Request
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.variants import cloning_variant, variant_for_request
from tts.voices.catalogue import BuiltInCatalogue, Catalogue
from tts.voices.library import VoiceLibrary

log = logging.getLogger(__name__)

# The speech and Realtime models in OpenAI's SDK, with any version or date. They all mean the default model.
OPENAI_MODEL = re.compile(
    r"(tts-1(-hd)?|gpt-4o-mini-tts|gpt-4o(-mini)?-realtime-preview|gpt-(realtime|audio)(-\d(\.\d+)?)?(-mini)?)"
    r"(-\d{4}(-\d\d-\d\d)?)?"
)


class ModelPool:
    """Safe to share between threads."""

    def __init__(self, settings: Settings, load: Callable[[Settings], Synthesizer]) -> None:
        self._settings, self._load = settings, load
        self._offered = {Path(name).name: name for name in settings.models or OFFERED if name != "auto"}
        for name in self._offered.values():
            open_model(name)  # a misspelt name is refused at the start
        self.default = default = load(settings)
        self.default_name: str = default.describe()["model"]
        self._on_cpu = default.describe()["device"] == "cpu"
        if not settings.models:
            self._offered = _usual_offer(default)
        self.names = list(dict.fromkeys([self.default_name, *self._offered]))
        self.loaded = {self.default_name: default}  # replaced and never changed, so reading it takes no lock
        self._users: Counter[str] = Counter()
        self._left_at: dict[str, float] = {}
        # One library for each family holds the clips of its unsaved clones, which outlast the weights.
        self._clones: dict[str, VoiceLibrary] = {default.model.family: default.library}
        self._lock, self._loading, self._closed = threading.Lock(), threading.Lock(), threading.Event()
        threading.Thread(target=self._keep_unloading, name="shiftvoice-pool", daemon=True).start()

    @property
    def can_design(self) -> bool:
        return any(Path(design_model_for(self.catalogue(name).model)).name in self.names for name in self.names)

    def name_of(self, model: object) -> str:
        """A name from the network picks from our list, and is never opened."""
        if isinstance(model, str) and model in self.names:
            return model
        if model in (None, "", "auto") or (isinstance(model, str) and OPENAI_MODEL.fullmatch(model)):
            return self.default_name
        cause = f"Unknown model {model!r:.60}."
        if model in OFFERED:
            cause = f"This server does not offer {model}. Its operator can add it to TTS_MODELS."
        raise InputError(f"{cause} Choose one of: {', '.join(self.names)}.", "model")

    def speaker_of(self, request: Request, model: object, built_in_only: bool = False) -> str:
        """The relative that the request needs, if that is on offer. Otherwise `model`, which says what it lacks."""
        wanted = Path(variant_for_request(request, self.catalogue(model, built_in_only))).name
        return wanted if wanted in self.names else self.name_of(model)

    def document_languages(self, declared: str) -> dict[str, str]:
        """Return the language in which each model reads a document that declares `declared`, or "" for its own."""
        full_names = self._offered | {self.default_name: self.default.model.name}
        return {name: document_language(declared, full_names[name]) for name in self.names}

    def cloner_of(self, model: object) -> str:
        return self.name_of(Path(cloning_variant(self.catalogue(model).model)).name)

    def designer_of(self, model: object) -> str:
        return self.name_of(Path(design_model_for(self.catalogue(model).model)).name)

    def catalogue(self, model: object = None, built_in_only: bool = False) -> Catalogue:
        """Loads nothing."""
        loaded = self.loaded.get(name := self.name_of(model))
        kind = BuiltInCatalogue if built_in_only else Catalogue
        return kind(loaded.model if loaded else open_model(self._offered[name]), self._settings.voices_dir)

    @contextmanager
    def use(self, model: object, built_in_only: bool = False) -> Iterator[Synthesizer]:
        """The model stays loaded within the block. Entering waits for it to load."""
        name = self.name_of(model)
        with self._lock:
            self._users[name] += 1
        try:
            synthesizer = self.loaded.get(name) or self._loaded_now(name)
            yield _with_built_in_voices(synthesizer) if built_in_only else synthesizer
        finally:
            with self._lock:
                self._users[name] -= 1
                self._left_at[name] = time.monotonic()

    def forget_clone(self, name: str) -> None:
        """Delete an unsaved clone's clip, and its encoded state in every loaded model. Ignore any other name."""
        for library in [*self._clones.values(), *(each.library for each in self.loaded.values())]:
            library.forget(name)

    def load_all(self) -> None:
        """And keep them. One that cannot be loaded is no longer offered."""
        for name in self.names[1:]:
            try:
                self.loaded = self.loaded | {name: self._open(name)}
            except ModelError as error:
                log.warning("%s is not offered. %s", name, error)
            self._users[name] += 1
        self.names = list(self.loaded)

    def unload_unused(self, seconds: float) -> None:
        for name in self.names[1:]:
            with self._lock:
                if name not in self.loaded or self._users[name] or time.monotonic() - self._left_at[name] < seconds:
                    continue
                synthesizer = self.loaded[name]
                self.loaded = {other: each for other, each in self.loaded.items() if other != name}
            synthesizer.close()
            del synthesizer
            gc.collect()  # the weights are held in cycles
            log.info("Unloaded %s, which nobody has used for %g s.", name, seconds)

    def close(self) -> None:
        self._closed.set()
        for synthesizer in self.loaded.values():
            synthesizer.close()

    def _loaded_now(self, name: str) -> Synthesizer:
        with self._loading:
            if name not in self.loaded:
                self._make_room_for(name)
                (synthesizer := self._open(name)).warm_up(wait=False)
                with self._lock:
                    self.loaded = self.loaded | {name: synthesizer}
            return self.loaded[name]

    def _open(self, name: str) -> Synthesizer:
        """A family's models share their unsaved clones."""
        synthesizer = self._load(replace(self._settings, model=self._offered[name]))
        weightless = VoiceLibrary(synthesizer.library.catalogue, lambda: None, synthesizer.precision)
        synthesizer.library.private = self._clones.setdefault(synthesizer.model.family, weightless).private
        return synthesizer

    def _make_room_for(self, name: str) -> None:
        if self._on_cpu and memory_warning(model := self.catalogue(name).model):
            self.unload_unused(0)
            if reason := memory_warning(model):
                raise BusyError(f"This server has no room just now: {reason}")

    def _keep_unloading(self) -> None:
        while not self._closed.wait(min(self._settings.unload_seconds / 4, 60)):
            self.unload_unused(self._settings.unload_seconds)


def _with_built_in_voices(synthesizer: Synthesizer) -> Synthesizer:
    """Return a view that shares the engine and the encoded presets, but has no saved voices and no clones."""
    view, library = copy.copy(synthesizer), copy.copy(synthesizer.library)
    library.catalogue = BuiltInCatalogue(synthesizer.model, library.catalogue.folder)
    library.private = LRUCache(0)
    view.library = library
    return view


def _usual_offer(default: Synthesizer) -> dict[str, str]:
    """A model that a CPU cannot keep pace with would hold up everyone, and a Space would copy it into every worker.

    So it is offered only beside a GPU of the server's own, or where the default needs it to clone or to design.
    """
    has_gpu = default.describe()["device"] == "cuda"
    names = [name for name in OFFERED if has_gpu or cost_of(open_model(name)).suits_cpu]
    names += filter(None, (relative_of(default.model, need) for need in (CLONING, DESIGN)))
    return {Path(name).name: name for name in names}
