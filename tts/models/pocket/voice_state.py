"""A Pocket voice is the backbone's keys and values for a clip: [layers, 2, heads, positions, head size]."""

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

BLOCK = SAMPLE_RATE // 50  # 20 ms
QUIET = 10 ** (-35 / 10)  # of the loudest block's power
PAUSE = 4 * BLOCK


def from_export(network: PocketNetwork, tensors: Mapping[str, Tensor], name: str) -> State:
    """From a file that pocket-tts exported, as the presets are."""
    a = network.architecture
    caches = [tensors.get(f"transformer.layers.{layer}.self_attn/cache") for layer in range(a.layers + 1)]
    first, head = "transformer.layers.0.self_attn", (a.key_heads, a.head_size)
    layers = [cache for cache in caches if cache is not None and cache.ndim == 5 and cache.shape[3:] == head]
    if len(layers) != a.layers or caches[-1] is not None:
        raise made_for_another_model(name)
    if f"{first}/offset" in tensors:
        length = int(tensors[f"{first}/offset"][0])
    else:  # older files give the length of a tensor instead
        length = len(tensors.get(f"{first}/current_end", layers[0][0, 0]))
    if not 0 < length <= MAX_VOICE_POSITIONS:
        raise InputError(f"The voice {name!r} is empty or over 30 s long. Make it again from a clip of 1 to 30 s.")
    state = torch.stack([cache[:, 0, :length] for cache in layers]).transpose(2, 3).float()  # the rest may be NaN
    state[:, 0] = state[:, 0, ..., pairs_to_halves(head[1])]
    if not state.isfinite().all():
        raise InputError(f"The voice {name!r} is damaged: it holds values that are not numbers. Make it again.")
    return state.repeat_interleave(a.heads // a.key_heads, 2).numpy()


def belongs_to(network: PocketNetwork, state: State) -> bool:
    """Checkpoints share their shapes, and a voice of one makes another babble. Position 0 tells them apart."""
    mark = network.voice_mark
    return mark is None or bool(np.linalg.norm(state[0, 1, :, 0].ravel() - mark) < 0.05 * np.linalg.norm(mark))


def made_for_another_model(name: str) -> InputError:
    return InputError(f"The voice {name!r} was made for another model or configuration. Clone it again from its clip.")


@torch.no_grad()
def from_clip(network: PocketNetwork, clip: Samples) -> State:
    clip = end_on_pause(clip)
    audio = torch.from_numpy(np.pad(clip, (0, -len(clip) % FRAME_SAMPLES))).to(device_of(network))
    prompt = network.backbone.embed_voice(network.encoder(audio))
    if network.voice_bos is not None:
        prompt = torch.cat([network.voice_bos, prompt], 1)
    a, length = network.architecture, prompt.shape[1]
    cache = StaticShiftKVCache(a.layers, length, 1, a.heads, a.head_size, audio.device, slide=False)
    prefill(network.backbone, prompt, cache, row=0)
    return np.array([[pages[0].cpu().numpy() for pages in cache.layer(layer)] for layer in range(a.layers)])


def end_on_pause(clip: Samples) -> Samples:
    """A clip that stops mid-word leaks into the speech, and a long final silence delays it."""
    power = np.square(clip[: len(clip) // BLOCK * BLOCK].reshape(-1, BLOCK)).mean(1)
    speech = clip[: (np.flatnonzero(power > QUIET * power.max())[-1] + 1) * BLOCK].copy()
    speech[-BLOCK:] *= np.linspace(1, 0, BLOCK, dtype=np.float32)
    return np.pad(speech, (0, PAUSE))
