"""Write a Pocket TTS checkpoint folder with random weights, using pocket-tts's own modules and voice export.

Every tensor is randomized. The zeros and ones of a freshly initialized model would hide a dropped bias or an ignored
voice.
"""

import argparse
import logging
import re
import string
from pathlib import Path
from typing import Any

import sentencepiece
import torch
import yaml
from pocket_tts import TTSModel, export_model_state
from pocket_tts.utils.config import CONFIGS_DIR
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from benchmarks.texts import SENTENCES, TWENTY_WORDS

LEARNED_PIECES = 1800
MAX_PIECE_LETTERS = 6  # This gives about as many tokens per word as Kyutai's tokenizer.


def make_tiny(config: dict[str, Any]) -> None:
    """Shrink the configuration.

    All widths differ, so that swapped axes cause an error. Like the real attention window of 250, this one is not a
    multiple of 16.
    """
    lm, mimi = config["flow_lm"], config["mimi"]
    lm["transformer"] |= {"d_model": 48, "num_heads": 3, "num_layers": 2, "hidden_scale": 3}
    lm["lookup_table"]["dim"] = 48
    lm["flow"] |= {"depth": 2, "dim": 28}
    mimi["seanet"] |= {"dimension": 40, "n_filters": 4}
    mimi["transformer"] |= {"d_model": 40, "input_dimension": 40, "output_dimensions": [40], "num_heads": 2}
    mimi["transformer"] |= {"dim_feedforward": 72, "context": 42}
    mimi["quantizer"]["output_dimension"] = mimi["outer_dim"] = 40
    mimi["inner_dim"] = min(mimi["inner_dim"], 40)


def write_tokenizer(path: Path, size: int) -> None:
    words = ["▁" + word for word in re.findall(r"\w+", " ".join([*SENTENCES, TWENTY_WORDS]))]
    parts = {word[start : start + MAX_PIECE_LETTERS + 1] for word in words for start in (0, MAX_PIECE_LETTERS + 1)}
    pieces = ["<unk>", "<s>", "</s>", "<pad>", *(f"<0x{byte:02X}>" for byte in range(256))]
    pieces += sorted({*parts, *string.ascii_letters, *string.digits, *".,;:!?'▁", "..."} - {""})
    pieces += [f"<spare{index}>" for index in range(size - len(pieces))]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()])
    tokenizer.save(str(path))


def write_sentencepiece(path: Path, size: int) -> None:
    """Train a tokenizer. The benchmark text has too few words to fill the vocabulary, so unused symbols pad it."""
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*SENTENCES, TWENTY_WORDS]), model_writer=file, model_type="bpe", vocab_size=size,
            user_defined_symbols=[f"<spare{index}>" for index in range(size - LEARNED_PIECES)],
            max_sentencepiece_length=MAX_PIECE_LETTERS + 1, byte_fallback=True, num_threads=1, minloglevel=2,
        )  # fmt: skip


def random_tensor(name: str, old: torch.Tensor, end_bias: float) -> torch.Tensor:
    normal = torch.randn(old.shape)
    if name.endswith("out_eos.bias"):
        return torch.full_like(old, end_bias)
    if name.endswith("freqs"):  # Perturb these, so that a port which recomputes them fails.
        return old * (1 + normal / 20)
    if re.search(r"bos_|conditioner", name):
        return normal
    if old.ndim == 1:
        return normal / 5 if re.search(r"bias|mean", name) else torch.exp(normal / 4)
    fan_in = 2 if "upsample" in name else 2 * len(old) if "convtr" in name else old[0].numel()
    is_output = name.startswith("mimi.decoder") and len(old) == 1
    return normal / fan_in**0.5 / (10 if is_output else 1)  # The output layer must not clip.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--config", default="english")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument(
        "--end-bias", type=float, default=-5.0, help="bias of the end-of-speech logit; with -1000, speech never ends"
    )
    args = parser.parse_args()
    folder = args.folder.resolve()
    (folder / "embeddings").mkdir(parents=True, exist_ok=True)

    config = yaml.safe_load((CONFIGS_DIR / f"{args.config}.yaml").read_text())
    config = {key: value for key, value in config.items() if not key.startswith("weights_path")}
    if args.tiny:
        make_tiny(config)
    table = config["flow_lm"]["lookup_table"]
    is_json = table["tokenizer"] == "tokenizers"
    table["tokenizer_path"] = str(tokenizer := folder / ("tokenizer.json" if is_json else "tokenizer.model"))
    (write_tokenizer if is_json else write_sentencepiece)(tokenizer, table["n_bins"])
    bare = folder / "bare.yaml"
    bare.write_text(yaml.safe_dump(config))
    logging.disable(logging.WARNING)  # pocket-tts would warn that the configuration has no weights.
    model = TTSModel.load_model(config=bare)
    bare.unlink()

    torch.manual_seed(0)
    weights = {name: random_tensor(name, old, args.end_bias).bfloat16() for name, old in model.state_dict().items()}
    model.load_state_dict(weights)
    save_file(weights, folder / "model.safetensors")
    for name, seconds in (("long", 3 if args.tiny else 10), ("short", 1)):
        state = model.get_state_for_audio_prompt(torch.randn(1, seconds * model.sample_rate) / 10)
        export_model_state(state, folder / "embeddings" / f"{name}.safetensors")
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"weights_path": str(folder / "model.safetensors")}))


if __name__ == "__main__":
    main()
