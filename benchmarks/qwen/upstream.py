"""The client of `oracle.py`, which runs qwen-tts in a subprocess and keeps the model loaded between cases."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tts.audio.pcm import Samples, silence
from tts.models.qwen.constants import SAMPLE_RATE
from tts.models.qwen.model import AFTER_CLIP_SECONDS
from tts.models.qwen.prompt import LANGUAGES

PACKAGE_DIR = Path(sys.prefix) / "qwen-tts"  # The Makefile installs qwen-tts and its dependencies here.


@dataclass(frozen=True, eq=False)
class Case:
    """One request, which both implementations can run."""

    folder: Path
    text: str = "Hello there, how are you?"
    preset: str = ""
    clip: Samples | None = None
    transcript: str = ""
    instructions: str = ""
    language: str = ""
    temperature: float = 0.0
    frames: int = 10  # The maximum number of frames to generate.
    seed: tuple[int, int] = (1, 0)
    repeats: int = 0  # If set, upstream also tiles the codes this many times and decodes them in one call.


class Upstream:
    def __init__(self, device: str = "cpu") -> None:
        if not PACKAGE_DIR.is_dir():
            raise ImportError("qwen-tts is not installed. Run `make .venv/qwen-tts`.")
        self._device, self._lock, self._log = device, threading.Lock(), tempfile.TemporaryFile()  # noqa: SIM115
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("oracle.py")],
            env=os.environ | {"PYTHONPATH": str(PACKAGE_DIR), "HF_HUB_OFFLINE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self.close = weakref.finalize(self, self._process.communicate)  # The process exits when its stdin closes.

    def generate(self, case: Case) -> dict[str, Any]:
        clip = case.clip
        if clip is not None and case.transcript:
            clip = np.concatenate([clip, silence(AFTER_CLIP_SECONDS, SAMPLE_RATE)])
        plain = {"folder": str(case.folder), "language": LANGUAGES.get(case.language), "clip": clip}
        with self._lock:
            try:
                pickle.dump(vars(case) | plain | {"device": self._device}, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
            except (BrokenPipeError, EOFError):
                self._log.seek(0)
                raise RuntimeError(f"qwen-tts failed:\n{self._log.read().decode(errors='replace')}") from None


def ask_upstream(cases: Sequence[Case]) -> list[dict[str, Any]]:
    return list(map(Upstream().generate, cases))
