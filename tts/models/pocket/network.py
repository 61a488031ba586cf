"""Pocket's weights: the backbone, the head that samples a latent, and Mimi's encoder and decoder."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PocketTTSAudioTokenizerConfig, PocketTTSConfig
from transformers.initialization import no_init_weights
from transformers.models.pocket_tts import modeling_pocket_tts as pocket
from transformers.models.pocket_tts_audio_tokenizer import modeling_pocket_tts_audio_tokenizer as codec

from tts.layers.precision import round_to_int8
from tts.models.pocket.checkpoint import load_checkpoint
from tts.models.pocket.config import LATENT_SIZE, Architecture
from tts.models.pocket.mimi import MimiDecoder


class PocketNetwork(nn.Module):
    latent_mean: Tensor
    latent_std: Tensor
    voice_bos: Tensor | None

    def __init__(self, architecture: Architecture, tensors: Mapping[str, Tensor], source: str, int8: bool) -> None:
        super().__init__()
        self.architecture = architecture
        with no_init_weights():
            self._make_modules(architecture)
        self.eval().requires_grad_(False)
        load_checkpoint(self, tensors, source)

        self.mimi = MimiDecoder(self.decoder)
        del self.decoder
        self._fold_flow_times()
        # Kyutai's open file keeps the encoder's tensors, but zeroed. It would load, and clone noise.
        self.can_clone = any(weight.any() for weight in self.encoder.encoder_seanet.parameters())
        self.first_latent = self.backbone.bos_latent.numpy().copy()
        self.voice_mark = None  # the first value of every voice that these weights made
        if self.voice_bos is not None:
            layer = self.backbone.layers[0]
            self.voice_mark = layer.self_attn.v_proj(layer.input_layernorm(self.voice_bos)).flatten().numpy()
        if int8:
            round_to_int8(self.backbone.layers)

    @property
    def cached_decoders(self) -> list[nn.Module]:
        return [self.backbone, self.mimi.transformer]

    @property
    def bulk(self) -> list[nn.Module]:
        return [self.backbone.layers, self.mimi]

    def sample_latent(self, hidden: Tensor, noise: Tensor) -> Tensor:
        output: Tensor = self.head(noise, hidden)
        return noise + output if self.architecture.head_type == "lsd" else output

    def _make_modules(self, a: Architecture) -> None:
        config = _backbone_config(a)
        self.backbone: Any = pocket.PocketTTSModel(config)
        self.backbone.audio_prompt_proj = nn.Linear(a.voice_latent_size, a.width, bias=False)
        self.head: Any = pocket.PocketTTSFlowHead(config.flow_head_config)
        self.end_head = nn.Linear(a.width, 1)
        self.register_buffer("latent_mean", torch.empty(LATENT_SIZE))
        self.register_buffer("latent_std", torch.empty(LATENT_SIZE))
        self.register_buffer("voice_bos", torch.empty(1, 1, a.width) if a.voice_bos else None)
        self.latent_proj = nn.Conv1d(LATENT_SIZE, a.codec_width, 1, bias=False)
        self.encoder: Any = codec.PocketTTSAudioTokenizerEncoderModel(
            _codec_config(a, a.voice_latent_size).encoder_config
        )
        self.decoder = codec.PocketTTSAudioTokenizerDecoderModel(_codec_config(a, LATENT_SIZE).decoder_config)

    def _fold_flow_times(self) -> None:
        """We take one flow step, from time 0 to 1. Their embeddings are then a constant, which joins a bias."""
        embeddings = self.head.timestep_embeddings
        for time, embedding in enumerate(embeddings):
            self.head.cond_proj.bias += embedding(torch.full((1, 1), float(time)))[0] / len(embeddings)
        self.head.timestep_embeddings = nn.ModuleList()


def _backbone_config(a: Architecture) -> Any:
    return PocketTTSConfig(
        vocab_size=a.vocabulary + 1,
        hidden_size=a.width,
        num_hidden_layers=a.layers,
        num_attention_heads=a.heads,
        intermediate_size=a.feed_forward,
        rope_parameters={"rope_type": "default", "rope_theta": a.rope_base},
        flow_head_config={
            "hidden_size": a.head_width,
            "num_hidden_layers": a.head_layers,
            "condition_dim": a.width,
            "flow_type": a.head_type,
        },
        # We feed embeddings, so the ids that stand for audio are unused. They only have to be in range.
        audio_prompt_token_id=a.vocabulary,
        audio_latent_token_id=a.vocabulary,
        audio_prompt_bos_token_id=a.vocabulary,
        audio_bos_token_id=a.vocabulary,
    )


def _codec_config(a: Architecture, latent_size: int) -> Any:
    return PocketTTSAudioTokenizerConfig(
        hidden_size=a.codec_width,
        upsample_groups=a.codec_width,
        num_filters=a.codec_filters,
        num_hidden_layers=a.codec_layers,
        num_attention_heads=a.codec_heads,
        num_key_value_heads=a.codec_heads,
        intermediate_size=a.codec_feed_forward,
        sliding_window=a.codec_window,
        latent_dim=latent_size,
    )
