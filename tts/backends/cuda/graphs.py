"""Replays a step's kernels as one CUDA graph: one upload, one launch and one download."""

import functools
import threading

import torch
from torch import Tensor

from tts.backends.cuda.staging import Staging
from tts.backends.protocol import StepFunction

_one_capture = threading.Lock()  # torch allows a process no more


@functools.cache
def _side_stream() -> torch.cuda.Stream:
    """The default stream cannot be captured. cuBLAS keeps a workspace for each stream, so there is only this one."""
    return torch.cuda.Stream()


class Graph:
    """`step` for inputs of one shape, from the host and to the host. The first call captures it."""

    def __init__(self, step: StepFunction, device: torch.device) -> None:
        self._step, self._device = step, device
        self._captured: tuple[Staging, torch.cuda.CUDAGraph, Tensor] | None = None

    @torch.inference_mode()  # whoever calls: what one capture makes in this mode, the next must write to
    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = [tensor.numpy() for tensor in inputs]
        if self._captured:
            staging, graph, output = self._captured
            staging.send(arrays)
            graph.replay()
            return output.to("cpu", copy=True)

        staging, graph = Staging(arrays, self._device), torch.cuda.CUDAGraph()
        fixed = staging.send(arrays)
        with _one_capture:
            _side_stream().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(_side_stream()):
                # The real step loads the kernels, which a capture may not. The capture runs nothing, so moves no row.
                result = self._step(*fixed).to("cpu", copy=True)
                # Not `torch.cuda.graph`, which first stops the whole device and empties the allocator's cache.
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    output = self._step(*fixed)
                finally:
                    graph.capture_end()
        self._captured = staging, graph, output
        return result
