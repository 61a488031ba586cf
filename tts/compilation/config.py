"""Describes a build and names its cached files. A name changes with anything that would make the file stale."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Self

from torch import Tensor

from tts.backends.base import Backend
from tts.backends.checksum import digest_of
from tts.backends.device import open_backend
from tts.layers.network import Network
from tts.models.base import Model
from tts.models.step import DecodeStep
from tts.settings import Settings

SOURCE_ROOT = Path(__file__).parent.parent
SHARED_SOURCES = ("backends", "cache", "layers", "models/codec_lm", "models/common", "models/vits")
DEFAULT_STREAMS = 32  # The number of requests that can be in progress at once.
MAX_STREAMS = 256  # On a GPU, where the free memory sets the number.


@dataclass(frozen=True)
class BuildConfig:
    """The model, device and shapes of a build. It holds only plain values, so it can be sent to the builder as JSON."""

    model: str
    precision: str
    device: str
    sizes: tuple[int, ...]
    folder: str
    streams: int = DEFAULT_STREAMS

    @classmethod
    def of(cls, model: Model, settings: Settings, device: str) -> Self:
        default_sizes = open_backend(device, settings.precision, settings.cache_dir).sizes
        sizes = tuple(sorted(set(settings.batch_sizes))) or default_sizes
        streams = max(DEFAULT_STREAMS, 2 * max(sizes))
        return cls(model.name, settings.precision, device, sizes, str(settings.cache_dir), streams)

    @cached_property
    def backend(self) -> Backend:
        return open_backend(self.device, self.precision, Path(self.folder))

    @property
    def rows(self) -> int:
        return max(self.streams, *self.sizes) + max(self.sizes)  # Read-ahead may hold one batch of rows.

    def within_memory(self, model: Model, network: Network) -> Self:
        """Return a copy with as many rows and pages as fit in the device's memory.

        The number of streams is a power of two, so that a small change in free memory does not make the package stale.
        """
        if (memory := self.backend.memory_for_state()) is None:
            return self
        steps = (model.create_runner(network, rows).step for rows in (1, 2))
        one, two = (sum(tensor.nbytes for tensor in step.tensors().values()) for step in steps)
        streams = MAX_STREAMS
        while True:
            sizes = tuple(sorted({min(size, streams) for size in self.sizes}))
            if (fitted := replace(self, sizes=sizes, streams=streams)).rows * (two - one) <= memory or streams == 1:
                return fitted
            streams //= 2

    def load_network(self, model: Model) -> Network:
        """Load the weights, in the form that the backend's `eager_layers` and `optimized_layers` take."""
        network = model.load_network(int8=self.backend.quantizes_to_int8)
        return network if self.backend.packs_checkpoint_weights else self.backend.eager_layers(network)

    def package(self, model: Model, step: DecodeStep) -> Path:
        """Return the path of the compiled step, which takes any batch size up to the largest."""
        return self._cache_file(model, step.network, step.tensors(), f"-{max(self.sizes)}.so")

    def verified_marker(self, model: Model, optimized: Network) -> Path:
        """Return the path of an empty file that exists once these optimized layers have passed the self-check."""
        return self._cache_file(model, optimized, optimized.state_dict(), ".checked")

    def optimized_weights(self, model: Model) -> Path | None:
        """Return the path for the model's optimized network, or None if it is not cached. This may download weights."""
        if not self.backend.caches_optimized_layers or (weights := model.weights_version()) is None:
            return None
        model_id = digest_of([model.name, self.precision], ())
        return Path(self.folder) / f"{model.family}-{model_id}-{self._digest(model, [weights])}.weights"

    def _cache_file(self, model: Model, network: Network, tensors: Mapping[str, Tensor], suffix: str) -> Path:
        shapes = [(name, tensor.shape, tensor.dtype) for name, tensor in tensors.items()]
        return Path(self.folder) / f"{model.family}-{self._digest(model, [network.architecture, shapes])}{suffix}"

    def _digest(self, model: Model, facts: list[object]) -> str:
        """Hash `facts` together with the libraries' versions, the device and the source code that runs the model."""
        sources = [file for part in SHARED_SOURCES for file in (SOURCE_ROOT / part).rglob("*.py")]
        sources += [SOURCE_ROOT / "compilation" / name for name in ("aot.py", "selfcheck.py")]
        sources += [SOURCE_ROOT / "models" / "checkpoint.py"]
        sources += Path(inspect.getfile(model.load_network)).parent.glob("*.py")
        return digest_of([*map(version, ("torch", "transformers")), self.backend.identity(), *facts], sorted(sources))
