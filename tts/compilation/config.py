"""What is built, and where it is kept. A file's name changes with anything that would make it stale."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Self

from torch import Tensor, nn

from tts.backends.choice import open_backend
from tts.backends.protocol import Backend
from tts.backends.sealed import digest_of
from tts.models.segments import Model
from tts.models.step import DecodeStep
from tts.settings import Settings

PACKAGE = Path(__file__).parent.parent
STREAMS = 32  # requests that can be speaking at once, unless a step is larger still
MOST_STREAMS = 256  # where memory decides


@dataclass(frozen=True)
class BuildConfig:
    """Plain values, so that it can be handed to the builder's process."""

    model: str
    precision: str
    device: str
    sizes: tuple[int, ...]
    folder: str
    streams: int = STREAMS

    @classmethod
    def of(cls, model: Model, settings: Settings, device: str) -> Self:
        usual = open_backend(device, settings.precision, settings.cache_dir).sizes
        sizes = tuple(sorted(set(settings.batch_sizes))) or usual
        return cls(model.name, settings.precision, device, sizes, str(settings.cache_dir))

    @cached_property
    def backend(self) -> Backend:
        return open_backend(self.device, self.precision, Path(self.folder))

    @property
    def rows(self) -> int:
        return max(self.streams, *self.sizes) + max(self.sizes)  # read-ahead may hold up to a step's worth

    def within_memory(self, model: Model, network: nn.Module) -> Self:
        """With as many rows, and so pages, as the device has room for.

        That is a power of two, or a little less free memory would make the packages stale.
        """
        if (memory := self.backend.memory_for_state()) is None:
            return self
        steps = (model.create_runner(network, rows).runner.step for rows in (1, 2))
        one, two = (sum(tensor.nbytes for tensor in step.tensors().values()) for step in steps)
        streams = MOST_STREAMS
        while True:
            sizes = tuple(sorted({min(size, streams) for size in self.sizes}))
            if (fitted := replace(self, sizes=sizes, streams=streams)).rows * (two - one) <= memory or streams == 1:
                return fitted
            streams //= 2

    def load_network(self, model: Model) -> nn.Module:
        """For the backend's `eager_layers` or `optimized_layers`, which make it ready to run."""
        network = model.load_network(int8=self.backend.quantizes_to_int8)
        return network if self.backend.packs_stored_weights else self.backend.eager_layers(network)

    def package_sizes(self, step: DecodeStep) -> list[int]:
        """In the order to build them. The smallest serves one listener, and the largest any number."""
        smallest, *others = sorted(self.sizes)
        return [max(self.sizes)] if step.any_rows else [smallest, *reversed(others)]

    def package(self, model: Model, step: DecodeStep, size: int) -> Path:
        return self._file(model, step.network, step.tensors(), f"-{size}.so")

    def passed_check(self, model: Model, optimized: nn.Module) -> Path:
        """An empty file, there once these tuned layers have agreed with the plain ones."""
        return self._file(model, optimized, optimized.state_dict(), ".checked")

    def _file(self, model: Model, network: nn.Module, tensors: Mapping[str, Tensor], ending: str) -> Path:
        facts = [
            *map(version, ("torch", "transformers")),
            self.backend.identity(),
            getattr(network, "architecture", None),
            [(name, tensor.shape, tensor.dtype) for name, tensor in tensors.items()],
        ]
        sources = [file for part in ("backends", "cache", "layers") for file in (PACKAGE / part).rglob("*.py")]
        sources += [PACKAGE / "compilation" / name for name in ("aot.py", "selfcheck.py")]
        sources += Path(inspect.getfile(model.load_network)).parent.glob("*.py")
        return Path(self.folder) / f"{model.family}-{digest_of(facts, sorted(sources))}{ending}"
