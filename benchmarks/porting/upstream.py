"""Runs a family's `oracle.py`, which drives its makers' code, in a subprocess that keeps the model loaded."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from benchmarks import ROOT
from benchmarks.systems import Chunks, SpeakFn
from tts.audio.pcm import Samples
from tts.models.base import Model


@dataclass(frozen=True, eq=False)
class Case:
    """One request, which both implementations can run."""

    folder: Path
    text: str = "Hello there, how are you?"
    preset: str = ""
    clip: Samples | None = None  # At the model's sample rate.
    transcript: str = ""
    instructions: str = ""
    language: str = ""
    temperature: float = 0.0
    frames: int = 10  # The maximum number of frames or patches to generate.
    seed: tuple[int, int] = (1, 0)
    repeats: int = 0  # If set, qwen-tts also tiles the codes this many times and decodes them in one call.
    streams: bool = False  # Whether the voxcpm package uses its streaming decode.


class Upstream:
    oracle: ClassVar[str]  # The module to run.
    packages: ClassVar[tuple[str, ...]]  # Folders in the venv, which the Makefile installs. They shadow our packages.

    def __init__(self, device: str = "cpu") -> None:
        folders = [Path(sys.prefix) / name for name in self.packages]
        if missing := [folder.name for folder in folders if not folder.is_dir()]:
            raise ImportError(f"{missing[0]} is not installed. Run `make .venv/{missing[0]}`.")
        self._device, self._lock, self._log = device, threading.Lock(), tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", self.oracle],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [*folders, ROOT])), "HF_HUB_OFFLINE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self.close = weakref.finalize(self, self._process.communicate)  # The process exits when its stdin closes.

    def adapt(self, case: Case) -> dict[str, Any]:
        """Return the fields of the case that the makers' code takes in another form than we do."""
        return {}

    def stream(self, case: Case) -> Iterator[dict[str, Any]]:
        """Yield each chunk of `audio`, with any other results so far. The caller must read them all."""
        request = vars(case) | self.adapt(case) | {"folder": str(case.folder), "device": self._device}
        with self._lock:
            try:
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                while result := pickle.load(self._process.stdout):
                    yield result
            except (BrokenPipeError, EOFError):
                self._log.seek(0)
                raise RuntimeError(f"{self.oracle} failed:\n{self._log.read().decode(errors='replace')}") from None

    def generate(self, case: Case) -> dict[str, Any]:
        chunks = list(self.stream(case))
        return chunks[-1] | {"audio": np.concatenate([chunk["audio"] for chunk in chunks])}


def speak_function(upstream: Upstream, model: Model, length_cap: Callable[[int], int]) -> SpeakFn:
    """Return a function that speaks as `model` does by default. `length_cap` gives the frames for a token count."""

    def speak(text: str) -> Chunks:
        frames, temperature = length_cap(len(model.tokenize(text).tokens)), model.default_temperature
        case = Case(Path(model.name), text, model.default_voice, temperature=temperature, frames=frames, streams=True)
        return ((result["audio"], model.sample_rate) for result in upstream.stream(case))

    return speak
