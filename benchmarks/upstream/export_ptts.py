"""Convert a Pocket checkpoint folder to the layout that the ptts package reads.

Usage: `python -m benchmarks.upstream.export_ptts MODEL OUT`
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from benchmarks.upstream.oracle import load_upstream
from tts.models.pocket.config import LATENT_SIZE

VOICE, VOICE_SECONDS = "long", 10  # The other systems use a voice of the same length.
UNUSED = ("flow_lm.bos_before_voice", "flow_lm.speaker_proj_weight", "mimi.encoder", "mimi.downsample")


def ptts_config(config: dict[str, Any]) -> dict[str, Any]:
    lm, mimi = config["flow_lm"], config["mimi"]
    backbone, table, quantizer = lm["transformer"], lm["lookup_table"], mimi["quantizer"]
    shared = ("d_model", "num_heads", "num_layers", "max_period")
    in_codec = (*shared, "layer_scale", "context", "dim_feedforward")
    convolutions = {key: value for key, value in mimi["seanet"].items() if key != "pad_mode" and value is not None}
    return {
        "flow_lm": {
            **{key: backbone[key] for key in shared},
            "dim_feedforward": backbone["d_model"] * backbone["hidden_scale"],
            "n_bins": table["n_bins"],
            "lut_dim": table["dim"],
            "flow_dim": lm["flow"]["dim"],
            "flow_depth": lm["flow"]["depth"],
            "ldim": LATENT_SIZE,
        },
        "mimi": {
            **convolutions,
            **{f"transformer_{key}": mimi["transformer"][key] for key in in_codec},
            **{f"quantizer_{key}": quantizer[key] for key in ("dimension", "output_dimension")},
            "sample_rate": mimi["sample_rate"],
            "frame_rate": mimi["frame_rate"],
        },
        "lsd_decode_steps": 1,
        "eos_threshold": -4.0,
    }  # fmt: skip


@torch.no_grad()
def main() -> None:
    upstream, out = load_upstream(sys.argv[1]), Path(sys.argv[2])
    (out / "voices").mkdir(parents=True, exist_ok=True)
    weights = upstream.state_dict()
    kept = {name: weight.bfloat16() for name, weight in weights.items() if not name.startswith(UNUSED)}
    save_file(kept, out / "model.safetensors")
    # ptts stores a voice as the backbone's input embeddings, whereas pocket-tts stores keys and values.
    noise = torch.randn(1, 1, VOICE_SECONDS * upstream.sample_rate, generator=torch.manual_seed(0)) / 10
    inputs = torch.cat([weights[UNUSED[0]], upstream._encode_audio(noise)], 1)
    save_file({"emb": inputs}, out / "voices" / f"{VOICE}.safetensors")
    (out / "tokenizer.json").write_bytes((Path(sys.argv[1]) / "tokenizer.json").read_bytes())
    (out / "config.json").write_text(json.dumps(ptts_config(upstream.config.model_dump())))


if __name__ == "__main__":
    main()
