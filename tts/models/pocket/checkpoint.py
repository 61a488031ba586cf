"""Loads Kyutai's tensors into transformers' modules, whose names and RoPE layout differ."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from tts.errors import ModelError

# From our name to Kyutai's, applied in order.
RENAMES = (
    (r"^backbone\.embed_tokens", "flow_lm.conditioner.embed"),
    (r"^backbone\.audio_prompt_proj\.weight", "flow_lm.speaker_proj_weight"),
    (r"^backbone\.audio_latent_proj", "flow_lm.input_linear"),
    (r"^backbone\.bos_latent", "flow_lm.bos_emb"),
    (r"^backbone\.norm", "flow_lm.out_norm"),
    (r"^backbone\.", "flow_lm.transformer."),
    (r"^end_head", "flow_lm.out_eos"),
    (r"^latent_(mean|std)", r"flow_lm.emb_\1"),
    (r"^voice_bos", "flow_lm.bos_before_voice"),
    (r"^head\.timestep_embeddings\.(\d)\.norm\.weight", r"head.time_embed.\1.mlp.3.alpha"),
    (r"^head\.timestep_embeddings", "head.time_embed"),
    (r"^head\.layers\.(\d+)\.norm", r"head.res_blocks.\1.in_ln"),
    (r"^head\.layers", "head.res_blocks"),
    (r"^head\.cond_proj", "head.cond_embed"),
    (r"^head\.final_layer\.proj", "head.final_layer.linear"),
    (r"^(head\..*)\.fc1", r"\1.mlp.0"),
    (r"^(head\..*)\.fc2", r"\1.mlp.2"),
    (r"adaln_proj", "adaLN_modulation.1"),
    (r"^head\.", "flow_lm.flow_net."),
    (r"^latent_proj", "mimi.quantizer.output_proj"),
    (r"^encoder\.downsample", "mimi.downsample.conv"),
    (r"^decoder\.upsample\.conv", "mimi.upsample.convtr.convtr"),
    (r"^decoder\.decoder_seanet\.layers\.([258])\.conv", r"mimi.decoder.model.\1.convtr"),
    (r"^\w+\.(\w+)_seanet\.layers", r"mimi.\1.model"),
    (r"^\w+\.(\w+coder_transformer)", r"mimi.\1.transformer"),
    (r"[qkv]_proj", "in_proj"),
    (r"\.o_proj", ".out_proj"),
    (r"mlp\.fc", "linear"),
    (r"input_layernorm", "norm1"),
    (r"post_attention_layernorm", "norm2"),
    (r"self_attn_layer_scale", "layer_scale_1"),
    (r"mlp_layer_scale", "layer_scale_2"),
)


def kyutai_name(name: str) -> str:
    for pattern, replacement in RENAMES:
        name = re.sub(pattern, replacement, name)
    return name


def pairs_to_halves(size: int) -> Tensor:
    """The order of a head's channels: Kyutai rotates neighbours, and transformers rotates i with i + size / 2."""
    return torch.cat([torch.arange(0, size, 2), torch.arange(1, size, 2)])


@torch.no_grad()
def load_checkpoint(network: nn.Module, tensors: Mapping[str, Tensor], source: str) -> None:
    ours = network.state_dict(keep_vars=True)
    shapes = {
        kyutai_name(name): (len(value) * 3, *value.shape[1:]) if ".v_proj" in name else tuple(value.shape)
        for name, value in ours.items()
        if not re.search(r"\.[qk]_proj", name)
    }
    _check_shapes(tensors, shapes, source)
    for name, value in ours.items():
        tensor = tensors[kyutai_name(name)]
        if fused := re.search(r"\.([qkv])_proj", name):
            tensor = tensor.chunk(3)["qkv".index(fused[1])]
            if fused[1] != "v":
                size = network.get_submodule(name[: fused.start()]).head_dim
                tensor = tensor.unflatten(0, (-1, size))[:, pairs_to_halves(size)].flatten(0, 1)  # type: ignore[arg-type]
        value.copy_(tensor)  # a copy, and a cast: files mix bfloat16 and float32


def _check_shapes(tensors: Mapping[str, Tensor], shapes: Mapping[str, tuple[int, ...]], source: str) -> None:
    faults = [f"{name} is missing" for name in shapes if name not in tensors]
    for name, tensor in tensors.items():
        if name not in shapes:
            faults.append(f"{name} is not expected")
        elif tuple(tensor.shape) != shapes[name]:
            faults.append(f"{name} is {list(tensor.shape)}, not {list(shapes[name])}")
    if faults:
        more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise ModelError(
            f"{source} does not fit its configuration: {'; '.join(faults[:3])}{more}. "
            "Use weights and a config.yaml of the same release."
        )
