"""All the weights of Breeze TTS 2. Its makers call the predictor a depth decoder."""

import torch
from torch import nn

from tts.layers.weight_only import WeightOnlyEmbedding, WeightOnlyLinear
from tts.models.breeze.config import Config
from tts.models.breeze.text_encoder import TextEncoder
from tts.models.checkpoint import Checkpoint
from tts.models.codec_lm.codec import CodecDecoder
from tts.models.codec_lm.config import CodecConfig
from tts.models.codec_lm.constants import GROUPS
from tts.models.codec_lm.encoder import CodeEncoder
from tts.models.codec_lm.network import CodecLmNetwork
from tts.models.codec_lm.talker import Talker
from tts.models.common.transformer import Transformer

UNUSED_TENSORS = ("embed_text_tokens.", "codec_model.")  # They take 1.2 GB of the checkpoint.


class BreezeTalker(Talker):
    def __init__(self, config: Config, codebook_size: int, file: Checkpoint) -> None:
        super().__init__()
        width, codes, depth = config.backbone_config.hidden_size, config.vocab_size, config.depth_decoder_config
        name = "depth_decoder.model"
        self.backbone = Transformer(config.backbone_config, file, "backbone_model")
        self.head = file.stored_linear("lm_head", width, codes + 1, bias=False)
        self.to_predictor = file.stored_linear(f"{name}.inputs_embeds_projector", width, depth.hidden_size, bias=False)
        self.predictor = Transformer(depth, file, name, head_norms=False, rope_scaling=depth.rope_scaling)
        # These weights have their inputs first. The outputs for the control codes are dropped, to suppress them.
        heads = file.stored("depth_decoder.codebooks_head.weight", GROUPS - 1, depth.hidden_size, codes)
        self.predictor_heads = nn.ModuleList(WeightOnlyLinear(head.T[:codebook_size].contiguous()) for head in heads)
        self.code_table = WeightOnlyEmbedding(file.stored(f"{name}.embed_tokens.weight", GROUPS * codes, width))
        self.register_buffer("offsets", codes * torch.arange(GROUPS))


class BreezeNetwork(CodecLmNetwork):
    def __init__(self, config: Config, codec: CodecConfig, file: Checkpoint, codec_file: Checkpoint) -> None:
        super().__init__()
        self.config, self.architecture = config, (config, codec.decoder_config)
        self.text_encoder = TextEncoder(config.text_encoder_config, config.backbone_config.hidden_size, file)
        self.talker = BreezeTalker(config, codec.decoder_config.codebook_size, file)
        self.codec = CodecDecoder(codec.decoder_config, codec_file)
        self.code_encoder = CodeEncoder(codec.encoder_config, codec_file)
        file.check_complete(unused=UNUSED_TENSORS)
        codec_file.check_complete()
        self.eval().requires_grad_(False)

    def bfloat16_parts(self, fast: bool) -> list[nn.Module]:
        """The heads stay in float32, as the makers' do, because guidance multiplies their rounding errors."""
        return [self.text_encoder, self.talker.backbone, self.talker.predictor]
