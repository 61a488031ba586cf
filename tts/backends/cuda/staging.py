"""Copies several arrays to a GPU in one transfer, through pinned memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

ALIGNMENT_BYTES = 64  # Compiled kernels assume at least 16.


class StagingBuffer:
    """One device buffer with a view in `tensors` for each array in `like`. The views' addresses never change."""

    def __init__(self, like: Sequence[NDArray[Any]], device: torch.device) -> None:
        starts = np.cumsum([0, *(-(-array.nbytes // ALIGNMENT_BYTES) * ALIGNMENT_BYTES for array in like)]).tolist()
        self._host = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._on_device = torch.empty_like(self._host, device=device, pin_memory=False)
        raw, spans = self._host.numpy(), [slice(at, at + array.nbytes) for at, array in zip(starts, like, strict=False)]
        self._arrays = [raw[span].view(each.dtype).reshape(each.shape) for span, each in zip(spans, like, strict=True)]
        self.tensors = [
            self._on_device[span].view(torch.from_numpy(array).dtype).view(array.shape)
            for span, array in zip(spans, self._arrays, strict=True)
        ]

    def send(self, arrays: Sequence[NDArray[Any]]) -> list[Tensor]:
        """Start an asynchronous copy of `arrays`, and return `tensors`.

        The next call overwrites the pinned memory, so read a result from the device before you call this again.
        """
        for staged, array in zip(self._arrays, arrays, strict=True):
            staged[...] = array
        self._on_device.copy_(self._host, non_blocking=True)
        return self.tensors
