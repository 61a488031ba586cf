"""All of a Qwen3-TTS checkpoint's weights."""

from torch import nn

from tts.models.checkpoint import Checkpoint
from tts.models.codec_lm.codec import CodecDecoder
from tts.models.codec_lm.config import CodecConfig
from tts.models.codec_lm.encoder import CodeEncoder
from tts.models.codec_lm.network import CodecLmNetwork
from tts.models.qwen.config import Config
from tts.models.qwen.speaker_encoder import SpeakerEncoder
from tts.models.qwen.talker import QwenTalker


class QwenNetwork(CodecLmNetwork):
    talker: QwenTalker

    def __init__(self, config: Config, codec: CodecConfig, file: Checkpoint, codec_file: Checkpoint) -> None:
        super().__init__()
        self.config = config
        # Without the presets and languages, so that the checkpoints of one size share their compiled step.
        talker = config.talker_config.model_dump(exclude={"spk_id", "spk_is_dialect", "codec_language_id"})
        self.architecture = talker, codec.decoder_config
        self.talker = QwenTalker(config.talker_config, file)
        self.codec = CodecDecoder(codec.decoder_config, codec_file)
        # Every codec file has it, and all tensors must be read.
        code_encoder = CodeEncoder(codec.encoder_config, codec_file)
        if config.tts_model_type == "base":
            speaker = SpeakerEncoder(config.speaker_encoder_config, config.talker_config.hidden_size, file)
            self.encoders = nn.ModuleDict({"speaker": speaker, "codes": code_encoder})
        file.check_complete()
        codec_file.check_complete()
        self.eval().requires_grad_(False)

    def bfloat16_parts(self, fast: bool) -> list[nn.Module]:
        """The talker was trained and is stored in bfloat16. The codec is reported to give NaN in it."""
        return [self.talker]
