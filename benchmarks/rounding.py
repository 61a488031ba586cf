"""What `fast` costs on real weights, in each form that some processor gives it.

The kernels' portable code does the same rounding and sums as the instructions, so any processor can measure them all.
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

from benchmarks.judges import Wav2Vec2, Whisper, for_judges
from benchmarks.real_weights import CHAT, MIMI, Chat, Mimi
from tts.audio.pcm import Samples
from tts.backends.cpu.kernels.build import compile_library
from tts.backends.cpu.kernels.library import DotFormat, load_library
from tts.backends.device import open_backend
from tts.cache import StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.layers.network import Network
from tts.models.pocket.config import SAMPLE_RATE
from tts.settings import Settings

LEAST_DB, MOST_RISE = 35, 0.02
WINDOWS, TOKENS = 8, 256
MIMI_FORMS = {
    "`exact`": None,
    "AVX2": DotFormat.INT16,
    "VNNI": DotFormat.INT16 | DotFormat.INT8,
    "bfloat16 and bytes": DotFormat.BF16 | DotFormat.INT8,
}
SPEECH = "pocketsphinx-testdata"  # of Debian's: it has a LibriVox reader's sentences, with their text


def tuned(network: Network, groups: DotFormat | None) -> Any:
    """`exact`, or `fast` as it is on a processor with these `groups`."""
    backend = open_backend("cpu", "exact" if groups is None else "fast", Settings.from_env().cache_dir)
    with patch("tts.backends.cpu.packed.native_dot_formats", lambda: groups):
        return backend.optimized_layers(network)


def recordings(folder: Path) -> Iterator[tuple[str, Samples]]:
    subprocess.run(["apt-get", "download", SPEECH], cwd=folder, check=True, capture_output=True)
    subprocess.run(["dpkg-deb", "--extract", next(folder.glob("*.deb")), folder], check=True)
    reader = next(folder.rglob("librivox"))
    for text, name in re.findall(r"<s>(.*)</s> \((.*)\)", (reader / "transcription").read_text()):
        samples, rate = soundfile.read(reader / f"{name}.wav", dtype="float32")
        yield text, soxr.resample(samples, rate, SAMPLE_RATE)


def mimi_holds(folder: Path) -> bool:
    codec = MimiModel.from_pretrained(MIMI, dtype=torch.float32).eval()
    said, clips = zip(*recordings(folder), strict=True)
    frames = [codec.quantizer.decode(codec.encode(torch.tensor(clip)[None, None]).audio_codes)[0].T for clip in clips]
    for weight in codec.decoder.parameters():
        weight.copy_(weight.bfloat16())  # as Pocket's are stored
    whisper, wav2vec2, exact, holds = Whisper(), Wav2Vec2(), list[Samples](), True
    print("| Mimi, with | From `exact`, worst clip | whisper-base | wav2vec2-base-960h |\n|---|---|---|---|")
    for name, groups in MIMI_FORMS.items():
        decoder = tuned(Mimi(codec.decoder, int8=groups is not None), groups)
        audio = [decoder.decode(each, together=8) for each in frames]
        exact = exact or audio
        errors = [
            np.linalg.norm(ours - right) / np.linalg.norm(right) for ours, right in zip(audio, exact, strict=True)
        ]
        decibels = -20 * np.log10(max(errors)) if groups else np.inf
        heard = [for_judges(clip, SAMPLE_RATE) for clip in audio]
        rates = whisper.judge(said, heard), whisper.error_rate(said, list(map(wav2vec2.transcribe, heard)))
        print(f"| {name} | {decibels:.1f} dB | {rates[0]:.1%} | {rates[1]:.1%} |", flush=True)
        holds &= decibels >= LEAST_DB
    return holds


def perplexity(model: Any, windows: torch.Tensor) -> float:
    config, losses = model.config, []
    for tokens in windows:
        cache = StaticShiftKVCache(config.num_hidden_layers, TOKENS, 1, config.num_key_value_heads, config.head_dim)
        x = run_layers(model.model, model.model.embed_tokens(tokens[None]), cache, cache.place_chunk(0, 0, TOKENS))
        losses.append(F.cross_entropy(model.lm_head(model.model.norm(x[0, :-1])), tokens[1:]))
    return float(torch.stack(losses).mean().exp())


def chat_holds() -> bool:
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32),
        AutoTokenizer.from_pretrained(CHAT),
    )
    texts = sorted(topics.values(), key=len)[-WINDOWS:]  # Python's own manual
    windows = torch.tensor([tokenizer(" ".join(text.split()[:1000])).input_ids[-TOKENS:] for text in texts])
    exact, holds = perplexity(tuned(Chat(model), None).model, windows), True
    print(f"\n| SmolLM2's layers | Perplexity | Rise |\n|---|---|---|\n| `exact` | {exact:.3f} | |")
    for name, groups in (("16-bit", DotFormat.INT16), ("8-bit", DotFormat.INT8)):
        got = perplexity(tuned(Chat(model, int8=True), groups).model, windows)
        print(f"| 8-bit weights, {name} inputs | {got:.3f} | {got / exact - 1:.2%} |", flush=True)
        holds &= got / exact - 1 < MOST_RISE
    return holds


@torch.no_grad()
def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        compile_library(library := Path(name) / "kernels.so", "native", "-DBUILD_ALL_FORMATS")
        load_library(library)
        if not all([mimi_holds(Path(name)), chat_holds()]):
            raise SystemExit(f"FAILED: under {LEAST_DB} dB, or a rise of {MOST_RISE:.0%} or more.")


if __name__ == "__main__":
    main()
