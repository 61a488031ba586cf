"""Runs a voice's text encoder and duration predictor, which give the prior of each frame.

They are cut out of the voice's ONNX graph by its structure, because node names differ between exporters. The graph
draws its own noise in two places. One becomes an input, and the cut is just before the other, so a seed decides both.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tts.audio.pcm import Samples
from tts.backends.cpu.threads import usable_cores
from tts.models.piper.config import VoiceConfig

RANDOM_OPERATORS = ("RandomNormalLike", "RandomNormal")
DURATION_NOISE = "duration_noise"


class Prior(NamedTuple):
    frames: Samples  # [frames, channels], with noise.
    durations: NDArray[np.int64]  # The number of frames of each id.


def extract_prior_graph(model: Any) -> bytes:
    """Return a serialized model that gives the durations, and each frame's mean and standard deviation.

    This changes `model`. It raises `ValueError` if the graph is not that of a VITS model.
    """
    import onnx

    graph = model.graph
    producers = {name: node for node in graph.node for name in node.output}

    def only(nodes: Iterable[Any], description: str) -> Any:
        if len(found := list(nodes)) != 1:
            raise ValueError(f"it has {len(found)} {description}, and Piper's export has one")
        return found[0]

    def follow(name: str, operator: str) -> tuple[str, str]:
        """Return the other input and the output of the binary operator that reads the tensor `name`."""
        node = only((each for each in graph.node if name in each.input and each.op_type == operator), "noise terms")
        return node.input[node.input[0] == name], node.output[0]

    def needed_for(outputs: Sequence[str]) -> set[str]:
        needed, pending = set(), list(outputs)
        while pending:
            if (name := pending.pop()) not in needed:
                needed.add(name)
                pending += producers[name].input if name in producers else []
        return needed

    durations = only((node for node in graph.node if node.op_type == "Ceil"), "duration predictors").output[0]
    random_nodes = [node for node in graph.node if node.op_type in RANDOM_OPERATORS]
    for_durations = needed_for([durations])
    # The prior is mean + noise * deviation * scale.
    noise = only((node for node in random_nodes if node.output[0] not in for_durations), "sources of noise")
    deviation, product = follow(noise.output[0], "Mul")
    mean, _ = follow(follow(product, "Mul")[1], "Add")
    for node in (node for node in random_nodes if node is not noise):
        node.CopyFrom(onnx.helper.make_node("Identity", [DURATION_NOISE], list(node.output)))

    needed = needed_for(outputs := [durations, mean, deviation])
    noise_input = onnx.helper.make_tensor_value_info(DURATION_NOISE, onnx.TensorProto.FLOAT, [1, 2, "ids"])
    cut = onnx.helper.make_graph(
        [node for node in graph.node if needed.intersection(node.output)],
        "prior",
        [each for each in [*graph.input, noise_input] if each.name in needed],
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [tensor for tensor in graph.initializer if tensor.name in needed],
    )
    return onnx.helper.make_model(
        cut, opset_imports=model.opset_import, ir_version=model.ir_version
    ).SerializeToString()


class PriorModel:
    """Runs the result of `extract_prior_graph`."""

    def __init__(self, graph: bytes, config: VoiceConfig) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = usable_cores()
        # Its idle threads would otherwise spin on the cores that the vocoder needs next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._input_names, self._config = [each.name for each in self._session.get_inputs()], config

    def sample(self, ids: Sequence[int], speaker: int, temperature: float, rng: np.random.Generator) -> Prior:
        config = self._config
        inputs = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array([0, config.length_scale, config.duration_noise_scale * temperature], np.float32),
            "sid": np.array([speaker], np.int64),
            DURATION_NOISE: rng.standard_normal((1, 2, len(ids)), np.float32),
        }
        durations, (mean,), (deviation,) = self._session.run(None, {name: inputs[name] for name in self._input_names})
        noise = rng.standard_normal(mean.T.shape, np.float32) * np.float32(config.noise_scale * temperature)
        return Prior(np.ascontiguousarray(mean.T + noise * deviation.T), durations.ravel().astype(np.int64))
