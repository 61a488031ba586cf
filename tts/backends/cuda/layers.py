"""The optimized layers that replace the eager ones on a GPU."""

import os
import shutil
from importlib import import_module

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts.backends.compiler import BuildError
from tts.cache import AttentionMetadata, StaticShiftKVCache
from tts.layers.attention import RotaryAttention


class Bf16Linear(nn.Module):
    """A linear layer that multiplies in bfloat16. Norms, attention and the residual stream stay in float32."""

    weight: Tensor

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.register_buffer("weight", plain.weight.detach().bfloat16())
        self.bias = plain.bias

    def forward(self, x: Tensor) -> Tensor:
        y = F.linear(x.bfloat16(), self.weight).float()
        return y if self.bias is None else y + self.bias


class PagedAttention(RotaryAttention):
    """Attention that reads the cache's pages in place, instead of gathering them first."""

    def __init__(self, plain: RotaryAttention) -> None:
        super().__init__(plain.layer)

    def attend(
        self,
        qkv: tuple[Tensor, Tensor, Tensor],
        mask: Tensor,
        cache: StaticShiftKVCache,
        metadata: AttentionMetadata[Tensor],
    ) -> Tensor:
        query, key, value = qkv
        pages = cache.update(key, value, self.layer, {"metadata": metadata, "gather": False})
        return paged_attention(query.transpose(1, 2), *pages, metadata.block_tables, mask, query.shape[3] ** -0.5)


def load_attention_kernel() -> None:
    """Import the Triton kernel, or raise `BuildError`.

    Triton has its own assembler, so it needs no CUDA toolkit. It does need a C compiler to build its launcher.
    """
    fallback = "Using the slower PyTorch layers on the GPU."
    if not any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"])):
        raise BuildError(f"No C compiler was found. {fallback} Install gcc.")
    try:
        import_module("tts.backends.cuda.triton_attention").prepare()
    except ImportError as error:
        raise BuildError(f"Could not import Triton. {fallback} On Linux, torch's CUDA build includes it.") from error


def paged_attention(
    query: Tensor, keys: Tensor, values: Tensor, block_tables: Tensor, mask: Tensor, scale: float
) -> Tensor:
    return torch.ops.shiftvoice_cuda.attend.default(query, keys, values, block_tables, mask, scale)
