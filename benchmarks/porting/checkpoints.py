"""Helpers that write checkpoints with random weights. Those generate noise at the real compute cost."""

import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, normalizers, pre_tokenizers
from tokenizers.models import BPE
from tokenizers.trainers import BpeTrainer
from torch import Tensor

from benchmarks.texts import SENTENCES
from tts.models.checkpoint import Checkpoint

SIZE_KEYS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
)
TRAINED_PIECES = 1000
# These give tokens that hold several Chinese characters, span two parts of a prompt, or spell a control token.
EXTRA_TRAINING_TEXT = ("你好 1你好 2你好", "世界", "m)H", "s.H", "<s>")

Shapes = dict[str, tuple[int, ...]]


def layer_sizes(*sizes: int, base: float = 1e6, eps: float = 1e-6) -> dict[str, Any]:
    return dict(zip(SIZE_KEYS, sizes, strict=True)) | {"rope_theta": base, "rms_norm_eps": eps}


class ShapeRecorder(Checkpoint):
    """A checkpoint without data, which records the name and shape of each tensor that the network loads."""

    def __init__(self) -> None:
        super().__init__({}, "")
        self.shapes: Shapes = {}

    def stored(self, name: str, *shape: int) -> Tensor:
        self.shapes[name] = shape
        return torch.empty(shape, device="meta")


def normal_values(name: str, shape: Sequence[int]) -> Tensor:
    """Return standard normal values, seeded by the tensor's name."""
    return torch.randn(tuple(shape), generator=torch.Generator().manual_seed(zlib.crc32(name.encode())))


def write_json_files(folder: Path, contents: Mapping[str, object]) -> None:
    for path, content in contents.items():
        (folder / path).write_text(json.dumps(content))


def byte_fallback_tokenizer(leading: Sequence[str], special: Sequence[str], prepends_space: bool) -> Tokenizer:
    """Return a small BPE in SentencePiece's style. `leading` are its first pieces, and include the `special` ones."""
    trained = Tokenizer(BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = BpeTrainer(vocab_size=TRAINED_PIECES, show_progress=False)
    trained.train_from_iterator([*SENTENCES, *EXTRA_TRAINING_TEXT * 99], trainer)
    model = json.loads(trained.to_str())["model"]
    pieces = dict.fromkeys([*leading, *(f"<0x{byte:02X}>" for byte in range(256)), *model["vocab"]])
    vocabulary, merges = {piece: index for index, piece in enumerate(pieces)}, list(map(tuple, model["merges"]))
    tokenizer = Tokenizer(BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    prepend = [normalizers.Prepend("▁")] if prepends_space else []
    tokenizer.normalizer = normalizers.Sequence([*prepend, normalizers.Replace(" ", "▁")])
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    tokenizer.add_special_tokens(list(special))
    return tokenizer
