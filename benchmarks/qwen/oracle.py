"""Runs qwen-tts on given cases, with given noise. Cases come in pickled, and results go out so.

It needs an older transformers than ours, so it runs in a process of its own, and imports nothing of Shiftvoice.
"""

import functools
import os
import pickle
import sys
import time
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from transformers import MimiModel, audio_utils  # noqa: F401  (before the stand-ins, which it would take for real)

TOP_K = 50


def stub_audio_libraries() -> None:
    """qwen-tts imports these for its other codec and for reading files. Of them all, we reach only the mel filters."""

    def mel(sr: int, n_fft: int, n_mels: int, fmin: float, fmax: float) -> Any:
        return audio_utils.mel_filter_bank(n_fft // 2 + 1, n_mels, fmin, fmax, sr, "slaney", "slaney").T

    for name in (
        "sox",
        "torchaudio",
        "torchaudio.compliance",
        "torchaudio.compliance.kaldi",
        "librosa",
        "librosa.filters",
    ):
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(__spec__=ModuleSpec(name, None), mel=mel)


@functools.lru_cache(1)
def load(folder: str, device: str) -> Any:
    from qwen_tts import Qwen3TTSModel
    from safetensors import safe_open

    # On a GPU, as its makers advise. Its own `device_map` would need accelerate.
    upstream = Qwen3TTSModel.from_pretrained(folder, dtype=torch.float32 if device == "cpu" else torch.bfloat16)
    codec = upstream.model.speech_tokenizer
    upstream.device = codec.device = upstream.model.to(device).device
    codec.model.to(device)
    for part, module in (("", upstream.model), ("speech_tokenizer", upstream.model.speech_tokenizer.model)):
        with safe_open(Path(folder, part, "model.safetensors"), "pt") as file:
            assert set(file.keys()) == set(module.state_dict()), "qwen-tts expects other tensors"
    return upstream


def speak(case: dict[str, Any]) -> dict[str, Any]:
    upstream, rng = load(case["folder"], case["device"]), np.random.default_rng(case["seed"])
    model, sampled = upstream.model, case["temperature"] > 0
    options = {
        "text": case["text"],
        "language": case["language"] or "auto",
        "non_streaming_mode": True,
        "max_new_tokens": case["frames"] + 1,  # its last draw makes no frame
        "do_sample": sampled,
        "subtalker_dosample": sampled,
        "temperature": case["temperature"] or None,
        "subtalker_temperature": case["temperature"] or None,
    }

    def sample(probabilities: Any, num_samples: int) -> Any:
        top_probabilities, ids = probabilities.topk(TOP_K)
        noise = torch.from_numpy(rng.gumbel(size=TOP_K)).to(ids.device)
        return ids.gather(1, (top_probabilities.log() + noise).argmax(1, keepdim=True))

    def generate(**arguments: Any) -> Any:
        output = type(model).generate(model, **arguments)
        result["codes"] = output[0][0].numpy(force=True)
        return output

    result: dict[str, Any] = {}
    started_at = time.perf_counter()
    with patch("torch.multinomial", sample), patch.object(model, "generate", generate):
        if case["clip"] is not None:
            (voice,) = upstream.create_voice_clone_prompt(
                (case["clip"], 24_000), case["transcript"], not case["transcript"]
            )
            result["vector"] = voice.ref_spk_embedding.numpy()
            result["clip_codes"] = None if voice.ref_code is None else voice.ref_code.numpy()
            audio, _ = upstream.generate_voice_clone(voice_clone_prompt=[voice], **options)
        elif case["preset"]:
            audio, _ = upstream.generate_custom_voice(speaker=case["preset"], instruct=case["instructions"], **options)
        else:
            audio, _ = upstream.generate_voice_design(instruct=case["instructions"], **options)
    if case["repeats"]:  # past 300 frames, its own `decode` starts afresh with too little history
        codes = torch.from_numpy(np.tile(result["codes"], (case["repeats"], 1)))
        result["repeated"] = model.speech_tokenizer.model.decoder(codes.T[None]).detach().flatten().numpy()
    # It cuts a clip's own sound off by a ratio, which can leave one sample of it.
    return result | {"audio": audio[0][-1920 * len(result["codes"]) :], "seconds": time.perf_counter() - started_at}


if __name__ == "__main__":
    stub_audio_libraries()
    with os.fdopen(os.dup(1), "wb") as results, suppress(EOFError):
        os.dup2(2, 1)  # qwen-tts prints as it is imported
        while True:
            pickle.dump(speak(pickle.load(sys.stdin.buffer)), results)
            results.flush()
