"""All of a checkpoint's weights. The large ones stay as the files hold them, mapped into memory."""

from torch import nn

from tts.layers.network import Network
from tts.layers.stored import StoredLinear
from tts.models.checkpoint import Checkpoint
from tts.models.qwen.codec import CodecDecoder
from tts.models.qwen.config import CodecConfig, Config
from tts.models.qwen.encoders import CodeEncoder, SpeakerEncoder
from tts.models.qwen.talker import Talker


class QwenNetwork(Network):
    def __init__(self, config: Config, codec: CodecConfig, file: Checkpoint, codec_file: Checkpoint) -> None:
        super().__init__()
        self.config = config
        # Without the presets and languages, so that the checkpoints of one size share their compiled step.
        talker = config.talker_config.model_dump(exclude={"spk_id", "spk_is_dialect", "codec_language_id"})
        self.architecture = talker, codec.decoder_config
        self.talker = Talker(config.talker_config, file)
        self.codec = CodecDecoder(codec.decoder_config, codec_file)
        code_encoder = CodeEncoder(codec.encoder_config, codec_file)  # every codec file has it
        if config.tts_model_type == "base":
            speaker = SpeakerEncoder(config.speaker_encoder_config, config.talker_config.hidden_size, file)
            self.encoders = nn.ModuleDict({"speaker": speaker, "codes": code_encoder})
        file.check_all_taken()
        codec_file.check_all_taken()
        self.eval().requires_grad_(False)

    def quantize_to_int8(self) -> None:
        for layer in (*self.talker.backbone.modules(), *self.talker.predictor.modules()):
            if isinstance(layer, StoredLinear):
                layer.quantize_to_int8()

    @property
    def cached_decoders(self) -> list[nn.Module]:
        return [self.talker.backbone, self.talker.predictor, self.codec.transformer]

    @property
    def gated_layers(self) -> list[nn.ModuleList]:
        return [self.talker.backbone.layers, self.talker.predictor.layers, self.codec.transformer.layers]

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.talker.backbone.layers, self.talker.predictor.layers, self.codec]

    def bfloat16_parts(self, fast: bool) -> list[nn.Module]:
        """The talker was trained and is stored so. Others have had NaN from a codec in bfloat16."""
        return [self.talker]
