"""A talker and the codec. The large weights stay memory-mapped in their stored format."""

from torch import nn

from tts.layers.network import Network
from tts.models.codec_lm.codec import CodecDecoder
from tts.models.codec_lm.talker import Talker


class CodecLmNetwork(Network):
    talker: Talker
    codec: CodecDecoder

    @property
    def cached_decoders(self) -> list[nn.Module]:
        return [self.talker.backbone, self.talker.predictor, self.codec.transformer]

    @property
    def gated_layers(self) -> list[nn.ModuleList]:
        return [self.talker.backbone.layers, self.talker.predictor.layers, self.codec.transformer.layers]

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.talker.backbone.layers, self.talker.predictor.layers, self.codec]
