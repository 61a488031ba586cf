"""One voice's weights: the graph of its prior, and its vocoder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tts.layers.network import Network
from tts.models.piper.prior import extract_prior_graph
from tts.models.vits.vocoder import Vocoder
from tts.models.vits.weights import vocoder_weights

REQUIRED_INPUTS = {"input", "input_lengths", "scales"}


class PiperNetwork(Network):
    """The constructor changes `onnx_model`, and raises `ValueError` if it is not a voice that we can stream."""

    prior_graph: Tensor  # The bytes of an ONNX model. As a buffer, they are memory-mapped from the weights cache.

    def __init__(self, onnx_model: Any) -> None:
        super().__init__()
        if not {each.name for each in onnx_model.graph.input} >= REQUIRED_INPUTS:
            raise ValueError("it does not have the inputs of a Piper voice")
        self.vocoder = Vocoder(vocoder_weights(onnx_model))
        graph = np.frombuffer(extract_prior_graph(onnx_model), np.uint8)
        self.register_buffer("prior_graph", torch.tensor(graph))
        self.eval().requires_grad_(False)

    @property
    def quantizable_modules(self) -> list[nn.Module]:
        return [self.vocoder]
