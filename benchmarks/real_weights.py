"""Wraps two public pretrained models so that they run on our layers and kernels.

Random weights have no outliers, so they would understate the quantization error.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tts.audio.pcm import Samples
from tts.layers.conv import Activation, Conv, SingleOutputConv
from tts.layers.network import Network, copy_sharing_tensors, replace_layers
from tts.layers.weight_only import WeightOnlyLinear
from tts.models.pocket.mimi import MimiDecoder, MimiState

CHAT_REPO, MIMI_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct", "kyutai/mimi"


class ChatNetwork(Network):
    """A Llama-style language model from transformers, with its linear layers replaced by ours."""

    def __init__(self, model: nn.Module, int8: bool = False) -> None:
        super().__init__()
        self.model = copy_sharing_tensors(model)
        replace_layers(self.model.model.layers, (nn.Linear,), partial(_weight_only_linear, int8=int8))
        self.model.lm_head = _weight_only_linear(self.model.lm_head)

    @property
    def gated_layers(self) -> list[nn.ModuleList]:
        return [self.model.model.layers]

    quantizable_modules = gated_layers


class MimiNetwork(Network):
    """Our Mimi decoder with Moshi's weights. Its sizes differ from Pocket's, so it uses transformers' modules."""

    def __init__(self, decoder: Any, int8: bool = False) -> None:
        super().__init__()
        blocks: list[list[nn.Module]] = []
        for layer in decoder.decoder_seanet.layers:
            if convs := [part.conv for part in getattr(layer, "block", [layer]) if hasattr(part, "conv")]:
                blocks.append(
                    [_streaming_conv(conv, Activation.ELU if blocks else Activation.LEAKY_RELU) for conv in convs]
                )
        layers = copy_sharing_tensors(decoder.decoder_transformer)
        if int8:
            replace_layers(layers, (nn.Linear,), partial(_weight_only_linear, int8=True))
        heads, window = layers.config.num_key_value_heads, layers.config.sliding_window
        self.decoder = MimiDecoder(decoder.upsample.conv.weight, layers, heads, window, blocks)

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.decoder]

    @torch.no_grad()
    def decode(self, frames: Tensor, frames_per_call: int = 1) -> Samples:
        """Decode `frames` of shape [frames, width] as a stream, `frames_per_call` at a time."""
        state, pieces = MimiState(self.decoder, 1, frames_per_call), []
        for index, part in enumerate(frames.split(frames_per_call)):
            metadata = state.cache.place_chunk(0, index * frames_per_call * state.ticks, len(part) * state.ticks)
            pieces.append(state.decode(self.decoder, part[None], metadata)[0].numpy())
        return np.concatenate(pieces)


def _weight_only_linear(layer: nn.Linear, int8: bool = False) -> WeightOnlyLinear:
    linear = WeightOnlyLinear(layer.weight.detach().bfloat16())
    if int8:
        linear.quantize_to_int8()
    return linear


def _streaming_conv(conv: Any, activation: Activation) -> nn.Module:
    kind: Any = Conv.from_transposed if conv.transposed else SingleOutputConv if conv.out_channels == 1 else Conv
    return kind(conv.weight, conv.bias, activation=activation)
