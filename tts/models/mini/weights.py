"""Loads the mini model's weights: our network, and Piper's vocoder for each voice."""

from collections.abc import Iterable
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from tts.errors import ModelError
from tts.layers.network import Network, replace_layers
from tts.layers.weight_only import WeightOnlyLinear
from tts.models.fingerprints import id_of_files
from tts.models.hub import fetch
from tts.models.mini.config import PIPER_VOICES, WEIGHTS
from tts.models.mini.network import MiniNetwork
from tts.models.vits.vocoder import Vocoder
from tts.models.vits.weights import read_onnx, vocoder_weights


class MiniWeights(Network):
    def __init__(self, vocoders: Iterable[Vocoder] | None = None) -> None:
        super().__init__()
        self.speech = MiniNetwork()
        try:
            self.speech.load_state_dict(load_file(WEIGHTS))
        except (OSError, SafetensorError) as error:
            raise ModelError(f"{WEIGHTS} is missing or damaged. Install Shiftvoice again.") from error
        replace_layers(self.speech.decoder.layers, (nn.Linear,), lambda layer: WeightOnlyLinear(layer.weight.detach()))
        pipers = (Vocoder(vocoder_weights(read_onnx(fetch(file)))) for file in PIPER_VOICES.values())
        self.vocoders: Any = nn.ModuleList(vocoders or pipers)
        self.checkpoint_id = "-".join([id_of_files([WEIGHTS]), *(str(file.sha256) for file in PIPER_VOICES.values())])
        self.eval().requires_grad_(False)

    @property
    def gated_layers(self) -> list[nn.ModuleList]:
        return [self.speech.decoder.layers]

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.vocoders]  # In the decoder, a small error could change a timing token.
