"""What listeners would say of a voice, from 1 (bad) to 5 (excellent), as Microsoft's Distill-MOS predicts it."""

import contextlib
import io
import sys
from pathlib import Path
from types import ModuleType

import torch

from tts.audio.pcm import Samples

PACKAGE_DIR = Path(sys.prefix) / "distillmos"  # the Makefile puts them there


class MosPredictor:
    def __init__(self) -> None:
        if not PACKAGE_DIR.exists():
            raise FileNotFoundError(f"Distill-MOS is not in {PACKAGE_DIR}. Run `make .venv/distillmos`.")
        sys.path.append(str(PACKAGE_DIR))
        stub = ModuleType("torchaudio")  # only its command line needs it
        sys.modules.setdefault("torchaudio", stub)
        try:
            from distillmos import ConvTransformerSQAModel
        finally:
            if sys.modules["torchaudio"] is stub:  # or transformers would take it for the real one
                del sys.modules["torchaudio"]
        with contextlib.redirect_stdout(io.StringIO()):
            self._model = ConvTransformerSQAModel().eval()

    @torch.inference_mode()
    def score(self, clip: Samples) -> float:
        """`clip` is at the judges' rate. The model hears 7.7 s at a time, so it should be about that long."""
        return float(self._model(torch.from_numpy(clip)[None]))
