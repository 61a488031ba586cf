"""Decides which models a server offers, and which of them serves a request. `ModelCache` loads and unloads them."""

import logging
import re
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from tts.errors import BusyError, DownloadError, InputError, ModelError
from tts.models.base import CLONING, DESIGN, NON_COMMERCIAL
from tts.models.registry import (
    FAMILIES,
    LISTED,
    OFFERED,
    default_models,
    design_model_for,
    first_available,
    open_model,
    voice_models,
)
from tts.models.resources import memory_warning
from tts.settings import Settings
from tts.synthesis.languages import document_language, models_speaking
from tts.synthesis.model_cache import ModelCache
from tts.synthesis.request import Request
from tts.synthesis.synthesizer import Synthesizer
from tts.synthesis.variants import cloning_variant, variant_for_request
from tts.text.languages import language_code
from tts.voices.catalogue import BuiltInCatalogue, Catalogue
from tts.voices.library import UnsavedClones

log = logging.getLogger(__name__)

# The speech and Realtime models in OpenAI's SDK, with any version or date. They all mean the default model.
OPENAI_MODEL = re.compile(
    r"(tts-1(-hd)?|gpt-4o-mini-tts|gpt-4o(-mini)?-realtime-preview|gpt-(realtime|audio)(-\d(\.\d+)?)?(-mini)?)"
    r"(-\d{4}(-\d\d-\d\d)?)?"
)


class ModelPool:
    """The models that clients may name. It is thread-safe."""

    def __init__(self, settings: Settings, load: Callable[[Settings], Synthesizer]) -> None:
        self._settings, self._load = settings, load
        self._offered = {Path(name).name: name for name in settings.models if name != "auto" and _can_open(name)}
        self.default = default = load(settings)
        self.default_name: str = default.describe()["model"]
        self._on_cpu = default.describe()["device"] == "cpu"
        self.is_auto = settings.model == "auto"
        self.voice_models: Collection[str] = ()  # The offered models that are shown by language, as they are so many.
        if not settings.models:
            self.voice_models = {name: name for name in _all_voice_models() if name != self.default_name}
            self._offered = _default_offer(default) | self.voice_models
        self.names = list(dict.fromkeys([self.default_name, *self._offered]))
        self.cache = ModelCache(self._load_on_demand, settings.max_loaded_models)
        self.cache.add(self.default_name, default)
        self._closed = threading.Event()
        threading.Thread(target=self._unload_periodically, name="shiftvoice-unload", daemon=True).start()

    @property
    def loaded(self) -> dict[str, Synthesizer]:
        return self.cache.loaded

    @property
    def main_names(self) -> list[str]:
        return [name for name in self.names if name not in self.voice_models]

    def name_of(self, model: object) -> str:
        """Return the offered name for a client's `model` field. A client's text is never opened as a path."""
        if isinstance(model, str) and model in self.names:
            return model
        if isinstance(model, str) and model.partition(":")[0] in FAMILIES and model in self._full_names().values():
            return Path(model).name  # A checkpoint on the hub is listed without its owner.
        if _means_default(model):
            return self.default_name
        cause = f"Unknown model {model!r:.60}."
        if model in LISTED or (self._settings.models and str(model).partition(":")[0] in FAMILIES):
            cause = f"This server does not offer {model!s:.60}. Its operator can add it to TTS_MODELS."
        others = ", or another from the list of models" if self.voice_models else ""
        raise InputError(f"{cause} Choose one of: {', '.join(map(self.label_of, self.main_names))}{others}.", "model")

    def label_of(self, name: str) -> str:
        """Return an offered name, with a mark if the model is not for commercial use."""
        return name if self._allows_commercial_use(name) else f"{name} ({NON_COMMERCIAL})"

    def names_for_language(self, language: str) -> list[str]:
        """Return the offered models that speak the language, the best first."""
        short_names = {full: name for name, full in self._full_names().items()}
        return [short_names[full] for full in models_speaking(language, short_names)]

    def name_for_language(self, model: object, language: str | None) -> str:
        """Like `name_of`. But if neither the client nor the operator has named a model, choose one for the language."""
        name, language = self.name_of(model), language_code(language or "")
        is_foreign = language and language not in self.default.model.capabilities.languages
        if not (is_foreign and self.is_auto and _means_default(model)):
            return name
        # Any model that the operator has listed may be chosen. Otherwise only the language's defaults may.
        offered = self._full_names().values()
        eligible = offered if self._settings.models else (each for each in default_models(language) if each in offered)
        candidates = [
            each for each in models_speaking(language, eligible) if self._allows_commercial_use(Path(each).name)
        ]
        return Path(first_available(candidates)).name if candidates else name

    def model_for_request(self, request: Request, model: object, built_in_only: bool = False) -> str:
        """Return the variant that the request needs. If that is not offered, return `model`, which will refuse it."""
        name = self.name_for_language(model, request.language)
        wanted = Path(variant_for_request(request, self.catalogue(name, built_in_only))).name
        return wanted if wanted in self.names else name

    def document_languages(self, declared: str) -> dict[str, str]:
        """Return the language in which each model reads a document that declares `declared`, or "" for its own."""
        return {name: document_language(declared, full) for name, full in self._full_names().items()}

    def cloning_model(self, model: object) -> str:
        return self.name_of(Path(cloning_variant(self.catalogue(model).model)).name)

    def design_model(self, model: object) -> str:
        """Return the designer that suits the model. If that is not offered, another may stand in for it."""
        preferred = Path(design_model_for(self.catalogue(model).model)).name
        others = (name for name in self.main_names if self._designs(name) and self._allows_commercial_use(name))
        return preferred if preferred in self.names else self.name_of(next(others, preferred))

    def can_design(self, model: object) -> bool:
        try:
            return bool(self.design_model(model))
        except InputError:
            return False

    def catalogue(self, model: object = None, built_in_only: bool = False) -> Catalogue:
        """Return the model's voices, without loading it."""
        loaded = self.loaded.get(name := self.name_of(model))
        kind = BuiltInCatalogue if built_in_only else Catalogue
        return kind(loaded.model if loaded else open_model(self._offered[name]), self._settings.voices_dir)

    @contextmanager
    def use(self, model: object, built_in_only: bool = False) -> Iterator[Synthesizer]:
        """Yield the model's synthesizer, after loading it if necessary. It stays loaded inside the block."""
        with self.cache.use(self.name_of(model)) as synthesizer:
            yield _with_built_in_voices(synthesizer) if built_in_only else synthesizer

    def load_all(self) -> None:
        """Load permanently every offered model that runs on a GPU. One that cannot be loaded is no longer offered."""
        for name in self.names[1:]:
            try:
                if open_model(self._offered[name]).capabilities.runs_on_gpu:
                    self.cache.add(name, self._load(self._settings.replace(model=self._offered[name])))
            except ModelError as error:
                log.warning("%s is not offered. %s", name, error)
                self.names = [other for other in self.names if other != name]

    def close(self) -> None:
        self._closed.set()
        self.cache.close()

    def _designs(self, name: str) -> bool:
        model = self.catalogue(name).model
        return model.variant_for(DESIGN) == model.name

    def _allows_commercial_use(self, name: str) -> bool:
        """The server chooses only such models. A client must ask for any other by name."""
        return self.catalogue(name).model.commercial is not False

    def _full_names(self) -> dict[str, str]:
        """Map each name that clients use to the one that `open_model` takes."""
        full_names = self._offered | {self.default_name: self.default.model.name}
        return {name: full_names[name] for name in self.names}

    def _load_on_demand(self, name: str) -> Synthesizer:
        if self._on_cpu and memory_warning(model := self.catalogue(name).model, self._settings.precision):
            self.cache.unload_unused(0)
            if reason := memory_warning(model, self._settings.precision):
                raise BusyError(f"This server has too little free memory now: {reason}")
        synthesizer = self._load(self._settings.replace(model=self._offered[name]))
        synthesizer.warm_up(wait=False)
        return synthesizer

    def _unload_periodically(self) -> None:
        while not self._closed.wait(min(self._settings.unload_seconds / 4, 60)):
            self.cache.unload_unused(self._settings.unload_seconds)


