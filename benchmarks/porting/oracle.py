"""The subprocess's side of `Upstream`. It may have an older transformers, so it imports nothing from Shiftvoice."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

# MimiModel is imported before the stubs exist, because transformers would mistake them for the real packages.
from transformers import MimiModel, audio_utils  # noqa: F401

TOP_K = 50
STUBBED = ("sox", "torchaudio", "torchaudio.compliance", "torchaudio.compliance.kaldi", "librosa", "librosa.filters")

Results = Iterator[dict[str, Any]]


def serve(speak: Callable[[dict[str, Any]], Results]) -> None:
    """Read pickled cases from stdin. Write each one's pickled results to stdout, followed by None."""
    _stub_audio_libraries()
    with os.fdopen(os.dup(1), "wb") as pipe, suppress(EOFError):
        os.dup2(2, 1)  # The makers' packages print, which would corrupt the results.
        while case := pickle.load(sys.stdin.buffer):
            for result in speak(case):
                pickle.dump(result, pipe)
                pipe.flush()
            pickle.dump(None, pipe)
            pipe.flush()


def seeded_sampling(seed: tuple[int, int]) -> AbstractContextManager[Any]:
    """Replace `torch.multinomial` with top-k Gumbel-max sampling, on the noise that we use for the same seed."""
    rng = np.random.default_rng(seed)

    def sample(probabilities: Any, num_samples: int) -> Any:
        top_probabilities, ids = probabilities.topk(TOP_K)
        noise = torch.from_numpy(rng.gumbel(size=TOP_K)).to(ids.device)
        return ids.gather(1, (top_probabilities.log() + noise).argmax(1, keepdim=True))

    return patch("torch.multinomial", sample)


def _stub_audio_libraries() -> None:
    """Stub the libraries that the packages import for other codecs and for file input. We need only mel filters."""

    def mel(sr: int, n_fft: int, n_mels: int, fmin: float, fmax: float) -> Any:
        return audio_utils.mel_filter_bank(n_fft // 2 + 1, n_mels, fmin, fmax, sr, "slaney", "slaney").T

    for name in STUBBED:
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(__spec__=ModuleSpec(name, None), mel=mel)
