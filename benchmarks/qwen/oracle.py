"""Runs qwen-tts with seeded sampling noise. See `benchmarks.porting.oracle`."""

import functools
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.porting.oracle import Results, seeded_sampling, serve


@functools.lru_cache(1)
def load(folder: str, device: str) -> Any:
    from qwen_tts import Qwen3TTSModel
    from safetensors import safe_open

    # Its authors recommend bfloat16 on a GPU. We move the model ourselves, because `device_map` needs accelerate.
    upstream = Qwen3TTSModel.from_pretrained(folder, dtype=torch.float32 if device == "cpu" else torch.bfloat16)
    codec = upstream.model.speech_tokenizer
    upstream.device = codec.device = upstream.model.to(device).device
    codec.model.to(device)
    for part, module in (("", upstream.model), ("speech_tokenizer", upstream.model.speech_tokenizer.model)):
        with safe_open(Path(folder, part, "model.safetensors"), "pt") as file:
            assert set(file.keys()) == set(module.state_dict()), "The checkpoint's tensors do not match qwen-tts's."
    return upstream


def speak(case: dict[str, Any]) -> Results:
    upstream = load(case["folder"], case["device"])
    model, sampled = upstream.model, case["temperature"] > 0
    options = {
        "text": case["text"],
        "language": case["language"] or "auto",
        "non_streaming_mode": True,
        "max_new_tokens": case["frames"] + 1,  # Its last sampled token produces no frame.
        "do_sample": sampled,
        "subtalker_dosample": sampled,
        "temperature": case["temperature"] or None,
        "subtalker_temperature": case["temperature"] or None,
    }

    def generate(**arguments: Any) -> Any:
        output = type(model).generate(model, **arguments)
        result["codes"] = output[0][0].numpy(force=True)
        return output

    result: dict[str, Any] = {}
    started_at = time.perf_counter()
    with seeded_sampling(case["seed"]), patch.object(model, "generate", generate):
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
    if case["repeats"]:  # Decode in one pass. Its own `decode` restarts every 300 frames with too little context.
        codes = torch.from_numpy(np.tile(result["codes"], (case["repeats"], 1)))
        result["repeated"] = model.speech_tokenizer.model.decoder(codes.T[None]).detach().flatten().numpy()
    # It trims the reference clip's audio by a ratio, which can leave one extra sample. A frame has 1920 samples.
    yield result | {"audio": audio[0][-1920 * len(result["codes"]) :], "seconds": time.perf_counter() - started_at}


if __name__ == "__main__":
    serve(speak)
