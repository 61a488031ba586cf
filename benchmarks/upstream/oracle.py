"""Run pocket-tts with seeded sampling noise, and record each step's latent and end-of-speech logit, and the audio.

Usage: `python -m benchmarks.upstream.oracle MODEL CASES.json OUT.npz`
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from pocket_tts import TTSModel


def load_upstream(model: str, quantize: bool = False) -> Any:
    """Load pocket-tts. `model` is a Shiftvoice model name or a checkpoint folder."""
    if Path(model).is_dir():
        return TTSModel.load_model(config=Path(model) / "config.yaml", quantize=quantize)
    return TTSModel.load_model(language=model.partition(":")[2] or "english", quantize=quantize)


def voice_state(upstream: Any, model: str, voice: str) -> Any:
    if voice.endswith(".npy"):
        return upstream.get_state_for_audio_prompt(torch.from_numpy(np.load(voice))[None])
    return upstream.get_state_for_audio_prompt(
        Path(model) / "embeddings" / f"{voice}.safetensors" if Path(model).is_dir() else voice
    )


def record(upstream: Any, model: str, text: str, voice: str, seed: list[int]) -> dict[str, Any]:
    state, rng = voice_state(upstream, model, voice), np.random.default_rng(seed)

    def generate_noise() -> Iterator[Any]:
        yield np.zeros(32, np.float32)  # Upstream also samples during prefill, and discards the result.
        while True:
            yield rng.standard_normal(32, np.float32)

    noise = generate_noise()
    latents, logits = [], []
    sample = upstream.flow_lm._sample_next_latent

    def sample_and_record(*args: Any, **kwargs: Any) -> Any:
        result = sample(*args, **kwargs)
        latents.append(result[0][0].numpy().copy())
        return result

    with (
        patch("torch.nn.init.normal_", lambda tensor, mean, std: tensor.copy_(torch.from_numpy(next(noise)) * std)),
        patch.object(upstream.flow_lm, "_sample_next_latent", sample_and_record),
        upstream.flow_lm.out_eos.register_forward_hook(lambda _, __, logit: logits.append(float(logit))),
    ):
        audio = upstream.generate_audio(state, text).numpy()
    return {"audio": audio, "latents": np.array(latents[1:]), "logits": np.array(logits[1:])}


def main() -> None:
    model, cases, out = sys.argv[1:]
    upstream = load_upstream(model)
    results = [record(upstream, model, **case) for case in json.loads(Path(cases).read_text())]
    np.savez(out, **{f"{index}/{key}": value for index, case in enumerate(results) for key, value in case.items()})


if __name__ == "__main__":
    main()
