"""The codec's streaming decoder: a sliding-window transformer on our KV cache, and causal convolutions."""

import torch
from torch import Tensor, nn

from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import run_layers
from tts.layers.conv import Conv, SingleOutputConv
from tts.layers.weight_only import WeightOnlyLinear
from tts.models.checkpoint import Checkpoint
from tts.models.codec_lm.config import DecoderConfig
from tts.models.codec_lm.constants import GROUPS
from tts.models.common.causal_stack import DepthwiseConv, Histories, Residual, Snake, receptive_frames
from tts.models.common.transformer import Transformer

TAPS = 7
DILATIONS = (1, 3, 9)
MAX_FRAMES_PER_CALL = 16  # For `CodecState.latents`.


class CodecDecoder(nn.Module):
    codebooks: Tensor  # [16, codes, D]

    def __init__(self, config: DecoderConfig, file: Checkpoint) -> None:
        super().__init__()
        latent, width, book = config.latent_dim, config.hidden_size, config.codebook_dim
        self.window = config.sliding_window
        self._take_quantizer(config, file)
        self.pre_conv = Conv(*_conv(file, "decoder.pre_conv", book, latent, 3))
        self.to_transformer = file.stored_linear("decoder.pre_transformer.input_proj", latent, width)
        self.transformer = Transformer(config, file, "decoder.pre_transformer", head_norms=False)
        # With its layer scales folded in, each is a Qwen3 layer.
        for index, layer in enumerate(self.transformer.layers):
            name = f"decoder.pre_transformer.layers.{index}"
            attention, mlp = layer.self_attn, layer.mlp
            attention.o_proj = _scaled(attention.o_proj, file.floats(f"{name}.self_attn_layer_scale.scale", width))
            mlp.down_proj = _scaled(mlp.down_proj, file.floats(f"{name}.mlp_layer_scale.scale", width))
        self.from_transformer = file.stored_linear("decoder.pre_transformer.output_proj", width, latent)
        self.upsampler = nn.Sequential(*_convnext_upsampler(config, file), *_snake_upsampler(config, file))
        self.context_size = receptive_frames(self.upsampler)

    def _take_quantizer(self, config: DecoderConfig, file: Checkpoint) -> None:
        size, width = config.codebook_size, config.codebook_dim
        books, projections = [], []
        for part, count in (("rvq_first", 1), ("rvq_rest", GROUPS - 1)):
            name = f"decoder.quantizer.{part}"
            file.floats(f"{name}.input_proj.weight", width // 2, width, 1)  # Only training uses this.
            projections.append(file.floats(f"{name}.output_proj.weight", width, width // 2, 1)[..., 0])
            for index in range(count):
                book = f"{name}.vq.layers.{index}._codebook"
                usage = file.floats(f"{book}.cluster_usage", size).clamp(min=1e-5)
                books.append(file.floats(f"{book}.embedding_sum", size, width // 2) / usage[:, None])
        self.register_buffer("codebooks", torch.stack(books))
        self.from_codes = WeightOnlyLinear(torch.cat(projections, 1))


def _conv(file: Checkpoint, name: str, inputs: int, outputs: int, taps: int) -> tuple[Tensor, Tensor]:
    return file.floats(f"{name}.conv.weight", outputs, inputs, taps), file.floats(f"{name}.conv.bias", outputs)


def _transposed(file: Checkpoint, name: str, inputs: int, outputs: int, taps: int) -> tuple[Tensor, Tensor]:
    return file.floats(f"{name}.conv.weight", inputs, outputs, taps), file.floats(f"{name}.conv.bias", outputs)


def _snake(file: Checkpoint, name: str, channels: int) -> Snake:
    return Snake(file.floats(f"{name}.alpha", channels).exp(), file.floats(f"{name}.beta", channels).exp())


def _scaled(layer: nn.Linear, scale: Tensor) -> nn.Linear:
    return WeightOnlyLinear(layer.weight * scale[:, None], None if layer.bias is None else layer.bias * scale)


def _convnext_upsampler(config: DecoderConfig, file: Checkpoint) -> list[nn.Module]:
    """Return the layers that upsample frames four times. A ConvNeXt block follows each doubling."""
    width, layers = config.latent_dim, list[nn.Module]()
    for index, ratio in enumerate(config.upsampling_ratios):
        name = f"decoder.upsample.{index}"
        weight, bias = _transposed(file, f"{name}.0", width, width, ratio)
        file.fill(norm := nn.LayerNorm(width, 1e-6, device="meta"), f"{name}.1.norm")
        block = Residual(
            DepthwiseConv(*_conv(file, f"{name}.1.dwconv", 1, width, TAPS)),
            norm,
            file.stored_linear(f"{name}.1.pwconv1", width, 4 * width),
            nn.GELU(),
            _scaled(file.stored_linear(f"{name}.1.pwconv2", 4 * width, width), file.floats(f"{name}.1.gamma", width)),
        )
        layers += [Conv(weight.permute(2, 1, 0).flatten(0, 1)[..., None], bias.repeat(ratio), stride=ratio), block]
    return layers


def _snake_upsampler(config: DecoderConfig, file: Checkpoint) -> list[nn.Module]:
    """Return the layers that upsample to audio. Each stage halves the channels."""
    width, stages = config.decoder_dim, len(config.upsample_rates)
    layers: list[nn.Module] = [Conv(*_conv(file, "decoder.decoder.0", config.latent_dim, width, TAPS))]
    for stage, rate in enumerate(config.upsample_rates, 1):
        name = f"decoder.decoder.{stage}.block"
        layers.append(_snake(file, f"{name}.0", width))
        layers.append(Conv.from_transposed(*_transposed(file, f"{name}.1", width, width // 2, 2 * rate)))
        width //= 2
        layers += [
            Residual(
                _snake(file, f"{name}.{unit}.act1", width),
                Conv(*_conv(file, f"{name}.{unit}.conv1", width, width, TAPS), dilation=dilation),
                _snake(file, f"{name}.{unit}.act2", width),
                Conv(*_conv(file, f"{name}.{unit}.conv2", width, width, 1)),
            )
            for unit, dilation in enumerate(DILATIONS, 2)
        ]
    last = SingleOutputConv(*_conv(file, f"decoder.decoder.{stages + 2}", width, 1, TAPS))
    return [*layers, _snake(file, f"decoder.decoder.{stages + 1}", width), last]


class CodecState(nn.Module):
    """The decoder's streaming state for `rows` batch rows, and one extra row for padding."""

    def __init__(self, decoder: CodecDecoder, rows: int) -> None:
        super().__init__()
        transformer, device = decoder.transformer, decoder.codebooks.device
        self.cache = StaticShiftKVCache(
            len(transformer.layers), decoder.window, rows, *transformer.heads, device, max_chunk=MAX_FRAMES_PER_CALL
        )
        self.pre_conv = Histories(decoder.pre_conv, rows, device)
        self.upsampler = Histories(decoder.upsampler, rows, device)

    def reset(self, row: int) -> None:
        for part in (self.cache, self.pre_conv, self.upsampler):
            part.reset(row)

    def of_row(self, row: int) -> list[Tensor]:
        """Return views of all of the row's state."""
        return [state[row] for state in self.buffers()]

    def latents(self, decoder: CodecDecoder, codes: Tensor, metadata: AttentionMetadata[Tensor]) -> Tensor:
        """Map [n, T, 16] codes to [n, T, latent]. This is 1% of the work, but has the longest context."""
        rows = decoder.codebooks[torch.arange(GROUPS, device=codes.device), codes]
        x = decoder.from_codes(torch.cat([rows[:, :, 0], rows[:, :, 1:].sum(2)], 2))
        x = decoder.to_transformer(self.pre_conv.run(decoder.pre_conv, x, metadata.rows))
        x = run_layers(decoder.transformer, x, self.cache, metadata)
        return decoder.from_transformer(decoder.transformer.norm(x))

    def samples(self, decoder: CodecDecoder, latents: Tensor, rows: Tensor) -> Tensor:
        """Map [n, T, latent] to [n, T * 1920] samples."""
        return self.upsampler.run(decoder.upsampler, latents, rows)[..., 0].clamp(-1, 1)
