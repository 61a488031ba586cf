"""Replays a step as a CUDA graph, so that it takes one upload, one launch and one download."""

import functools
import threading
from collections.abc import Callable

import torch
from torch import Tensor

from tts.backends.base import StepFunction
from tts.backends.cuda.staging import StagingBuffer

_capture_lock = threading.Lock()  # PyTorch allows only one capture at a time in a process.


@functools.cache
def _capture_stream() -> torch.cuda.Stream:
    """Return the stream for captures, since the default stream cannot be captured. Nothing else may run on it."""
    return torch.cuda.Stream()


def _capture(work: Callable[[], Tensor]) -> tuple[torch.cuda.CUDAGraph, Tensor]:
    # This avoids `torch.cuda.graph`, which first synchronizes the whole device and empties the allocator's cache.
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(capture_error_mode="thread_local")
    try:
        return graph, work()
    finally:
        graph.capture_end()


def _detach_cublas_workspace(device: torch.device) -> None:
    """Make the next capture on this stream allocate a cuBLAS workspace in its own graph's memory pool.

    Torch keeps one workspace for each stream, and frees it when any graph from that stream is reset, even if other
    graphs still use it (https://github.com/pytorch/pytorch/issues/193402). Memory in a graph's own pool stays valid for
    as long as that graph lives. Resetting a trivial graph is the only way to detach the workspace of just one stream.
    """
    graph, _ = _capture(lambda: torch.zeros(1, device=device))
    graph.reset()


class GraphedStep:
    """Wraps `step` for inputs of one shape. Inputs and outputs are on the host. The first call captures the graph."""

    def __init__(self, step: StepFunction, device: torch.device) -> None:
        self._step, self._device = step, device
        self._captured: tuple[StagingBuffer, torch.cuda.CUDAGraph, Tensor] | None = None

    # All captures must use inference mode, because each writes to tensors that an earlier one may have made in it.
    @torch.inference_mode()
    def __call__(self, *inputs: Tensor) -> Tensor:
        arrays = [tensor.numpy() for tensor in inputs]
        if self._captured:
            staging, graph, output = self._captured
            staging.send(arrays)
            graph.replay()
            return output.to("cpu", copy=True)

        staging = StagingBuffer(arrays, self._device)
        static_inputs = staging.send(arrays)
        # Run the step once to load its kernels, which is not allowed during a capture. The capture itself executes
        # nothing, so the rows advance only once.
        result = self._step(*static_inputs).to("cpu", copy=True)
        with _capture_lock:
            _capture_stream().wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(_capture_stream()):
                _detach_cublas_workspace(self._device)
                graph, output = _capture(lambda: self._step(*static_inputs))
        self._captured = staging, graph, output
        return result
