"""The AudioVAE, as two stacks of causal layers that `Histories` streams. It runs in float32, and adds no noise."""

import bisect

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.layers.conv import Conv, SingleOutputConv
from tts.models.checkpoint import Checkpoint
from tts.models.common.causal_stack import DepthwiseConv, Histories, Residual, Snake
from tts.models.voxcpm.config import VaeConfig
from tts.models.voxcpm.constants import CLIP_PATCH_SAMPLES, LATENT_CHANNELS, PATCH_SHAPE, SAMPLE_RATE

TAPS = 7
DILATIONS = (1, 3, 9)
ENCODER_BLOCK_PATCHES = 4  # In one pass, a clip of 30 s would need over 1 GB.


class Affine(nn.Module):
    scale: Tensor
    bias: Tensor

    def __init__(self, scale: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.register_buffer("scale", scale.clone())
        self.register_buffer("bias", bias.clone())

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.bias, x, self.scale)


class Fold(nn.Module):
    """Maps [n, T, C] to [n, T / frames, frames * C]. An ordinary convolution after it acts as a strided one."""

    def __init__(self, frames: int) -> None:
        super().__init__()
        self.frames = frames

    def forward(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], -1, self.frames * x.shape[2])


def load_decoder(config: VaeConfig, file: Checkpoint) -> nn.Sequential:
    """Return the layers that map [n, T, 64] latents to [n, T * 1920, 1] samples."""
    width, bins = config.decoder_dim, len(config.sr_bin_boundaries) + 1
    rate_bin = bisect.bisect_left(config.sr_bin_boundaries, SAMPLE_RATE)
    file.floats("decoder.sr_bin_boundaries", bins - 1)  # The configuration has the same values.
    layers: list[nn.Module] = [
        DepthwiseConv(*_conv(file, "decoder.model.0", 1, LATENT_CHANNELS, TAPS)),
        Conv(*_conv(file, "decoder.model.1", LATENT_CHANNELS, width, 1)),
    ]
    for index, stride in enumerate(config.decoder_rates, 2):
        name, condition = f"decoder.model.{index}.block", f"decoder.sr_cond_model.{index}"
        scale, bias = (file.floats(f"{condition}.{part}_embed.weight", bins, width) for part in ("scale", "bias"))
        weight = _normalized(file, f"{name}.1", width, width // 2, 2 * stride)
        upsample = Conv.from_transposed(weight, file.floats(f"{name}.1.bias", width // 2))
        layers += [Affine(scale[rate_bin], bias[rate_bin]), _snake(file, f"{name}.0", width), upsample]
        width //= 2
        layers += _residual_units(file, name, 2, width)
    end = len(config.decoder_rates) + 2
    last = SingleOutputConv(*_conv(file, f"decoder.model.{end + 1}", width, 1, TAPS))
    return nn.Sequential(*layers, _snake(file, f"decoder.model.{end}", width), last, nn.Tanh())


def load_encoder(config: VaeConfig, file: Checkpoint) -> nn.Sequential:
    """Return the layers that map [n, T, 1] samples to [n, T / 640, 64] latents."""
    width = config.encoder_dim
    layers: list[nn.Module] = [Conv(*_conv(file, "encoder.block.0", 1, width, TAPS))]
    for index, stride in enumerate(config.encoder_rates, 1):
        name = f"encoder.block.{index}.block"
        weight, bias = _conv(file, f"{name}.4", width, 2 * width, 2 * stride)
        folded = weight.unflatten(2, (2, stride)).permute(0, 3, 1, 2).flatten(1, 2)  # [out, stride * in, 2]
        layers += _residual_units(file, name, 0, width)
        layers += [_snake(file, f"{name}.3", width), Fold(stride), Conv(folded, bias)]
        width *= 2
    _conv(file, "encoder.fc_logvar", width, LATENT_CHANNELS, 3)  # Only training uses this.
    return nn.Sequential(*layers, Conv(*_conv(file, "encoder.fc_mu", width, LATENT_CHANNELS, 3)))


def encode_patches(encoder: nn.Sequential, clip: Tensor, pad_start: bool) -> Tensor:
    """Encode [samples] at 16 kHz to [patches, 4, 64]. Zeros at its start or its end complete the last patch."""
    padding = -len(clip) % CLIP_PATCH_SAMPLES
    padded = F.pad(clip, (padding, 0) if pad_start else (0, padding))[None, :, None]
    histories, row = Histories(encoder, 1, clip.device), torch.zeros(1, dtype=torch.long, device=clip.device)
    blocks = padded.split(ENCODER_BLOCK_PATCHES * CLIP_PATCH_SAMPLES, 1)
    return torch.cat([histories.run(encoder, block, row) for block in blocks], 1).view(-1, *PATCH_SHAPE)


def _residual_units(file: Checkpoint, block: str, first: int, width: int) -> list[nn.Module]:
    return [
        Residual(
            _snake(file, f"{block}.{index}.block.0", width),
            DepthwiseConv(*_conv(file, f"{block}.{index}.block.1", 1, width, TAPS), dilation),
            _snake(file, f"{block}.{index}.block.2", width),
            Conv(*_conv(file, f"{block}.{index}.block.3", width, width, 1)),
        )
        for index, dilation in enumerate(DILATIONS, first)
    ]


def _snake(file: Checkpoint, name: str, channels: int) -> Snake:
    alpha = file.floats(f"{name}.alpha", 1, channels, 1).flatten()
    return Snake(alpha, alpha)


def _conv(file: Checkpoint, name: str, inputs: int, outputs: int, taps: int) -> tuple[Tensor, Tensor]:
    return _normalized(file, name, outputs, inputs, taps), file.floats(f"{name}.bias", outputs)


def _normalized(file: Checkpoint, name: str, *shape: int) -> Tensor:
    """Return a weight that is stored with weight normalization."""
    direction = file.floats(f"{name}.weight_v", *shape)
    return file.floats(f"{name}.weight_g", shape[0], 1, 1) * direction / direction.norm(dim=(1, 2), keepdim=True)