def _means_default(model: object) -> bool:
    return model in (None, "", "auto") or (isinstance(model, str) and bool(OPENAI_MODEL.fullmatch(model)))


def _can_open(name: str) -> bool:
    """Return False, with a warning, if the hub cannot say what the model is. A misspelt name raises `InputError`."""
    try:
        open_model(name).preset_names()
    except DownloadError as error:
        log.warning("%s is not offered until the next start. %s", name, error)
        return False
    return True


def _all_voice_models() -> list[str]:
    try:
        return voice_models()
    except ModelError as error:
        log.warning("The voices for other languages are not offered until the next start. %s", error)
        return []


def _with_built_in_voices(synthesizer: Synthesizer) -> Synthesizer:
    """Return a view that shares the engine and the encoded presets, but has no saved voices and no clones."""
    view = synthesizer.with_catalogue(BuiltInCatalogue(synthesizer.model, synthesizer.library.catalogue.folder))
    view.library.unsaved_clones = UnsavedClones()
    return view


def _default_offer(default: Synthesizer) -> dict[str, str]:
    """Return the models to offer when `TTS_MODELS` is not set.

    A model that is slower than real time on a CPU would delay everyone, and a Space would copy it into every worker. So
    it is offered only with a dedicated GPU, or if the default model needs it to clone or to design.
    """
    has_gpu = default.describe()["device"] == "cuda"
    names = [name for name in OFFERED if has_gpu or open_model(name).capabilities.cost.is_realtime_on_cpu]
    names += filter(None, map(default.model.variant_for, (CLONING, DESIGN)))
    return {Path(name).name: name for name in names}
