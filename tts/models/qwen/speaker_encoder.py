"""The encoder that gives a clip's speaker embedding, for cloning."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.audio_utils import mel_filter_bank

from tts.models.checkpoint import Checkpoint
from tts.models.codec_lm.constants import SAMPLE_RATE
from tts.models.qwen.config import SpeakerEncoderConfig

FFT, HOP = 1024, 256


class SpeakerEncoder(nn.Module):
    """ECAPA-TDNN, with no batch norm."""

    def __init__(self, config: SpeakerEncoderConfig, width: int, file: Checkpoint) -> None:
        super().__init__()

        def conv(name: str, inputs: int, outputs: int, taps: int = 1, dilation: int = 1) -> nn.Conv1d:
            layer = nn.Conv1d(inputs, outputs, taps, 1, "same", dilation, padding_mode="reflect", device="meta")
            file.fill(layer, f"speaker_encoder.{name}")
            return layer

        (first, *middle, last), self.mels = config.enc_channels, config.mel_dim
        reaches = list(zip(config.enc_kernel_sizes, config.enc_dilations, strict=True))
        self.first = conv("blocks.0.conv", self.mels, first, *reaches[0])
        self.blocks: Any = nn.ModuleList()
        for index, channels in enumerate(middle, 1):
            name, part = f"blocks.{index}", channels // config.enc_res2net_scale
            groups = [
                conv(f"{name}.res2net_block.blocks.{group}.conv", part, part, *reaches[index])
                for group in range(config.enc_res2net_scale - 1)
            ]
            block = [
                conv(f"{name}.tdnn1.conv", config.enc_channels[index - 1], channels),
                nn.ModuleList(groups),
                conv(f"{name}.tdnn2.conv", channels, channels),
                conv(f"{name}.se_block.conv1", channels, config.enc_se_channels),
                conv(f"{name}.se_block.conv2", config.enc_se_channels, channels),
            ]
            self.blocks.append(nn.ModuleList(block))
        self.join = conv("mfa.conv", last, last, *reaches[-1])
        self.attention_in = conv("asp.tdnn.conv", 3 * last, config.enc_attention_channels)
        self.attention_out = conv("asp.conv", config.enc_attention_channels, last)
        self.out = conv("fc", 2 * last, width)

    def forward(self, clip: Tensor) -> Tensor:
        """Encode [samples] to a speaker embedding, [width]."""
        x, outputs = self.first(log_mels(clip, self.mels)).relu(), []
        for before, groups, after, squeeze, excite in self.blocks:
            parts = list(before(x).relu().chunk(len(groups) + 1))
            for index, group in enumerate(groups, 1):
                parts[index] = group(parts[index] + parts[index - 1] if index > 1 else parts[index]).relu()
            y = after(torch.cat(parts)).relu()
            outputs.append(x := x + y * excite(squeeze(y.mean(1, keepdim=True)).relu()).sigmoid())
        x = self.join(torch.cat(outputs)).relu()
        overall = _mean_and_deviation(x, 1 / x.shape[1]).expand(-1, x.shape[1])
        attention = self.attention_out(self.attention_in(torch.cat([x, overall])).relu().tanh()).softmax(1)
        return self.out(_mean_and_deviation(x, attention))[:, 0]


def log_mels(clip: Tensor, bands: int) -> Tensor:
    filters = mel_filter_bank(FFT // 2 + 1, bands, 0, SAMPLE_RATE / 2, SAMPLE_RATE, "slaney", "slaney")
    padded = F.pad(clip[None], [(FFT - HOP) // 2] * 2, "reflect")[0]
    window = torch.hann_window(FFT, device=clip.device)
    spectrum = torch.stft(padded, FFT, HOP, window=window, center=False, return_complex=True)
    return (torch.from_numpy(filters).T.to(clip) @ (spectrum.abs().square() + 1e-9).sqrt()).clamp(min=1e-5).log()


def _mean_and_deviation(x: Tensor, weight: Tensor | float) -> Tensor:
    mean = (weight * x).sum(1, keepdim=True)
    return torch.cat([mean, (weight * (x - mean).square()).sum(1, keepdim=True).clamp(min=1e-12).sqrt()])
