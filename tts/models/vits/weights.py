"""Reads a vocoder's weights from Piper's ONNX graph.

Exporters name the nodes differently, and leave a weight unnamed if it had weight normalization. But they all keep the
names of the other parameters, so a convolution is identified by its bias.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

PARTS = ("flow.", "dec.")
SPEAKER_EMBEDDINGS = "emb_g.weight"


@dataclass
class VocoderWeights:
    """The tensors by the names that they have in PyTorch, and the dilation of each convolution by its layer's name."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    dilations: dict[str, int] = field(default_factory=dict)

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self.tensors

    def count(self, pattern: str) -> int:
        """Return how many consecutively numbered layers there are. `pattern` has `{}` in place of the number."""
        return next(number for number in range(len(self.tensors) + 1) if not self.has(pattern.format(number)))

    def of(self, layer: str) -> tuple[Tensor, Any]:
        """Return a layer's weight, and its bias or None. Raise `ValueError` if the layer is missing."""
        if not self.has(layer):
            raise ValueError(f"it has no weights for {layer}")
        return self.tensors[f"{layer}.weight"], self.tensors.get(f"{layer}.bias")


def read_onnx(file: Path) -> Any:
    """Parse an ONNX model. Any weights that it keeps in other files are not read."""
    import onnx  # It is slow to import, and a start from cached weights does not need it.

    return onnx.load_model_from_string(file.read_bytes())


def vocoder_weights(model: Any) -> VocoderWeights:
    """Return the vocoder's part of an ONNX model. Raise `ValueError` if its weights are not plain float32."""
    import onnx

    graph, weights = model.graph, VocoderWeights()
    stored = {tensor.name: tensor for tensor in graph.initializer}
    # The exporter stores equal tensors once, and copies them with Identity nodes.
    copies = (node for node in graph.node if node.op_type == "Identity" and node.input[0] in stored)
    stored |= {node.output[0]: stored[node.input[0]] for node in copies}

    def read(name: str) -> Tensor:
        tensor = stored.get(name)
        if tensor is None or tensor.data_type != onnx.TensorProto.FLOAT or tensor.external_data:
            raise ValueError("its weights are quantized, computed or kept in another file")
        return torch.tensor(onnx.numpy_helper.to_array(tensor))

    for node in graph.node:
        layer = node.input[-1].rpartition(".")[0] if node.op_type in ("Conv", "ConvTranspose") else ""
        if layer.startswith(PARTS):
            attributes = {each.name: each.ints for each in node.attribute}
            names = (f"{layer}.weight", f"{layer}.bias")
            weights.tensors |= zip(names, map(read, node.input[1:]), strict=False)
            weights.dilations[layer] = attributes.get("dilations", [1])[0]
            taps = weights.tensors[names[0]].shape[-1]
            if node.op_type == "ConvTranspose" and taps != 2 * attributes.get("strides", [1])[0]:
                raise ValueError("the kernel of an upsampling layer is not twice as long as its stride")
    if SPEAKER_EMBEDDINGS in stored:
        weights.tensors[SPEAKER_EMBEDDINGS] = read(SPEAKER_EMBEDDINGS)
    return weights
