"""Measure the quantization error of `fast` precision on real weights, in each numeric format that a CPU may use.

For the Mimi decoder, the script reports the signal-to-noise ratio (SNR) against `exact` and the word error rate. For
SmolLM2, it reports the perplexity. The kernels' portable code rounds and accumulates exactly as the special
instructions do, so any CPU can measure every format.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any
from unittest.mock import patch

import numpy as np
import soundfile
import soxr
import torch
import torch.nn.functional as F
from transformers import AutoModelForCausalLM, AutoTokenizer, MimiModel

from benchmarks.real_weights import CHAT_REPO, MIMI_REPO, ChatNetwork, MimiNetwork
from benchmarks.scoring import Wav2Vec2, Whisper, resample_for_scoring
from tts.audio.pcm import Samples
from tts.backends.cpu.kernels.build import compile_library
from tts.backends.cpu.kernels.library import DotFormat, load_library
from tts.backends.device import open_backend
from tts.cache import StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.layers.network import Network
from tts.models.pocket.config import SAMPLE_RATE
from tts.settings import Settings

MIN_SNR_DB, MAX_PERPLEXITY_INCREASE = 35, 0.02
WINDOWS, WINDOW_TOKENS = 8, 256
MIMI_FORMATS = {
    "`exact`": None,
    "AVX2": DotFormat.INT16,
    "VNNI": DotFormat.INT16 | DotFormat.INT8,
    "bfloat16 and int8": DotFormat.BF16 | DotFormat.INT8,
}
SPEECH_PACKAGE = "pocketsphinx-testdata"  # A Debian package with LibriVox recordings and their transcripts.


def optimize(network: Network, dot_formats: DotFormat | None) -> Any:
    """Put the network on our kernels: in `fast` as on a CPU with `dot_formats`, or in `exact` if that is None."""
    backend = open_backend("cpu", "exact" if dot_formats is None else "fast", Settings.from_env().cache_dir)
    with patch("tts.backends.cpu.packed.native_dot_formats", lambda: dot_formats):
        return backend.optimized_layers(network)


def recordings(folder: Path) -> Iterator[tuple[str, Samples]]:
    """Download the speech package into `folder`, and yield each transcript with its audio."""
    subprocess.run(["apt-get", "download", SPEECH_PACKAGE], cwd=folder, check=True, capture_output=True)
    subprocess.run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder], check=True)
    reader = next(folder.rglob("librivox"))
    for text, name in re.findall(r"<s>(.*)</s> \((.*)\)", (reader / "transcription").read_text()):
        samples, rate = soundfile.read(reader / f"{name}.wav", dtype="float32")
        yield text, soxr.resample(samples, rate, SAMPLE_RATE)


def check_mimi(folder: Path) -> bool:
    codec = MimiModel.from_pretrained(MIMI_REPO, dtype=torch.float32).eval()
    reference, clips = zip(*recordings(folder), strict=True)
    frames = [codec.quantizer.decode(codec.encode(torch.tensor(clip)[None, None]).audio_codes)[0].T for clip in clips]
    for weight in codec.decoder.parameters():
        weight.copy_(weight.bfloat16())  # Pocket's weights are stored in bfloat16.
    whisper, wav2vec2, exact, passed = Whisper(), Wav2Vec2(), list[Samples](), True
    print("| Mimi | Lowest SNR against `exact` | WER, whisper-base | WER, wav2vec2-base-960h |\n|---|---|---|---|")
    for name, dot_formats in MIMI_FORMATS.items():
        decoder = optimize(MimiNetwork(codec.decoder, int8=dot_formats is not None), dot_formats)
        audio = [decoder.decode(each, frames_per_call=8) for each in frames]
        exact = exact or audio
        errors = [
            np.linalg.norm(ours - expected) / np.linalg.norm(expected)
            for ours, expected in zip(audio, exact, strict=True)
        ]
        snr_db = -20 * np.log10(max(errors)) if dot_formats else np.inf
        resampled = [resample_for_scoring(clip, SAMPLE_RATE) for clip in audio]
        rates = (
            whisper.clips_error_rate(reference, resampled),
            whisper.error_rate(reference, list(map(wav2vec2.transcribe, resampled))),
        )
        print(f"| {name} | {snr_db:.1f} dB | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)
        passed &= snr_db >= MIN_SNR_DB
    return passed


def perplexity(model: Any, windows: torch.Tensor) -> float:
    config, losses = model.config, []
    for tokens in windows:
        cache = StaticShiftKVCache(
            config.num_hidden_layers, WINDOW_TOKENS, 1, config.num_key_value_heads, config.head_dim
        )
        x = run_layers(
            model.model, model.model.embed_tokens(tokens[None]), cache, cache.place_chunk(0, 0, WINDOW_TOKENS)
        )
        losses.append(F.cross_entropy(model.lm_head(model.model.norm(x[0, :-1])), tokens[1:]))
    return float(torch.stack(losses).mean().exp())


def check_perplexity() -> bool:
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(CHAT_REPO, dtype=torch.float32),
        AutoTokenizer.from_pretrained(CHAT_REPO),
    )
    texts = sorted(topics.values(), key=len)[-WINDOWS:]  # The longest topics of Python's manual.
    windows = torch.tensor([tokenizer(" ".join(text.split()[:1000])).input_ids[-WINDOW_TOKENS:] for text in texts])
    exact, passed = perplexity(optimize(ChatNetwork(model), None).model, windows), True
    print(f"\n| SmolLM2's layers | Perplexity | Increase |\n|---|---|---|\n| `exact` | {exact:.3f} | |")
    for name, dot_formats in (("16-bit", DotFormat.INT16), ("8-bit", DotFormat.INT8)):
        quantized = perplexity(optimize(ChatNetwork(model, int8=True), dot_formats).model, windows)
        print(f"| 8-bit weights, {name} inputs | {quantized:.3f} | {quantized / exact - 1:.2%} |", flush=True)
        passed &= quantized / exact - 1 < MAX_PERPLEXITY_INCREASE
    return passed


@torch.no_grad()
def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        compile_library(library := Path(name) / "kernels.so", "native", "-DBUILD_ALL_FORMATS")
        load_library(library)
        if not all([check_mimi(Path(name)), check_perplexity()]):
            raise SystemExit(
                f"FAILED: an SNR is below {MIN_SNR_DB} dB, or "
                f"the perplexity rose by {MAX_PERPLEXITY_INCREASE:.0%} or more."
            )


if __name__ == "__main__":
    main()
