"""Small Piper voices with random weights, written by the model classes of Piper's own trainer."""

import json
import warnings

import onnx
import torch
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from piper.train.vits.config import ModelAudioConfig
from piper.train.vits.models import SynthesizerTrn


def write_config(file, espeak="pl", speakers=(), **fields):
    config = {
        "audio": {"sample_rate": 16_000},
        "espeak": {"voice": espeak},
        "phoneme_id_map": DEFAULT_PHONEME_ID_MAP,
        "num_symbols": 256,
        "num_speakers": max(1, len(speakers)),
        "speaker_id_map": {name: number for number, name in enumerate(speakers)},
    }
    file.with_name(f"{file.name}.json").write_text(json.dumps(config | fields))


class _Inference(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        for name, child in model.named_children():  # The parameters keep the names that they have in Piper's files.
            self.add_module(name, child)
        self.infer = model.infer

    def forward(self, ids, lengths, scales, speaker=None):
        return self.infer(ids, lengths, speaker, scales[0], scales[1], scales[2])[0].unsqueeze(1)


def random_voice(file, speakers=(), is_high=False, has_node_names=True):
    """Write a voice with the widths of `x_low`. A high one has a narrow deep decoder, and a deterministic duration."""
    torch.manual_seed(0)
    decoder = vars(ModelAudioConfig.high_quality() if is_high else ModelAudioConfig.low_quality())
    if is_high:
        decoder |= {"upsample_rates": (8, 2), "upsample_kernel_sizes": (16, 4), "upsample_initial_channel": 128}
    sizes = {"inter_channels": 96, "hidden_channels": 96, "filter_channels": 64, "n_heads": 2, "n_layers": 1}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        model = SynthesizerTrn(
            256, 8, 8, **sizes, kernel_size=3, p_dropout=0, **decoder,
            n_speakers=max(1, len(speakers)), gin_channels=32 * bool(speakers), use_sdp=not is_high,
        ).eval()  # fmt: skip
        model.dec.remove_weight_norm()
        for parameter in model.parameters():
            if not parameter.any():  # The trainer starts these at zero, which would make the flow do nothing.
                parameter.normal_(std=0.05)
        inputs = [torch.randint(256, (1, 20)), torch.tensor([20]), torch.ones(3), *[torch.tensor([0])] * bool(speakers)]
        torch.onnx.export(
            _Inference(model).eval(), tuple(inputs), file, opset_version=15, dynamo=False,
            input_names=["input", "input_lengths", "scales", "sid"][: len(inputs)], output_names=["output"],
            dynamic_axes={"input": {1: "phonemes"}, "output": {3: "time"}},
        )  # fmt: skip
    if not has_node_names:  # Older versions of PyTorch numbered the nodes and their outputs.
        exported, numbers = onnx.load(file), {}
        for index, node in enumerate(exported.graph.node):
            numbers |= {name: f"{index}.{at}" for at, name in enumerate(node.output) if name.startswith("/")}
            node.name = f"{node.op_type}_{index}"
            node.input[:], node.output[:] = (
                [numbers.get(name, name) for name in each] for each in (node.input, node.output)
            )
        onnx.save(exported, file)
    write_config(file, speakers=speakers)
    return file
