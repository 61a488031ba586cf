"""A Pocket voice is the backbone's KV cache for a clip: [layers, 2, heads, positions, head size]."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tts.audio.pcm import Samples
from tts.cache import StaticShiftKVCache
from tts.errors import InputError
from tts.layers.attention import prefill
from tts.models.pocket.config import FRAME_SAMPLES, MAX_VOICE_POSITIONS, SAMPLE_RATE
from tts.models.pocket.network import PocketNetwork
from tts.models.pocket.transformer import pairs_to_halves
from tts.models.step import device_of

State = NDArray[np.float32]

BLOCK_SAMPLES = SAMPLE_RATE // 50  # 20 ms
SILENCE_POWER_RATIO = 10 ** (-35 / 10)  # Relative to the loudest block's power.
PAUSE_SAMPLES = 4 * BLOCK_SAMPLES


def from_export(network: PocketNetwork, tensors: Mapping[str, Tensor], name: str) -> State:
    """Convert a voice that pocket-tts exported. The presets have this format."""
    sizes = network.architecture
    caches = [tensors.get(f"transformer.layers.{layer}.self_attn/cache") for layer in range(sizes.layers + 1)]
    first, head = "transformer.layers.0.self_attn", (sizes.key_heads, sizes.head_size)
    layers = [cache for cache in caches if cache is not None and cache.ndim == 5 and cache.shape[3:] == head]
    if len(layers) != sizes.layers or caches[-1] is not None:
        raise made_for_another_model(name)
    if f"{first}/offset" in tensors:
        length = int(tensors[f"{first}/offset"][0])
    else:  # Older files store the length as the size of a tensor.
        length = len(tensors.get(f"{first}/current_end", layers[0][0, 0]))
    if not 0 < length <= MAX_VOICE_POSITIONS:
        raise InputError(f"The voice {name!r} is empty or over 30 s long. Make it again from a clip of 1 to 30 s.")
    # Positions past `length` may hold NaN.
    state = torch.stack([cache[:, 0, :length] for cache in layers]).transpose(2, 3).float()
    state[:, 0] = state[:, 0, ..., pairs_to_halves(head[1])]
    if not state.isfinite().all():
        raise InputError(f"The voice {name!r} is damaged: it contains NaN or infinite values. Make it again.")
    return state.repeat_interleave(sizes.heads // sizes.key_heads, 2).numpy()


def belongs_to(network: PocketNetwork, state: State) -> bool:
    """Return True if these weights made the voice. Another checkpoint's has the same shape, but gives gibberish."""
    expected = network.bos_values
    return expected is None or bool(
        np.linalg.norm(state[0, 1, :, 0].ravel() - expected) < 0.05 * np.linalg.norm(expected)
    )


def made_for_another_model(name: str) -> InputError:
    return InputError(f"The voice {name!r} was made for another model or configuration. Clone it again from its clip.")


@torch.no_grad()
def from_clip(network: PocketNetwork, clip: Samples) -> State:
    clip = end_on_pause(clip)
    audio = torch.from_numpy(np.pad(clip, (0, -len(clip) % FRAME_SAMPLES))).to(device_of(network))
    prompt = network.backbone.embed_voice(network.encoder(audio))
    if network.voice_bos is not None:
        prompt = torch.cat([network.voice_bos, prompt], 1)
    sizes, length = network.architecture, prompt.shape[1]
    cache = StaticShiftKVCache(sizes.layers, length, 1, sizes.heads, sizes.head_size, audio.device, slide=False)
    prefill(network.backbone, prompt, cache, row=0)
    return np.array([[pages[0].cpu().numpy() for pages in cache.layer(layer)] for layer in range(sizes.layers)])


def end_on_pause(clip: Samples) -> Samples:
    """Replace the final silence with a short pause.

    A cut word would leak into the speech, and long silence delays it.
    """
    power = np.square(clip[: len(clip) // BLOCK_SAMPLES * BLOCK_SAMPLES].reshape(-1, BLOCK_SAMPLES)).mean(1)
    speech = clip[: (np.flatnonzero(power > SILENCE_POWER_RATIO * power.max())[-1] + 1) * BLOCK_SAMPLES].copy()
    speech[-BLOCK_SAMPLES:] *= np.linspace(1, 0, BLOCK_SAMPLES, dtype=np.float32)
    return np.pad(speech, (0, PAUSE_SAMPLES))
