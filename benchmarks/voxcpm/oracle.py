"""Runs the voxcpm package with our noise. See `benchmarks.porting.oracle`."""

import functools
import os
import sys
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.porting.oracle import Results, serve

CLIP_PATH = os.devnull  # The package checks that the file exists. The stub of librosa returns the clip.


@functools.lru_cache(1)
def load(folder: str, device: str) -> Any:
    from safetensors import safe_open
    from voxcpm import VoxCPM
    from voxcpm.model import voxcpm2

    # On a CPU, it computes in float32. On a GPU it uses bfloat16 and `torch.compile`, as it does by default.
    with patch.object(voxcpm2, "get_dtype", lambda name: torch.float32 if device == "cpu" else torch.bfloat16):
        upstream = VoxCPM(folder, enable_denoiser=False, optimize=device != "cpu", device=device)
    if device == "cpu":
        upstream.tts_model.config.dtype = "float32"
    vae = torch.load(f"{folder}/audiovae.pth", map_location="cpu", weights_only=True)
    with safe_open(f"{folder}/model.safetensors", "pt") as file:
        names = {*file.keys(), *(f"audio_vae.{name}" for name in vae.get("state_dict", vae))}
    # It loads with `strict=False`, which would ignore a wrong name.
    assert device != "cpu" or names == set(upstream.tts_model.state_dict()), "The tensors do not match the package's."
    return upstream


def speak(case: dict[str, Any]) -> Results:
    upstream, rng = load(case["folder"], case["device"]), np.random.default_rng(case["seed"])
    text = f"({case['instructions']}){case['text']}" if case["instructions"] else case["text"]
    options = {"text": text, "max_len": case["frames"], "retry_badcase": False}
    if case["clip"] is not None:
        vars(sys.modules["librosa"])["load"] = lambda path, sr, mono: (case["clip"], sr)
        options["reference_wav_path"] = CLIP_PATH
        if case["transcript"] and not case["instructions"]:  # The makers' command line refuses both together.
            options |= {"prompt_wav_path": CLIP_PATH, "prompt_text": case["transcript"]}

    def noise(shape: tuple[int, int, int], **placement: Any) -> Any:
        """Replace `torch.randn`, which it calls once for each patch, with the channels first."""
        values = rng.standard_normal(shape[::-1], np.float32) * np.float32(case["temperature"])
        return torch.from_numpy(values.T.copy()).to(**placement)

    with patch("torch.randn", noise):
        for audio in upstream.generate_streaming(**options) if case["streams"] else [upstream.generate(**options)]:
            yield {"audio": audio}


if __name__ == "__main__":
    serve(speak)
