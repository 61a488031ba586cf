"""The layers that take the place of the plain ones on a GPU."""

import os
import shutil
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.compiler import BuildError
from tts.cache import Placement, StaticShiftKVCache
from tts.layers.activations import activation_of
from tts.layers.attention import IN_PLACE, RotaryAttention

NAME = f"{IN_PLACE}_cuda"  # transformers keeps one list of attentions, and a process may use both devices


class NarrowLinear(nn.Module):
    """Multiplies in bfloat16. Norms, attention and the residual stream stay in float32."""

    weight: Tensor

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.register_buffer("weight", plain.weight.detach().bfloat16())
        self.bias, self.activation = plain.bias, activation_of(plain)

    def forward(self, x: Tensor) -> Tensor:
        y = F.linear(self.activation.of(x).bfloat16(), self.weight).float()
        return y if self.bias is None else y + self.bias


class InPlaceAttention(RotaryAttention):
    def __init__(self, plain: RotaryAttention) -> None:
        super().__init__(plain.layer)

    def attend(
        self, parts: tuple[Tensor, Tensor, Tensor], mask: Tensor, cache: StaticShiftKVCache, at: Placement[Tensor]
    ) -> Tensor:
        query, key, value = parts
        pages = cache.update(key, value, self.layer, {"placement": at, "gather": False})
        return _attend(self, query, *pages, mask, scaling=query.shape[3] ** -0.5, placement=at)[0]


def attend_in_place(decoder: Any) -> None:
    """For one of transformers' decoders."""
    from transformers import AttentionInterface

    AttentionInterface.register(NAME, _attend)
    decoder.config._attn_implementation = NAME


def load_kernel() -> None:
    """Triton brings its own assembler, so it needs no CUDA toolkit. It does build its launcher in C."""
    slower = "so the GPU runs torch's own layers, which are slower"
    if not any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"])):
        raise BuildError(f"No C compiler was found, {slower}. Install gcc.")
    try:
        import_module("tts.backends.cuda.kernel").prepare()
    except ImportError as error:
        raise BuildError(f"Triton could not be imported, {slower}. On Linux it comes with torch for CUDA.") from error


def _attend(
    module: nn.Module,
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor,
    *,
    scaling: float,
    placement: Placement[Tensor],
    **_: object,
) -> tuple[Tensor, None]:
    attend = torch.ops.shiftvoice_cuda.attend.default
    return attend(query.transpose(1, 2), keys, values, placement.tables, mask, scaling), None
